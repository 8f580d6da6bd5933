"""Build a reply from a provider's events, whatever its wire. Each wire says what its own events mean."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any, ClassVar

from msgspec import Struct, structs

from onceway._core import limits
from onceway._core.events import CUT_SHORT, TOO_LARGE, Finished, Lost, Refused, Relayed
from onceway._core.messages import Call, Native, Part, Reasoning, Text, in_order
from onceway._core.replies import Events, OriginalReply, RawReply, Usage
from onceway._core.scrub import unmistakable
from onceway._wire import errors, events, signatures
from onceway._wire.counts import Side
from onceway._wire.deltas import SHORTEST, Deltas, Event
from onceway._wire.flow import Flow, utf8_size

UNREADABLE = "the reply could not be read"
# What comes of walking JSON that is not as its wire has it.
MISSHAPEN = (ValueError, LookupError, TypeError, AttributeError)

_FINISHES = frozenset({"stop", "tool_calls", "length", "content_filter"})
_LABEL_LENGTH = 200
_safe_label = lru_cache(64)(errors.safe)  # every reply names one of a few models

Said = Reasoning | Text | Relayed


class Expected(Struct, frozen=True, kw_only=True):
    """What a builder knows of the request."""

    issuer: str = ""  # the provider
    tools: Collection[str] = ()  # the names on offer
    names: Mapping[str, str] = {}  # the client's own name for each tool that went under another
    flat_names: Mapping[tuple[str, str], str] = {}  # of the tools in a namespace
    secrets: Sequence[str] = ()
    relay: bool = False  # the client gets the provider's own events
    lenient: bool = False  # an end without a finish reason is normal if usage came
    omits_finish: bool = False  # and even without that
    only_in_total: Side | None = None


class ReplyBuilder(ABC):
    """`add` each event, or `add_whole` a reply; `take` what is new at any time; then ask the `outcome`.

    Each of them may raise Lost.
    """

    wire: ClassVar[str]
    in_lines: ClassVar[bool] = False  # its events are JSON Lines
    deltas: ClassVar[Deltas | None] = None

    def __init__(self, expected: Expected) -> None:
        self.chunks = 0
        self.finished = False  # a finish reason has come, and no output since
        self.done = False  # the server has said that nothing follows
        self.error: str | None = None
        self.latest = b""  # the event or body that was added last, and so holds any error
        self.expected = expected
        self._text, self._reasoning = Flow(), Flow()
        self._finish = ""
        self._usage: Any = None
        self._model: object = None
        self._begun = False  # with output that a client would miss, other than calls
        self._relays = expected.relay
        self._events: list[bytes] = []
        self._run: Sequence[Event] = ()  # the events that the one in hand stands for
        self._taken = 0
        self._live: int | None = None  # how many events came before the first that waits for the judge
        self._body: bytes | None = None
        self._secrets = [key.encode() for key in unmistakable(expected.secrets)]

    def joined(self, events: Sequence[Event]) -> Iterable[Event]:
        """Events that came together, or fewer that say the same. `add` each before taking the next."""
        return self._in_runs(self.deltas, events) if self.deltas and len(events) >= SHORTEST else events

    def add(self, name: bytes, data: bytes) -> None:
        self.latest = data
        try:
            self._add_event(name, data)
        except MISSHAPEN:
            raise Lost(UNREADABLE) from None
        self.chunks += 1

    def add_whole(self, body: bytes) -> None:
        self._body = self.latest = body
        self._hold()
        try:
            self._add_whole(body)
        except MISSHAPEN:
            raise Lost(UNREADABLE) from None
        self.chunks += 1

    def take(self, *, last: bool = False) -> list[Said]:
        """At most one event of each kind. With `last`, no half of a character is held back."""
        relayed = self._fresh_events()
        reasoning = text = ""
        if relayed or not self._relays:
            reasoning, text = self._reasoning.take(last=last), self._text.take(last=last)
        if self._text.size + self._reasoning.size + self._other_bytes() > limits.REPLY_BYTES:
            raise Lost(TOO_LARGE)
        if relayed:
            return [Relayed(Events(self.wire, relayed), reasoning, text)]
        return [*([Reasoning(reasoning)] if reasoning else ()), *([Text(text)] if text else ())]

    def outcome(self) -> Finished | Refused:
        if self.error is None and not self._finish:
            raise Lost(CUT_SHORT)
        detail = errors.safe(self.error, self.expected.secrets) if self.error else ""
        parts = self._parts()
        finish = self._finish
        if self.error is not None:
            ending = errors.in_reply(self.latest, self.error, detail, begun=bool(parts) or self._begun)
            if isinstance(ending, Refused):
                return ending
            finish = ending
        raw = RawReply(
            finish=finish if finish in _FINISHES else self._safe(finish),
            parts=tuple(map(self._under_its_own_name, parts)),
            detail=detail,
            usage=self._read_usage(),
            model=self._label(self._model),
            original=self._original() if finish in _FINISHES and self.error is None else None,
        )
        return Finished(self._completed(raw))

    @abstractmethod
    def _add_event(self, name: bytes, data: bytes) -> None:
        """It calls `_keep` for an event that a client may get, before it writes that event's text."""

    @abstractmethod
    def _add_whole(self, body: bytes) -> None: ...

    @abstractmethod
    def _parts(self) -> Sequence[Part]:
        """Their text, and their reasoning, are all that was written, in that order."""

    @abstractmethod
    def _read_usage(self) -> Usage | None: ...

    @abstractmethod
    def _other_bytes(self) -> int:
        """How much the calls hold so far."""

    def _completed(self, raw: RawReply) -> RawReply:
        return raw

    def _so_far(self) -> Sequence[Part]:
        """The parts of a reply that broke off."""
        return in_order(self._text.whole(), self._reasoning.whole() or None)

    def _in_runs(self, deltas: Deltas, events: Sequence[Event]) -> Iterator[Event]:
        for event, self._run in deltas.joined(events):
            yield event

    def _keep(self, name: bytes, data: bytes) -> None:
        """A client gets each event of a run as it came."""
        run, self._run = self._run, ()
        if not self._relays:
            return
        if not run:
            self._events.append(events.framed(name, self._one_line(data)))
            return
        documents = list(map(itemgetter(1), run))
        if self._one_line(together := b"".join(documents)) != together:
            documents = list(map(self._one_line, documents))
        self._events += events.each_framed(name, documents)

    def _one_line(self, data: bytes) -> bytes:
        """Without whatever this wire's clients take for the end of a line. In JSON that is only layout."""
        return data.replace(b"\n", b" ")

    def _hold(self) -> None:
        """Every event from the next on waits for the judge."""
        if self._relays and self._live is None:
            self._live = len(self._events)

    def _convert(self) -> None:
        """No client should get what follows as the provider wrote it."""
        self._relays, self._live = False, None
        for flow in (self._text, self._reasoning):
            flow.fresh += flow.held
            flow.size -= sum(map(utf8_size, flow.held))
            flow.held = []

    def _write(self, flow: Flow, text: str) -> None:
        if not text:
            return
        self.finished = False
        if self._live is None:
            flow.fresh.append(text)
            self._begun = self._begun or not text.isspace()
        else:
            flow.held.append(text)
            flow.size += utf8_size(text)

    def _native(self, data: dict[str, Any], *signed: object) -> Native:
        return Native(self.wire, data, self.expected.issuer, signatures.ends(*signed))

    def _label(self, value: object) -> str | None:
        return self._safe(value) if isinstance(value, str) else None

    def _safe(self, word: str) -> str:
        make_safe = _safe_label if len(word) <= _LABEL_LENGTH else errors.safe
        return make_safe(word, tuple(self.expected.secrets), _LABEL_LENGTH)

    def _fresh_events(self) -> list[bytes]:
        """The opening events wait for the first output, so that another attempt can still take over."""
        if not (self._relays and self._begun):
            return []
        fresh = self._events[self._taken : self._live]
        if self._secrets and self._shows_a_secret(b"".join(fresh)):
            self._convert()
            return []
        self._taken += len(fresh)
        return fresh

    def _original(self) -> OriginalReply | None:
        data = b"".join(self._events) if self._body is None else self._body
        if not self._relays or self._shows_a_secret(data):
            return None
        live = len(self._events) if self._live is None else self._live
        return OriginalReply.of(self.wire, data, live if self._body is None else None)

    def _shows_a_secret(self, data: bytes) -> bool:
        return any(secret in data for secret in self._secrets)

    def _under_its_own_name(self, part: Part) -> Part:
        if type(part) is Call and part.name in self.expected.names:
            return structs.replace(part, name=self.expected.names[part.name])
        return part
