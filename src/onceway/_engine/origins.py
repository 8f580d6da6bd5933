"""What the journal has on a reply that a client sends back, and that the client's copy may lack."""

from collections.abc import Sequence

from msgspec import Struct, structs

from onceway._core import jsonio, keys
from onceway._core.messages import Message, Part, Reasoning, reasoning_in
from onceway._core.replies import Reply
from onceway._store import bodies, steps
from onceway._store.database import Tx
from onceway._store.steps import Step
from onceway._wire import signatures

_ALIKE = 8  # how many of the latest replies with the same words are searched for a signature's issuer


class Asker(Struct, frozen=True, kw_only=True, cache_hash=True):
    client: str
    session: str
    provider: str
    wire: str
    catalogue: str
    forwarded: bool
    needs_reasoning: bool  # the provider wants each reply back with its reasoning


class Origin(Struct, frozen=True):
    parts: tuple[Part, ...] = ()  # as this provider gave them to this very history, if they are to go back
    stale: bool = False  # it was signed for other tools
    foreign: bool = False  # it has a signature that only another provider gave
    elsewhere: bool = False  # no reply with these words came from this provider, on this wire
    reasoning: str | None = None


class Given(Struct, frozen=True):
    """A reply that this bridge has just accepted."""

    parts: tuple[Part, ...]
    catalogue: str


NOTHING = Origin()


def look_up(tx: Tx, asker: Asker, replies: dict[int, tuple[Message, str]]) -> dict[int, Origin]:
    """For each reply, with the history before it."""
    found = {}
    for at, (message, history) in replies.items():
        origin = _signed(tx, asker, message, history)
        if asker.needs_reasoning and (origin != NOTHING or not message.reasoning):
            origin = structs.replace(origin, reasoning=_reasoning(tx, asker, message, history))
        found[at] = origin
    return found


def recognised(asker: Asker, message: Message, given: Given) -> Origin | None:
    """As `look_up`, if a signature or the calls' ids leave no doubt that the message is that reply."""
    own = Message("assistant", given.parts, echo=message.echo)
    if not set(_signatures(message.parts)).intersection(_signatures(own.parts)):
        ids = [call.id for call in message.calls]
        if (
            not ids
            or ids != [call.id for call in own.calls]
            or (asker.forwarded and _may_be_foreign(message))
        ):
            return None
    issued, lacks = _issued(own.parts, asker), asker.needs_reasoning and not message.reasoning
    if not (issued or lacks):
        return NOTHING
    if _words(message) != _words(own) and keys.mark(message) != keys.mark(own):
        return None
    origin = _of(asker, message, given) if issued else NOTHING
    return structs.replace(origin, reasoning=own.reasoning or "") if lacks else origin


def _words(message: Message) -> object:
    """Quicker to compare than a mark, and mostly the same."""
    return message.text, [call.plain for call in message.calls]


def _signed(tx: Tx, asker: Asker, message: Message, history: str) -> Origin:
    if not (signatures.natives(message.parts) or steps.has_signed_reply(tx, history)):
        return NOTHING
    mark, found, issued = keys.mark(message), NOTHING, []
    step = steps.with_reply(tx, asker.client, mark, history, asker.session)
    if step and _issued(stored := _parts(tx, step) or (), asker):
        found, issued = _of(asker, message, Given(stored, step.catalogue)), _signatures(stored)
    signed = _signatures(message.parts)
    if not (asker.forwarded and _may_be_foreign(message)) or set(signed).intersection(issued):
        return found
    # Without ids, a call that a task makes again and again has one mark, so its step may be an old one.
    candidates = [step, *steps.latest_with_reply(tx, asker.client, mark, _ALIKE)]
    alike = [parts for each in candidates if each and (parts := _parts(tx, each))]
    own = {end for parts in alike if _issued(parts, asker) for end in _signatures(parts)}
    foreign = frozenset(signed).intersection([end for parts in alike for end in _signatures(parts)]) - own
    elsewhere = bool(alike) and not any(_issued(parts, asker) for parts in alike)
    return structs.replace(found, foreign=bool(foreign), elsewhere=elsewhere)


def _of(asker: Asker, message: Message, given: Given) -> Origin:
    wanted = not asker.forwarded or _has_lost_some(message.parts, given.parts)
    return Origin(given.parts if wanted else (), stale=given.catalogue != asker.catalogue)


def _reasoning(tx: Tx, asker: Asker, message: Message, history: str) -> str | None:
    """After compaction the history differs. The reply alone then has to identify its step beyond doubt."""
    mark = keys.mark(message)
    step = steps.with_reply(tx, asker.client, mark, history, asker.session)
    if not step and (message.calls or asker.session):
        step = steps.only_with_reply(tx, asker.client, mark, None if message.calls else asker.session)
    parts = _parts(tx, step) if step else None
    return None if parts is None else reasoning_in(parts) or ""


def _parts(tx: Tx, step: Step) -> tuple[Part, ...] | None:
    reply = bodies.reply(tx, step.attempt)
    return jsonio.load(reply, Reply).parts if reply else None


def _issued(parts: Sequence[Part], asker: Asker) -> bool:
    return any((each.issuer, each.wire) == (asker.provider, asker.wire) for each in signatures.natives(parts))


def _may_be_foreign(message: Message) -> bool:
    return any(part.native and (part.native.signatures or type(part) is Reasoning) for part in message.parts)


def _signatures(parts: Sequence[Part]) -> list[str]:
    return [end for part in parts if part.native for end in part.native.signatures]


def _has_lost_some(echoed: Sequence[Part], own: Sequence[Part]) -> bool:
    """With a signature that the journal's reply lacks, it is another reply that has the same words."""
    kept = sum(bool(native.signatures) for native in signatures.natives(echoed))
    needed = sum(map(signatures.is_needed_back, signatures.natives(own)))
    return kept < needed and set(_signatures(echoed)) <= set(_signatures(own))
