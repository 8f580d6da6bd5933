"""What a provider says while it answers."""

from typing import Literal

from msgspec import Struct

from onceway._core.messages import Reasoning, Text
from onceway._core.prompts import Cursor
from onceway._core.replies import Events, RawReply

Cause = Literal["key", "access", "balance", "quota", "certificate"]


class Located(Struct, frozen=True):
    """Where the reply is, as far as that is known yet. A later one replaces it."""

    cursor: Cursor


class Relayed(Struct, frozen=True):
    """In place of `Reasoning` and `Text`, where the client speaks the provider's wire."""

    events: Events
    reasoning: str
    text: str


class Retracted(Struct, frozen=True):
    """The text so far no longer stands. Only a provider whose answer is buffered may say so."""


class Finished(Struct, frozen=True):
    """The reply came to an end, normal or not. `raw` holds the whole of it, streamed parts included."""

    raw: RawReply


class Refused(Struct, frozen=True):
    """The provider definitely gave no reply.

    `code` is "busy", "unreachable" (never connected), or the code of the stop.
    """

    code: str
    detail: str = ""  # the provider's own words, scrubbed of credentials
    status: int | None = None
    retry_after: str | None = None
    cause: Cause | None = None  # why an API will serve no request at all
    until: float | None = None  # when a site says that it will serve the account again
    advice: str | None = None  # ours, where this provider needs other than the code's usual
    wait: float | None = None  # in seconds, where the provider says that more exactly than `retry_after`

    @property
    def words(self) -> str:
        return f"HTTP {self.status}: {self.detail}" if self.status else self.detail


Event = Located | Text | Reasoning | Relayed | Retracted | Finished | Refused


CUT_SHORT = "the reply was cut short"
TOO_LARGE = "the reply was larger than the bridge takes"


class Lost(Exception):
    """No whole reply came. The message is a neutral phrase of ours, such as those above."""

    def __init__(self, reason: str, *, detail: str = "", status: int | None = None) -> None:
        super().__init__(reason)
        self.detail = detail  # the provider's own words, scrubbed of credentials
        self.status = status
