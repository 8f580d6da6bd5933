"""Give a provider back what it needs and a client did not keep, and keep from it what another signed."""

from collections import OrderedDict
from collections.abc import Sequence
from typing import Generic, TypeVar

from msgspec import structs

from onceway._core import jsonio, limits
from onceway._core.histories import HistoryDigest
from onceway._core.messages import Call, Message, Native, Result
from onceway._engine import origins
from onceway._engine.origins import NOTHING, Asker, Given, Origin
from onceway._store.writer import Writer
from onceway._wire import signatures
from onceway._wire.protocol import Api

T = TypeVar("T")

_ORIGINS, _GIVEN = 16 * limits.MIB, limits.MIB  # bytes
_UPKEEP = 512  # counted for each reply that is remembered


class _Recent(Generic[T]):
    def __init__(self, budget: int) -> None:
        self.held: OrderedDict[object, tuple[T, int]] = OrderedDict()
        self._room = budget

    def keep(self, key: object, value: T, size: int) -> None:
        self.take(key)
        self.held[key] = value, _UPKEEP + size
        self._room -= _UPKEEP + size
        while self._room < 0:
            self.take(next(iter(self.held)))

    def take(self, key: object) -> T | None:
        value, size = self.held.pop(key, (None, 0))
        self._room += size
        return value


class Restorer:
    """One for each provider. It asks the store only about the replies that it has not met lately."""

    def __init__(self) -> None:
        self._origins, self._given = _Recent[Origin](_ORIGINS), _Recent[Given](_GIVEN)

    async def restored(
        self,
        store: Writer,
        asker: Asker,
        api: Api,
        messages: tuple[Message, ...],
        history: HistoryDigest,
        notes: list[str],
    ) -> tuple[Message, ...]:
        """A message that needs no change stays the same object."""
        trail, remembered = history.trail, self._origins.held.get
        found: dict[int, Origin] = {}
        new: dict[int, object] = {}
        for at, key, lacks in history.replies:
            if not (known := remembered((asker, key))):
                new[at] = asker, key
            elif known[0] is not NOTHING or (lacks and asker.needs_reasoning):
                found[at] = known[0]
        for at, origin in (
            await self._find(store, asker, {at: (messages[at], trail[at]) for at in new})
        ).items():
            found[at] = origin = NOTHING if origin == NOTHING else origin
            self._origins.keep(new[at], origin, 0 if origin is NOTHING else len(jsonio.dumps(origin)))
        restored = _with_own_signatures(api, messages, found, notes)
        return _with_reasoning(restored, found, notes) if asker.needs_reasoning else restored

    def gave(self, client: str, history: str, given: Given) -> None:
        """It is likely to come back with the next request."""
        self._given.keep((client, history), given, len(jsonio.dumps(given)))

    async def _find(
        self, store: Writer, asker: Asker, replies: dict[int, tuple[Message, str]]
    ) -> dict[int, Origin]:
        found = {}
        for at, (message, history) in replies.items():
            given = self._given.take((asker.client, history))
            if origin := given and origins.recognised(asker, message, given):
                found[at] = origin
        if others := {at: reply for at, reply in replies.items() if at not in found}:
            found |= await store.about().note(origins.look_up, asker, others)
        return found


def _with_own_signatures(
    api: Api, messages: tuple[Message, ...], found: dict[int, Origin], notes: list[str]
) -> tuple[Message, ...]:
    if not (telling := sorted(at for at, origin in found.items() if origin is not NOTHING)):
        return messages
    # A provider that binds signatures takes a history without the oldest, but none with a gap.
    since = max([at + 1 for at in telling if found[at].stale and api.binds_history], default=0)
    result, restored, disowned = list(messages), 0, 0
    for at in telling:
        message, origin = messages[at], found[at]
        if origin.parts and at >= since:
            result[at] = structs.replace(message, parts=origin.parts)
            _repoint_results(result, at, message.calls)
            restored += 1
        elif foreign := _foreign(message, origin, api):
            result[at] = signatures.disowned(message, foreign, api.issued_keys)
            disowned += result[at] is not message
    if restored:
        notes.append(f"restored what the provider had signed from the journal ({restored} of the messages)")
    if disowned:
        notes.append(f"left out another provider's reasoning and signatures ({disowned} of the messages)")
    return tuple(result) if restored or disowned else messages


def _with_reasoning(
    messages: tuple[Message, ...], found: dict[int, Origin], notes: list[str]
) -> tuple[Message, ...]:
    if not (lacking := {at: origin.reasoning for at, origin in found.items() if not messages[at].reasoning}):
        return messages
    result = list(messages)
    for at, reasoning in lacking.items():
        result[at] = messages[at].with_reasoning(reasoning or "")
    if restored := sum(map(bool, lacking.values())):
        notes.append(f"restored `reasoning_content` from the store ({restored} of the messages)")
    if missing := sum(text is None and messages[at].reasoning is None for at, text in lacking.items()):
        notes.append(
            f'sent "" for `reasoning_content` that the store does not have ({missing} of the messages)'
        )
    return tuple(result)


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


def _foreign(message: Message, origin: Origin, api: Api) -> list[Native]:
    """A signature that the journal does not have may be the provider's own, from a direct request."""
    if not (origin.foreign or origin.elsewhere):
        return []
    natives = signatures.natives(message.parts)
    if any(native.signatures for native in natives):
        return natives if origin.foreign else []
    return natives if api.signs_reasoning else []
