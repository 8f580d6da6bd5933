"""Who issued what outlasts a history: a stored response, or a compaction. Only its issuer can read one."""

from collections.abc import Sequence

from msgspec import structs

from onceway._core.messages import Message
from onceway._core.replies import RawReply
from onceway._engine.routed import RoutedRequest, Target
from onceway._store import attempts, events
from onceway._store.attempts import Attempt
from onceway._store.database import Tx
from onceway._store.writer import Writer


def note(tx: Tx, routed: RoutedRequest, attempt: str, raw: RawReply, now: float) -> None:
    """A response's id matters only where the next request has a choice of targets."""
    for name in raw.compactions:
        events.note_issued(tx, now, name, attempt)
    if raw.stored_as and len(routed.targets) > 1:
        events.note_issued(tx, now, raw.stored_as, attempt)


def target_of(tx: Tx, routed: RoutedRequest) -> str | None:
    """The one that issued the response that this request follows, or else its latest compaction."""
    request = routed.request
    name = request.follows or next(reversed(request.compactions), None)
    return attempt.target if name and (attempt := _issuer(tx, name)) else None


async def without_foreign_compactions(
    store: Writer, routed: RoutedRequest, target: Target, messages: tuple[Message, ...], notes: list[str]
) -> tuple[Message, ...]:
    """A compaction is read as its own placeholder, so a copy of its message is written as that."""
    foreign = await store.about().note(_foreign, routed.request.compactions, target.provider.name)
    if not foreign:
        return messages
    notes.append("put a placeholder for another provider's compaction")
    return tuple([structs.replace(each) if _holds(each, foreign) else each for each in messages])


def _foreign(tx: Tx, names: Sequence[str], provider: str) -> set[str]:
    """One that the journal does not have may be the provider's own, from a direct request."""
    return {name for name in names if (attempt := _issuer(tx, name)) and attempt.provider != provider}


def _issuer(tx: Tx, name: str) -> Attempt | None:
    return attempts.get(tx, found) if (found := events.issued_by(tx, name)) else None


def _holds(message: Message, signatures: set[str]) -> bool:
    return any(part.native and signatures.intersection(part.native.signatures) for part in message.parts)
