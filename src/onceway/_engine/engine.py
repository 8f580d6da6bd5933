"""The engine's door: requests come in, and get a seat on the flight that serves them."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

from onceway._core import repeats
from onceway._core.clock import HOUR
from onceway._core.errors import Stop
from onceway._engine import admission, recovery, replicas, stops
from onceway._engine.admission import Answer, Begun, Elsewhere
from onceway._engine.backend import Backend, Services
from onceway._engine.logs import log, log_attempt, log_fault
from onceway._engine.routed import EnabledProvider, Incoming, RoutedRequest
from onceway._engine.router import Router
from onceway._engine.runner import Runner
from onceway._engine.running import Cut, RunningStep, Subscriber
from onceway._engine.toolsets import Toolsets
from onceway._store import bodies, steps
from onceway._store.attempts import Overtaken
from onceway._store.database import Server, StoreError

Backends = Mapping[str, Callable[[RoutedRequest, Services], Backend]]  # by provider

_EXPIRY_BATCH = 500


class Engine:
    def __init__(self, routes: Sequence[EnabledProvider], services: Services, backends: Backends) -> None:
        self.router = Router(routes)
        self.services = services
        self._backends = backends
        self._toolsets = Toolsets()
        self._running: dict[str, list[RunningStep]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._stranded: set[str] = set()  # attempts whose end could not be written
        self._shared = isinstance(services.store.place, Server)
        self._sweeping: asyncio.Task[None] | None = None
        self._closing = False

    async def start(self) -> None:
        """On SQLite, the caller holds the claim on the home."""
        if self._shared:
            self._sweeping = self._spawn(replicas.Sweeper(self.services, self._flying).run())
        else:
            for attempt in await self.services.store.run(recovery.recover_all, self.services.clock.now()):
                log_attempt(attempt)
        self._expire()

    async def drain(self, seconds: float) -> None:
        """Send nothing more, and let what was sent finish, for this long at most."""
        self.close()
        steps_running = [running for same in self._running.values() for running in same]
        for running in steps_running:
            running.last_attempt = True
            if not running.sent:
                running.cut_off(Cut.SHUTDOWN)
        deadline = self.services.clock.call_later(seconds, self.cut_all)
        await asyncio.gather(*(running.ended.wait() for running in steps_running))
        deadline.cancel()

    def close(self) -> None:
        self._closing = True
        if self._sweeping:
            self._sweeping.cancel()

    def cut_all(self, cut: Cut = Cut.SHUTDOWN) -> None:
        """A reply that is cut off on an account is always an unknown outcome."""
        for same in self._running.values():
            for running in same:
                running.cut_off(Cut.SHUTDOWN if running.routed.route.account else cut)

    @asynccontextmanager
    async def subscribe(self, incoming: Incoming) -> AsyncIterator[Subscriber]:
        """Leaving the block says that the client has gone. Raises Stop for a request that has no route."""
        route, model = await self.router.resolve(incoming.request.model, incoming.client)
        routed = RoutedRequest(incoming, route, model, self._toolsets.compile(incoming.request.tools))
        running = await self._joinable(routed) or self._launch(routed)
        subscriber = running.subscribe()
        try:
            yield subscriber
        finally:
            running.leave(subscriber)

    def delivered(self, answer: Answer, *, streamed: bool) -> None:
        """Queued at once, so that it comes before whatever the client sends next."""
        noting = self.services.store.note(
            steps.note_delivery, answer.step, self.services.clock.now(), streamed=streamed
        )
        noting.add_done_callback(_warn_if_failed)

    async def _joinable(self, routed: RoutedRequest) -> RunningStep | None:
        key = routed.incoming.idempotency_key
        while same := [
            each for each in self._running.get(routed.key, ()) if repeats.may_share(each.idempotency_key, key)
        ]:
            running = same[-1]
            if not running.joinable:
                await (running.ended if running.admitted.is_set() else running.admitted).wait()
                continue
            if key and not running.idempotency_key:
                running.idempotency_key = key
                self.services.store.run(steps.claim_key, running.step, key).add_done_callback(_warn_if_failed)
            return running
        return None

    def _launch(self, routed: RoutedRequest) -> RunningStep:
        if self._closing:
            raise stops.closing()
        running = RunningStep(routed, self.services.clock, self._deserted)
        self._running.setdefault(routed.key, []).append(running)
        self._spawn(self._fly(running))
        return running

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

    def _flying(self) -> set[str]:
        return {running.step for same in self._running.values() for running in same}

    def _deserted(self, running: RunningStep) -> None:
        async def ask_the_others() -> None:
            with suppress(StoreError):
                if await self.services.store.run(
                    replicas.is_followed, running.step, self.services.clock.now()
                ):
                    running.await_client()
                    return
            if not running.subscribers:
                running.cut_off(Cut.LEFT)

        if self._shared:
            self._spawn(ask_the_others())
        else:
            running.cut_off(Cut.LEFT)

    async def _fly(self, running: RunningStep) -> None:
        try:
            outcome = await self._serve(running)
        except Exception as error:
            outcome = self._strand(running, error)
        same = self._running[running.routed.key]
        same.remove(running)
        if not same:
            del self._running[running.routed.key]
        running.end(outcome)

    async def _serve(self, running: RunningStep) -> Answer | Stop:
        services, routed = self.services, running.routed
        if stranded := set(self._stranded):
            await services.store.run(recovery.recover_own, stranded, services.owner, services.clock.now())
            self._stranded -= stranded
        admitted = await services.store.note(admission.admit, routed, services.owner, services.clock.now())
        if isinstance(admitted, Elsewhere):
            admitted = await replicas.follow(running, admitted, services)
        if not isinstance(admitted, Begun):
            return admitted
        running.open(admitted)
        backend = self._backends[routed.route.name](routed, services)
        try:
            return await Runner(running, backend, services).run(admitted.attempt)
        except Overtaken:
            return await services.store.run(replicas.overtaken, running.attempt, spent=running.spent)
        finally:
            backend.end()

    def _strand(self, running: RunningStep, error: Exception) -> Stop:
        if isinstance(error, StoreError):
            log.error("%s", error)
            stop = stops.store_failure(error, spent=running.spent, joined=running.joined)
        else:
            log_fault("running a step", error)
            stop = stops.bridge_fault()
        if running.attempt:
            self._stranded.add(running.attempt)
            stop.attempt = running.attempt
        return stop

    def _expire(self) -> None:
        """In batches, so that requests get their turn at the store in between."""

        def again(batch: asyncio.Future[int]) -> None:
            more = not _warn_if_failed(batch) and batch.result() == _EXPIRY_BATCH
            self.services.clock.call_later(1 if more else HOUR, self._expire)

        if not self._closing:
            self.services.store.run(
                bodies.expire, self.services.clock.now(), _EXPIRY_BATCH
            ).add_done_callback(again)


def _warn_if_failed(write: asyncio.Future[Any]) -> bool:
    if error := write.exception():
        log.error("%s", error)
    return error is not None
