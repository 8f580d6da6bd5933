"""What differs between kinds of provider. The engine asks a backend, and never which kind it has."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Literal, Protocol

from msgspec import Struct, field

from onceway._core.clock import Clock
from onceway._core.errors import Stop
from onceway._core.events import Event, Refused
from onceway._core.prompts import Cursor, Prompt
from onceway._core.replies import RawReply, Reply
from onceway._core.settings import Diagnostics
from onceway._core.states import Purpose
from onceway._engine.breaks import Breaks
from onceway._engine.next_attempt import Ending, Policy
from onceway._engine.receipts import Passage
from onceway._engine.room import Room
from onceway._providers.protocol import Model
from onceway._store.attempts import Attempt
from onceway._store.database import Tx
from onceway._store.writer import Writer
from onceway._toolcalls.judge import Contract

if TYPE_CHECKING:
    from onceway._engine.routed import RoutedRequest, Target

# Runs in the transaction that ends an attempt or stores its reply, even if its provider is no longer on.
OnEnd = Callable[[Tx, Attempt, float], None]


class Services(Struct, frozen=True):
    """What every step works with."""

    store: Writer
    clock: Clock
    owner: str  # this process, as attempts name it
    diagnostics: Diagnostics
    on_end: OnEnd
    room: Room = field(default_factory=Room)
    breaks: Breaks = field(default_factory=Breaks)


class Traits(Struct, frozen=True, kw_only=True):
    owner_only: bool = False  # a named token cannot use it
    samples: bool = True  # a program that asks the same again gets a new reply
    replays_calls: bool = True  # a repeat gets calls again whose results have not come back
    lenient: bool = False  # it is never stricter about a request, or a native reply, than its client is
    streams_text: bool = True
    closable: bool = True  # a generation whose client has left is closed
    returnable: bool = True  # a client session that has left it may come back
    silence: float | None = None  # seconds without a byte after which a stream is closed


class PreparedAttempt(Struct, frozen=True):
    """One generation, ready to be sent."""

    prompt: Prompt
    contract: Contract
    notes: tuple[str, ...] = ()
    purpose: Purpose | None = None  # None: the one that the attempt was reserved with
    passage: Passage | None = None


class Preparer(Protocol):
    """Prepares one step's attempts on one target. If it raises a Stop, nothing has been generated."""

    async def first(self, attempt: Attempt) -> PreparedAttempt:
        """The request itself, with nothing of the step's earlier attempts."""

    async def follow(
        self, prepared: PreparedAttempt, raw: RawReply, cursor: Cursor | None, note: str
    ) -> PreparedAttempt:
        """Say `note` in answer to the reply `raw`, which is at `cursor`."""

    async def spend(self, attempt: str, call: Literal["http", "chat"]) -> None: ...

    async def pace(self) -> None:
        """Wait until the generation's own call may be made."""

    def charge(self, tx: Tx, prepared: PreparedAttempt, attempt: Attempt, now: float) -> None:
        """Runs in the transaction that records the send."""

    def accepted(self, reply: Reply) -> None:
        """Once it is committed."""

    def refused(
        self, tx: Tx, attempt: Attempt, refusal: Refused, *, begun: bool, now: float
    ) -> tuple[Attempt, Ending]:
        """Records a refusal. `begun`: some of a reply had come before it."""

    def failed(self, tx: Tx, attempt: Attempt, cursor: Cursor | None, now: float) -> None:
        """Runs in the transaction that ends an attempt without a reply. It had got as far as `cursor`."""

    async def look_up(self, attempt: Attempt) -> Sequence[Event]:
        """The reply to an attempt whose outcome would be unknown, if the provider keeps it and may be asked.

        It generates nothing. Empty, a Stop and a Lost all leave the outcome unknown.
        """

    def end(self) -> None: ...


class Backend(Protocol):
    """One for each provider that is turned on."""

    @property
    def policy(self) -> Policy: ...

    @property
    def traits(self) -> Traits: ...

    def takes(self, option: str) -> bool: ...

    def described(self, model: Model) -> Model:
        """As clients are to see it."""

    def marked(self, attempt: Attempt) -> Attempt:
        """A new attempt, with whatever its later readers must know of this kind of provider."""

    def stop(self, tx: Tx, attempt: Attempt, policy: Policy, now: float) -> Stop:
        """What a client is told of an attempt that has ended without a reply."""

    def preparer(self, routed: "RoutedRequest", target: "Target", services: Services) -> Preparer: ...
