"""The engine's door: requests come in, and get a seat on the flight that serves them."""

import asyncio
from collections.abc import AsyncIterator, Coroutine, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

from onceway._core import repeats
from onceway._core.clock import HOUR
from onceway._core.errors import Stop
from onceway._engine import admission, recovery, replicas, stops
from onceway._engine.accounts.account_course import AccountCourse
from onceway._engine.accounts.lane import Lane
from onceway._engine.admission import Answer, Begun, Elsewhere
from onceway._engine.api_course import ApiCourse
from onceway._engine.course import Course, Desk
from onceway._engine.flight import Cut, Flight, Seat
from onceway._engine.job import Job, Order, Route
from onceway._engine.logs import log, log_attempt, log_fault
from onceway._engine.router import Router
from onceway._engine.runner import Runner
from onceway._engine.toolsets import Toolsets
from onceway._store import bodies, steps
from onceway._store.attempts import Overtaken
from onceway._store.database import Server, StoreError
from onceway._system.home import Home

_EXPIRY_BATCH = 500


class Engine:
    def __init__(self, routes: Sequence[Route], desk: Desk, home: Home) -> None:
        self.router = Router(routes)
        self.desk = desk
        self._lanes = {route.name: Lane(route, home, desk.clock) for route in routes if route.account}
        self._toolsets = Toolsets()
        self._flights: dict[str, list[Flight]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._stranded: set[str] = set()  # attempts whose end could not be written
        self._shared = isinstance(desk.store.place, Server)
        self._sweeping: asyncio.Task[None] | None = None
        self._closing = False

    async def start(self) -> None:
        """On SQLite, the caller holds the claim on the home."""
        if self._shared:
            self._sweeping = self._spawn(replicas.Sweeper(self.desk, self._flying).run())
        else:
            for attempt in await self.desk.store.run(recovery.recover_all, self.desk.clock.now()):
                log_attempt(attempt)
        self._expire()

    async def drain(self, seconds: float) -> None:
        """Send nothing more, and let what was sent finish, for this long at most."""
        self.close()
        flights = [flight for same in self._flights.values() for flight in same]
        for flight in flights:
            flight.last_attempt = True
            if not flight.sent:
                flight.cut_off(Cut.SHUTDOWN)
        deadline = self.desk.clock.call_later(seconds, self.cut_all)
        await asyncio.gather(*(flight.landed.wait() for flight in flights))
        deadline.cancel()

    def close(self) -> None:
        self._closing = True
        if self._sweeping:
            self._sweeping.cancel()

    def cut_all(self, cut: Cut = Cut.SHUTDOWN) -> None:
        """A reply that is cut off on an account is always an unknown outcome."""
        for same in self._flights.values():
            for flight in same:
                flight.cut_off(Cut.SHUTDOWN if flight.job.route.account else cut)

    @asynccontextmanager
    async def seat(self, order: Order) -> AsyncIterator[Seat]:
        """Leaving the block says that the client has gone. Raises Stop for a request that has no route."""
        route, model = await self.router.resolve(order.request.model, order.client)
        job = Job(order, route, model, self._toolsets.compile(order.request.tools))
        flight = await self._joinable(job) or self._launch(job)
        seat = flight.seat()
        try:
            yield seat
        finally:
            flight.leave(seat)

    def delivered(self, answer: Answer, *, streamed: bool) -> None:
        """Queued at once, so that it comes before whatever the client sends next."""
        noting = self.desk.store.note(
            steps.note_delivery, answer.step, self.desk.clock.now(), streamed=streamed
        )
        noting.add_done_callback(_warn_if_failed)

    async def _joinable(self, job: Job) -> Flight | None:
        key = job.order.idempotency_key
        while same := [
            each for each in self._flights.get(job.key, ()) if repeats.may_share(each.idempotency_key, key)
        ]:
            flight = same[-1]
            if not flight.joinable:
                await (flight.landed if flight.admitted.is_set() else flight.admitted).wait()
                continue
            if key and not flight.idempotency_key:
                flight.idempotency_key = key
                self.desk.store.run(steps.claim_key, flight.step, key).add_done_callback(_warn_if_failed)
            return flight
        return None

    def _launch(self, job: Job) -> Flight:
        if self._closing:
            raise stops.closing()
        flight = Flight(job, self.desk.clock, self._deserted)
        self._flights.setdefault(job.key, []).append(flight)
        self._spawn(self._fly(flight))
        return flight

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

    def _flying(self) -> set[str]:
        return {flight.step for same in self._flights.values() for flight in same}

    def _deserted(self, flight: Flight) -> None:
        async def ask_the_others() -> None:
            with suppress(StoreError):
                if await self.desk.store.run(replicas.is_followed, flight.step, self.desk.clock.now()):
                    flight.await_client()
                    return
            if not flight.seats:
                flight.cut_off(Cut.LEFT)

        if self._shared:
            self._spawn(ask_the_others())
        else:
            flight.cut_off(Cut.LEFT)

    async def _fly(self, flight: Flight) -> None:
        try:
            outcome = await self._serve(flight)
        except Exception as error:
            outcome = self._strand(flight, error)
        same = self._flights[flight.job.key]
        same.remove(flight)
        if not same:
            del self._flights[flight.job.key]
        flight.land(outcome)

    async def _serve(self, flight: Flight) -> Answer | Stop:
        desk, job = self.desk, flight.job
        if stranded := set(self._stranded):
            await desk.store.run(recovery.recover_own, stranded, desk.owner, desk.clock.now())
            self._stranded -= stranded
        admitted = await desk.store.note(admission.admit, job, desk.owner, desk.clock.now())
        if isinstance(admitted, Elsewhere):
            admitted = await replicas.follow(flight, admitted, desk)
        if not isinstance(admitted, Begun):
            return admitted
        flight.open(admitted)
        lane = self._lanes.get(job.route.name)
        course: Course = AccountCourse(job, desk, lane) if lane else ApiCourse(job, desk)
        try:
            return await Runner(flight, course, desk).run(admitted.attempt)
        except Overtaken:
            return await desk.store.run(replicas.overtaken, flight.attempt, spent=flight.spent)
        finally:
            course.end()

    def _strand(self, flight: Flight, error: Exception) -> Stop:
        if isinstance(error, StoreError):
            log.error("%s", error)
            stop = stops.store_failure(error, spent=flight.spent, joined=flight.joined)
        else:
            log_fault("running a step", error)
            stop = stops.bridge_fault()
        if flight.attempt:
            self._stranded.add(flight.attempt)
            stop.attempt = flight.attempt
        return stop

    def _expire(self) -> None:
        """In batches, so that requests get their turn at the store in between."""

        def again(batch: asyncio.Future[int]) -> None:
            more = not _warn_if_failed(batch) and batch.result() == _EXPIRY_BATCH
            self.desk.clock.call_later(1 if more else HOUR, self._expire)

        if not self._closing:
            self.desk.store.run(bodies.expire, self.desk.clock.now(), _EXPIRY_BATCH).add_done_callback(again)


def _warn_if_failed(write: asyncio.Future[Any]) -> bool:
    if error := write.exception():
        log.error("%s", error)
    return error is not None
