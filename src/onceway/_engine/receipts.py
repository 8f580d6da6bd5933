"""What an attempt records as it is sent. It is never worked out again from later settings."""

from typing import Any

from msgspec import Struct

from onceway._conversations.links import Draft
from onceway._core import jsonio
from onceway._core.prompts import Cursor
from onceway._store.attempts import Attempt
from onceway._toolcalls.judge import Contract


class Passage(Struct, frozen=True, kw_only=True):
    """How a generation stands in a provider's conversation."""

    why: str
    parent: Cursor | None
    prompt_hash: str
    draft: Draft  # becomes the step's link if the reply is accepted


class Receipt(Struct, frozen=True, kw_only=True):
    version: int = 1
    dialect: str
    fields: dict[str, Any]
    request_hash: str
    settings: dict[str, Any]
    contract: Contract
    catalogue: str
    mode: str  # "native", or the prompt format
    streamed: bool
    sent_hash: str
    sent_bytes: int
    notes: tuple[str, ...]
    passage: Passage | None = None


def of(attempt: Attempt) -> Receipt:
    """Raises ValueError if it is missing or cannot be read."""
    return jsonio.load(attempt.receipt or b"", Receipt)
