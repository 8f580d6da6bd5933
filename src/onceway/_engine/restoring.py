"""Give a provider back what it signed and a client could not carry, and keep from it what another signed."""

from collections import OrderedDict
from collections.abc import Sequence

from msgspec import Struct, structs

from onceway._core import jsonio, keys, limits
from onceway._core.messages import Call, Message, Native, Part, Reasoning, Result
from onceway._core.replies import Reply
from onceway._store import bodies, steps
from onceway._store.database import Tx
from onceway._store.steps import Step
from onceway._store.writer import Writer
from onceway._wire import signatures
from onceway._wire.protocol import Wire

_BUDGET = 16 * limits.MIB
_UPKEEP = 512  # counted for each message that is remembered
_ALIKE = 8  # how many of the latest replies with the same words are searched for a signature's issuer

_Key = tuple[object, ...]


class Asker(Struct, frozen=True):
    client: str
    session: str
    provider: str
    catalogue: str
    forwarded: bool


class _Known(Struct, frozen=True):
    """What the journal has on one of a history's replies."""

    parts: tuple[Part, ...] = ()  # as this provider gave them, to this very history, if it wants any back
    catalogue: str = ""
    foreign: frozenset[str] = frozenset()  # signatures
    elsewhere: bool = False  # no reply with these words came from this provider, on this wire
    size: int = _UPKEEP


_NOTHING = _Known()


class Restorer:
    """One for each provider. It asks the store only about the replies that it has not met lately."""

    def __init__(self) -> None:
        self._known: OrderedDict[_Key, _Known] = OrderedDict()
        self._size = 0

    async def restored(
        self,
        store: Writer,
        asker: Asker,
        wire: Wire,
        messages: tuple[Message, ...],
        trail: Sequence[str],
        notes: list[str],
    ) -> tuple[Message, ...]:
        """A message that needs no change stays the same object."""
        telling: dict[int, _Known] = {}
        new: dict[int, _Key] = {}
        for at, message in enumerate(messages):
            if message.role != "assistant":
                continue
            key: _Key = (asker.client, wire.name, trail[at + 1])
            for part in message.parts:
                if part.native:
                    key += part.native.signatures
            if (known := self._known.get(key)) is None:
                if (plain := _plain(trail[at], message)) and plain in self._known:
                    self._remember(key, _NOTHING)
                else:
                    new[at] = key
            elif known is not _NOTHING:
                telling[at] = known
        if new:
            asked = {at: (messages[at], trail[at]) for at in new}
            for at, found in (await store.about().note(_look_up, asker, wire.name, asked)).items():
                if self._remember(new[at], found) is not _NOTHING:
                    telling[at] = found
        return _applied(asker, wire, messages, dict(sorted(telling.items())), notes) if telling else messages

    def gave(self, history: str, reply: Reply) -> None:
        """Calls that came with nothing of the provider's own need no look-up when they come back."""
        if plain := _plain(history, reply.as_message()):
            self._remember(plain, _NOTHING)

    def _remember(self, key: _Key, found: _Known) -> _Known:
        if key not in self._known:
            self._known[key] = found
            self._size += found.size
        while self._size > _BUDGET:
            self._size -= self._known.popitem(last=False)[1].size
        return found


def _plain(history: str, message: Message) -> _Key | None:
    if message.calls and not signatures.natives(message.parts):
        return history, *(call.id for call in message.calls)
    return None


def _applied(
    asker: Asker, wire: Wire, messages: tuple[Message, ...], known: dict[int, _Known], notes: list[str]
) -> tuple[Message, ...]:
    # A provider that binds signatures takes a history without the oldest, but none with a gap.
    stale = [at for at, each in known.items() if each.parts and each.catalogue != asker.catalogue]
    since = max(stale) + 1 if stale and wire.api.binds_history else 0
    result, restored, disowned = list(messages), 0, 0
    for at, each in known.items():
        message = messages[at]
        if each.parts and at >= since and (not asker.forwarded or _has_lost_some(message.parts, each.parts)):
            result[at] = structs.replace(message, parts=each.parts)
            _repoint_results(result, at, message.calls)
            restored += 1
        elif asker.forwarded and (foreign := _foreign(message, each, wire)):
            result[at] = signatures.disowned(message, foreign, wire.api.issued_keys)
            disowned += result[at] is not message
    if restored:
        notes.append(f"restored what the provider had signed from the journal ({restored} of the messages)")
    if disowned:
        notes.append(f"left out another provider's reasoning and signatures ({disowned} of the messages)")
    return tuple(result) if restored or disowned else messages


def _repoint_results(messages: list[Message], at: int, echoed: Sequence[Call]) -> None:
    """The reply at that place has its own ids again, which a client may have replaced with others."""
    pairs = [(given.id, own.id) for given, own in zip(echoed, messages[at].calls, strict=False)]
    if all(given == own for given, own in pairs):
        return
    ids: dict[str, list[str]] = {}
    for given, own in reversed(pairs):
        ids.setdefault(given, []).append(own)
    for place, message in enumerate(messages[at + 1 : at + 1 + len(pairs)], at + 1):
        match message.parts:
            case (Result(call=call) as result, *rest) if ids.get(call):
                answer = structs.replace(result, call=ids[call].pop())
                messages[place] = structs.replace(message, parts=(answer, *rest))


def _foreign(message: Message, known: _Known, wire: Wire) -> list[Native]:
    """A signature that the journal does not have may be the provider's own, from a direct request."""
    natives = signatures.natives(message.parts)
    if signed := _signatures(message.parts):
        return natives if known.foreign.intersection(signed) else []
    return natives if known.elsewhere and wire.api.signs_reasoning else []


def _look_up(tx: Tx, asker: Asker, wire: str, replies: dict[int, tuple[Message, str]]) -> dict[int, _Known]:
    return {at: _known(tx, asker, wire, message, history) for at, (message, history) in replies.items()}


def _known(tx: Tx, asker: Asker, wire: str, message: Message, history: str) -> _Known:
    if not (signatures.natives(message.parts) or steps.has_signed_reply(tx, history)):
        return _NOTHING
    mark, found = keys.mark(message), _NOTHING
    if step := steps.with_reply(tx, asker.client, mark, history, asker.session):
        parts = _parts(tx, step)
        if _issued(parts, asker.provider, wire):
            found = _Known(parts, step.catalogue, size=_UPKEEP + len(jsonio.dumps(parts)))
    signed = _signatures(message.parts)
    unsigned = any(type(part) is Reasoning and part.native for part in message.parts)
    if not (signed or unsigned) or set(signed).intersection(_signatures(found.parts)):
        return found
    # Without ids, a call that a task makes again and again has one mark, so its step may be an old one.
    candidates = [step, *steps.latest_with_reply(tx, asker.client, mark, _ALIKE)]
    alike = [parts for each in candidates if each and (parts := _parts(tx, each))]
    own = {end for parts in alike if _issued(parts, asker.provider, wire) for end in _signatures(parts)}
    foreign = frozenset(signed).intersection([end for parts in alike for end in _signatures(parts)]) - own
    elsewhere = bool(alike) and not any(_issued(parts, asker.provider, wire) for parts in alike)
    return structs.replace(found, foreign=foreign, elsewhere=elsewhere) if foreign or elsewhere else found


def _parts(tx: Tx, step: Step) -> tuple[Part, ...]:
    reply = bodies.reply(tx, step.attempt)
    return jsonio.load(reply, Reply).parts if reply else ()


def _issued(parts: Sequence[Part], provider: str, wire: str) -> bool:
    return any((each.issuer, each.wire) == (provider, wire) for each in signatures.natives(parts))


def _signatures(parts: Sequence[Part]) -> list[str]:
    return [end for part in parts if part.native for end in part.native.signatures]


def _has_lost_some(echoed: Sequence[Part], own: Sequence[Part]) -> bool:
    """With a signature that the journal's reply lacks, it is another reply that has the same words."""
    kept = sum(bool(native.signatures) for native in signatures.natives(echoed))
    needed = sum(map(signatures.is_needed_back, signatures.natives(own)))
    return kept < needed and set(_signatures(echoed)) <= set(_signatures(own))
