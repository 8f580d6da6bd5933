"""One prompt on its way through a tab. Only the page that holds its lease may be granted its one send.

That page types the prompt, reads it back and asks for the send, which is recorded on disk and then granted. A
page that reloads before that loses its lease, and the prompt is offered anew; after it, never again.
"""

import asyncio
from collections.abc import Callable, Set
from enum import Enum, auto

from onceway._core.clock import Clock, Timer
from onceway._core.events import Lost
from onceway._core.ids import new_id
from onceway._providers.tabs.notes import Note

TAKE_SECONDS = 8  # for some tab to answer an offer
PREPARE_SECONDS = 30  # for a page to load, or to get the prompt into its editor
SILENCE_SECONDS = 15  # without a note, and with no `watch` waiting
_LEASES = 5  # so that a page that keeps reloading ends in a stop


class Stale(Exception):
    """The job is over, or not this page's, or not at a stage for that."""


class Stage(Enum):
    OFFERED = auto()
    TAKEN = auto()
    READY = auto()  # the prompt is in the editor, and the send is being recorded
    GRANTED = auto()
    OVER = auto()


class Job:
    def __init__(self, text: str, chat: str | None, clock: Clock, changed: Callable[[], None]) -> None:
        self.id, self.text, self.chat = new_id(), text, chat
        self.stage = Stage.OFFERED
        self.granted = False
        self.hitch: str | None = None
        self._clock, self._changed = clock, changed
        self._lease = self._document = ""
        self._leases = self._copies = self._watchers = 0
        self._mover: str | None = None  # the ticket of a tab that is loading the job's chat
        self._bystanders: Set[str] = frozenset()
        self._timer: Timer | None = None
        self._notes: asyncio.Queue[Note | Lost | None] = asyncio.Queue()
        self._prepared = asyncio.Event()
        self._enter(Stage.OFFERED, TAKE_SECONDS)

    # The provider's side.

    async def prepared(self) -> bool:
        """Whether a tab is ready to send. If not, `hitch` says why, or is None if no tab answered."""
        await self._prepared.wait()
        return self.stage is Stage.READY

    def grant(self) -> bool:
        """False if the page has gone meanwhile, having sent nothing."""
        if self.stage is Stage.READY:
            self.granted = True
            self._enter(Stage.GRANTED, SILENCE_SECONDS)
        return self.granted

    async def note(self) -> Note | Lost | None:
        """The next copy; or why no more will come; or None after `interrupt`."""
        return await self._notes.get()

    def interrupt(self) -> None:
        self._notes.put_nowait(None)

    def end(self, why: str = "the tab stopped answering after it was told to send") -> None:
        self._notes.put_nowait(Lost(why))
        self._enter(Stage.OVER)

    # The tab's side.

    def is_open_to(self, note: Note) -> bool:
        """A duplicated tab has its original's ticket, so only a page that is new counts as the mover."""
        moved_here = self._mover == note.ticket and note.document not in self._bystanders
        return self.stage is Stage.OFFERED and (self._mover is None or moved_here)

    def is_held_by(self, note: Note) -> bool:
        return self.stage is not Stage.OVER and bool(self._lease) and self._holds(note)

    def take(self, note: Note) -> dict[str, object]:
        if not self.is_open_to(note) or note.job != self.id:
            raise Stale
        self._lease, self._document, self.hitch = new_id(), note.document, None
        self._leases += 1
        self._enter(Stage.TAKEN, PREPARE_SECONDS)
        moved, self._mover = self._mover is not None, None
        return {"lease": self._lease, "text": self.text, "moved": moved}

    def move(self, note: Note, present: Set[str]) -> None:
        self._require(note, Stage.TAKEN)
        self._mover, self._bystanders = note.ticket, {*present, note.document}
        self._offer_again()

    def decline(self, note: Note) -> None:
        self._require(note, Stage.TAKEN, Stage.GRANTED)
        self.hitch = note.hitch
        self.end("the tab broke off after it was told to send")

    def ready(self, note: Note) -> None:
        self._require(note, Stage.TAKEN)
        self.hitch = None
        self._enter(Stage.READY)

    def report(self, note: Note) -> None:
        self._require(note, Stage.TAKEN, Stage.GRANTED)
        self.hitch = note.hitch
        if self.stage is Stage.TAKEN or note.number < self._copies:  # a browser may repeat a request
            return
        if note.number > self._copies:
            self.end("a part of the reply did not get from the tab to the bridge")
            raise Stale
        self._copies += 1
        self._notes.put_nowait(note)
        self.watched(0)

    def watched(self, change: int) -> None:
        """Counts the holder's waiting calls. A hidden tab's timers are slow, but not its answers."""
        self._watchers += change
        if self.stage is Stage.GRANTED:
            self._set_timer(None if self._watchers else SILENCE_SECONDS)

    def leave(self, document: str) -> None:
        if not self._lease or document != self._document:
            return
        if self.stage is Stage.TAKEN:
            self._offer_again()
        else:
            self.end("the tab was closed, reloaded or taken back after it was told to send")

    def _holds(self, note: Note) -> bool:
        return (note.lease, note.document) == (self._lease, self._document)

    def _require(self, note: Note, *stages: Stage) -> None:
        if self.stage not in stages or not self._holds(note):
            raise Stale

    def _offer_again(self) -> None:
        self._lease, self.hitch = "", None
        if self._leases < _LEASES:
            self._enter(Stage.OFFERED, PREPARE_SECONDS)
        else:
            self.end()

    def _enter(self, stage: Stage, seconds: float | None = None) -> None:
        self.stage = stage
        self._set_timer(seconds)
        self.watched(0)
        if stage in (Stage.READY, Stage.OVER):
            self._prepared.set()
        self._changed()

    def _set_timer(self, seconds: float | None) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None if seconds is None else self._clock.call_later(seconds, self.end)
