"""Where one site's tabs meet its provider's one job. A tab's calls wait here, so that it needs no timer."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from onceway._core.clock import Clock
from onceway._providers.tabs.job import Job, Stage, Stale
from onceway._providers.tabs.notes import Note

HOLD_SECONDS = 10  # well below the time after which a browser ends an extension's idle worker

Answer = dict[str, object]


class Hub:
    def __init__(self, clock: Clock) -> None:
        self.closed = False
        self.job: Job | None = None
        self.waiting: list[str] = []  # the documents that are waiting for an offer
        self._clock = clock
        self._sleepers: set[asyncio.Event] = set()

    @contextmanager
    def offering(self, text: str, chat: str | None) -> Iterator[Job]:
        if self.job is not None:
            raise RuntimeError("an account takes one request at a time")
        self.job = job = Job(text, chat, self._clock, self._changed)
        try:
            yield job
        finally:
            self.job = None
            job.end()

    async def has_a_tab(self, seconds: float) -> bool:
        """A tab that is between two calls is given this long."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._until(lambda: bool(self.waiting))
        return bool(self.waiting) or (self.job is not None and self.job.stage is Stage.GRANTED)

    def close(self) -> None:
        self.closed = True
        self._changed()

    async def poll(self, note: Note) -> Answer:
        """Every tab hears of an offer, and the first to `take` it has it. So a dead page claims nothing."""
        self.waiting.append(note.document)
        self._changed()
        try:
            await self._until(lambda: self._offer(note) is not None, HOLD_SECONDS)
        finally:
            self.waiting.remove(note.document)
        return {"offer": self._offer(note)}

    async def take(self, note: Note) -> Answer:
        return self._current().take(note)

    async def move(self, note: Note) -> Answer:
        self._current().move(note, set(self.waiting))
        return {}

    async def decline(self, note: Note) -> Answer:
        self._current().decline(note)
        return {}

    async def ready(self, note: Note) -> Answer:
        """Its answer is the grant. A job gives one, and only after the send is on disk."""
        job = self._current()
        job.ready(note)
        await self._until(lambda: job.stage is not Stage.READY)
        if job.stage is not Stage.GRANTED:
            raise Stale
        return {"granted": True}

    async def report(self, note: Note) -> Answer:
        self._current().report(note)
        return {}

    async def watch(self, note: Note) -> Answer:
        """Tells the bridge that the page is still there, and the page when the job is over."""
        if (job := self._current()).is_held_by(note):
            job.watched(+1)
            try:
                await self._until(lambda: not job.is_held_by(note), HOLD_SECONDS)
            finally:
                job.watched(-1)
        if not job.is_held_by(note):
            raise Stale
        return {}

    async def leave(self, note: Note) -> Answer:
        if self.job:
            self.job.leave(note.document)
        return {}

    def _current(self) -> Job:
        if self.job is None:
            raise Stale
        return self.job

    def _offer(self, note: Note) -> Answer | None:
        job = self.job
        return {"job": job.id, "chat": job.chat} if job and job.is_open_to(note) else None

    async def _until(self, condition: Callable[[], bool], seconds: float | None = None) -> None:
        news, late = asyncio.Event(), asyncio.Event()

        def expire() -> None:
            late.set()
            news.set()

        timer = self._clock.call_later(seconds, expire) if seconds else None
        self._sleepers.add(news)
        try:
            while not (condition() or late.is_set() or self.closed):
                await news.wait()
                news.clear()
        finally:
            self._sleepers.discard(news)
            if timer:
                timer.cancel()

    def _changed(self) -> None:
        for news in self._sleepers:
            news.set()
