"""What a new conversation is told of a history: all of it if it fits, or else a hand-over packet."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterator, Sequence

from msgspec import Struct

from onceway._conversations import packets, prompts
from onceway._conversations.links import Site
from onceway._conversations.packets import Record
from onceway._conversations.turns import spoken
from onceway._core.errors import Stop
from onceway._core.messages import Call, Message, Request
from onceway._toolcalls.judge import fingerprint

SO_FAR = "This task began in another conversation. Its history follows, with your own earlier replies."
GO_ON = (
    "That is the whole history. Every call in it has already run: do not repeat an executed action. "
    "Write your next reply."
)


class NeedsArchive(Struct, frozen=True):
    """The history takes a hand-over packet. Write the request to an archive, then ask with its path."""


def rebuild_text(request: Request, site: Site, archive: str | None) -> str | NeedsArchive:
    """Raises a Stop for an unanswered call or an oversize part, before it asks for an archive."""
    entries = list(_entries(spoken(request.messages)))
    if sum(isinstance(entry, Record) for entry in entries) < sum(len(m.calls) for m in request.messages):
        raise Stop(
            "invalid_request_error",
            "The history has an unanswered call, so nobody can tell whether it ran. Nothing was sent.",
            "Give the call its result in a tool message, or remove it.",
            param="messages",
        )
    text = prompts.whole(request, site, SO_FAR, GO_ON)
    if site.takes(text):
        return text
    text = packets.packet(request, entries, site, archive or "")
    return NeedsArchive() if archive is None else text


def executed(request: Request, repeatable: Collection[str]) -> tuple[str, ...]:
    """The fingerprints of the calls whose results the history holds, but for those of `repeatable` tools."""
    calls = (entry.call for entry in _entries(request.messages) if isinstance(entry, Record))
    return tuple(dict.fromkeys(fingerprint(call) for call in calls if call.name not in repeatable))


def _entries(messages: Sequence[Message]) -> Iterator[Message | Record]:
    """The history with each result joined to its call. An id counts only within its batch."""
    waiting: dict[str | None, deque[Call]] = defaultdict(deque)
    for message in messages:
        if message.role == "assistant":
            waiting.clear()
            for call in message.calls:
                waiting[call.id].append(call)
        if message.role != "tool":
            yield message
        elif waiting[message.call_id]:
            yield Record(waiting[message.call_id].popleft(), message.text)
