"""What differs between an API and an account, as one step sees it."""

from dataclasses import dataclass
from typing import Literal, Protocol

from msgspec import structs

from onceway._core.clock import Clock
from onceway._core.events import Refused
from onceway._core.messages import Attachment, Message
from onceway._core.prompts import Cursor, Prompt
from onceway._core.replies import RawReply
from onceway._core.settings import Diagnostics
from onceway._core.states import Purpose
from onceway._engine.receipts import Passage
from onceway._engine.routed import RoutedRequest
from onceway._store.accounts import Permit
from onceway._store.attempts import Attempt
from onceway._store.database import Tx
from onceway._store.writer import Writer
from onceway._toolcalls.judge import Contract


@dataclass(frozen=True)
class Services:
    """What every step works with."""

    store: Writer
    clock: Clock
    owner: str  # this process, as attempts name it
    diagnostics: Diagnostics


@dataclass(frozen=True)
class PreparedAttempt:
    """One generation, ready to be sent."""

    prompt: Prompt
    contract: Contract
    notes: tuple[str, ...] = ()
    purpose: Purpose | None = None  # None: the one that the attempt was reserved with
    passage: Passage | None = None
    permit: Permit | None = None


class Backend(Protocol):
    """The coroutines may raise a Stop, and nothing has then been generated."""

    async def first(self, attempt: str) -> PreparedAttempt: ...

    async def follow(
        self, prepared: PreparedAttempt, raw: RawReply, cursor: Cursor | None, note: str
    ) -> PreparedAttempt:
        """Say `note` in answer to the reply `raw`, which is at `cursor`."""

    def rolls_over(self, prepared: PreparedAttempt, refusal: Refused) -> bool:
        """Whether to call `first` once more, which then rebuilds."""

    async def spend(self, attempt: str, call: Literal["http", "chat"]) -> None: ...

    async def pace(self) -> None:
        """Wait until the generation's own call may be made."""

    def charge(self, tx: Tx, prepared: PreparedAttempt, attempt: Attempt, now: float) -> None:
        """Runs in the transaction that records the send, and may raise a Stop."""

    def failed(self, tx: Tx, attempt: Attempt, cursor: Cursor | None, now: float) -> None:
        """Runs in the transaction that ends an attempt without a reply. It had got as far as `cursor`."""

    def end(self) -> None: ...


def readable(routed: RoutedRequest) -> tuple[tuple[Message, ...], list[str]]:
    """The history as this model can take it, and a note on each thing that it does not get."""
    request = routed.request
    notes = [f"ignored `{name}`" for name in request.options if name not in routed.options]
    notes += routed.toolset.catalogue.notes
    if routed.model.images and not routed.route.account:
        return request.messages, [*request.notes, *notes]
    kinds = [
        part.kind for message in request.messages for part in message.parts if isinstance(part, Attachment)
    ]
    notes += [f"put a placeholder for each {kind} ({kinds.count(kind)})" for kind in sorted(set(kinds))]
    messages = tuple(map(_with_placeholders, request.messages)) if kinds else request.messages
    return messages, [*request.notes, *notes]


def _with_placeholders(message: Message) -> Message:
    parts = [
        part if isinstance(part, str) else f"[{part.kind} omitted: this model takes only text]"
        for part in message.parts
    ]
    return structs.replace(message, parts=tuple(parts))
