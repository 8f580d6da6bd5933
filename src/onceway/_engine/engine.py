"""The engine's door: a request comes in, and its client subscribes to the step that serves it."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from contextlib import asynccontextmanager, suppress
from typing import Any

from onceway._core.errors import Stop
from onceway._engine import recovery, replicas, stops
from onceway._engine.admission import Admission, Answer, Begun, Elsewhere, Unforeseen
from onceway._engine.backend import Services
from onceway._engine.logs import log, log_attempt, log_fault
from onceway._engine.registry import Registry
from onceway._engine.routed import Incoming, RoutedRequest
from onceway._engine.router import Router
from onceway._engine.runner import Runner
from onceway._engine.running import Cut, RunningStep, Subscriber
from onceway._engine.toolsets import Toolsets
from onceway._engine.upkeep import Upkeep
from onceway._store import replays, steps
from onceway._store.attempts import Overtaken
from onceway._store.database import Server, StoreError, Tx


class Engine:
    def __init__(self, router: Router, services: Services) -> None:
        self.router, self.services = router, services
        self.running = Registry(services)
        self._toolsets = Toolsets()
        self._busy_until: dict[str, float] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._stranded: set[str] = set()  # attempts whose end could not be written
        self._refusals: set[Callable[[Tx], object]] = set()  # of some of those. One may pause an account
        self._shared = isinstance(services.store.place, Server)
        self._upkeep = Upkeep(services, self._busy_until.clear)
        self._chores: list[asyncio.Task[None]] = []
        self._closing = False

    async def start(self) -> None:
        """On SQLite, the caller holds the claim on the home."""
        services = self.services
        await self._upkeep.start()
        self._chores.append(self._spawn(self._upkeep.run()))
        if self._shared:
            self._chores.append(self._spawn(replicas.Sweeper(services, self.running).run()))
        else:
            for attempt in await services.store.run(
                recovery.recover_all, services.on_end, services.clock.now()
            ):
                log_attempt(attempt)

    async def drain(self, seconds: float) -> None:
        """Send nothing more, and let what was sent finish, for this long at most."""
        self.close()
        under_way = list(self.running)
        for running in under_way:
            running.last_attempt = True
            if not running.sent:
                running.cut_off(Cut.SHUTDOWN)
        deadline = self.services.clock.call_later(seconds, self.cut_all)
        await asyncio.gather(*(running.ended.wait() for running in under_way))
        deadline.cancel()
        with suppress(StoreError):
            await self._record_refusals()

    def close(self) -> None:
        self._closing = True
        self._upkeep.stop()
        for chore in self._chores:
            chore.cancel()

    def cut_all(self, cut: Cut = Cut.SHUTDOWN) -> None:
        """A generation that cannot be closed always ends as an unknown outcome."""
        for running in self.running:
            running.cut_off(cut if running.closable else Cut.SHUTDOWN)

    async def cancel(self, step: str) -> None:
        """If this bridge runs the step, close it and wait for that to be recorded."""
        for running in self.running:
            if running.step == step and not running.joined:
                running.cut_off(Cut.CANCELLED)
                await running.ended.wait()

    @asynccontextmanager
    async def subscribe(self, incoming: Incoming) -> AsyncIterator[Subscriber]:
        """Leaving the block says that the client has gone. Raises Stop for a request that has no target."""
        destination = await self.router.resolve(incoming.request.model, incoming.client)
        breaks, body = self.services.breaks, incoming.body
        # The digests keep nothing of a large body, so its own can be made in a thread.
        digest = destination.targets[0].provider.histories.of
        history = await breaks.stage(body, digest, incoming.request.messages, len(body))
        await breaks.before_stage(body)
        routed = RoutedRequest(incoming, destination, history, self._toolsets)
        running = await self.running.join_or(routed, self._start)
        if running.step:
            self._note_joining(running, incoming.idempotency_key)
        subscriber = running.subscribe(streams=incoming.request.stream)
        try:
            yield subscriber
        finally:
            running.leave(subscriber)
            self.running.let_go(running)
            if self._shared and running.step and not (running.subscribers or running.delivered):
                self._note_on(running, steps.update, left_at=self.services.clock.now())

    def delivered(self, running: RunningStep, *, streamed: bool) -> None:
        """Queued at once, so that it comes before whatever the client sends next."""
        running.delivered = True
        store, now = self.services.store.about(running.routed.key, running.step), self.services.clock.now()
        store.in_passing(steps.note_delivery, running.step, now, streamed=streamed).add_done_callback(
            _warn_if_failed
        )
        if isinstance(answer := running.outcome, Answer) and answer.replayed:
            self.note((answer.step,), replays.add, answer.attempt, self.services.clock.now())

    def _note_joining(self, running: RunningStep, key: str | None) -> None:
        if key and not running.idempotency_key:
            running.idempotency_key = key
            self._note_on(running, steps.claim_key, key)
        if self._shared and not running.subscribers:
            self._note_on(running, steps.update, left_at=None)

    def _note_on(self, running: RunningStep, operation: Any, *arguments: object, **columns: object) -> None:
        self.note((running.routed.key, running.step), operation, running.step, *arguments, **columns)

    def note(self, keys: Iterable[str], operation: Any, *arguments: object, **columns: object) -> None:
        self.services.store.about(*keys).note(operation, *arguments, **columns).add_done_callback(
            _warn_if_failed
        )

    def _start(self, routed: RoutedRequest) -> RunningStep:
        if self._closing:
            raise stops.closing()
        self._upkeep.look()
        admission = Admission(routed, self.services, self._busy_until, self.running.attended(routed.key))
        self.running.add(running := RunningStep(routed, self.services.clock, self._deserted))
        self._spawn(self._run(running, admission))
        return running

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

    def _deserted(self, running: RunningStep) -> None:
        async def ask_the_others() -> None:
            with suppress(StoreError):
                if await self.services.store.about().note(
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

    async def _run(self, running: RunningStep, admission: Admission) -> None:
        try:
            outcome = await self._serve(running, admission)
        except Exception as error:
            outcome = self._strand(running, error)
        running.end(outcome)
        self.running.let_go(running)

    async def _serve(self, running: RunningStep, admission: Admission) -> Answer | Stop:
        services, store = self.services, self.services.store
        if stranded := set(self._stranded):
            await self._record_refusals()
            await store.run(recovery.recover_own, stranded, services, services.clock.now())
            self._stranded -= stranded
        if presumed := admission.presume(services.clock.now()):
            with suppress(Unforeseen):
                return await self._make_attempts(running, admission, presumed)
        admitted = await store.about(*admission.keys).note(admission.admit, services.clock.now())
        if isinstance(admitted, Elsewhere):
            admitted = await replicas.follow(running, admitted, admission)
        if not isinstance(admitted, Begun):
            return admitted
        running.idempotency_key, running.joined = admitted.idempotency_key, False
        return await self._make_attempts(running, admission, admitted)

    async def _make_attempts(self, running: RunningStep, admission: Admission, begun: Begun) -> Answer | Stop:
        try:
            return await Runner(running, begun, self.services, self._busy_until).run()
        except Overtaken:
            store = self.services.store
            return await store.run(replicas.overtaken, admission, running.attempt, spent=running.spent)
        except StoreError:
            # A commit that failed may have lost only its acknowledgement.
            self._stranded.add(begun.attempt.id)
            raise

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
        if running.refusal and isinstance(error, StoreError):
            self._refusals.add(running.refusal)
        return stop

    async def _record_refusals(self) -> None:
        if refusals := set(self._refusals):
            await self.services.store.run(recovery.record_refusals, refusals)
            self._refusals -= refusals


def _warn_if_failed(write: asyncio.Future[Any]) -> None:
    if error := write.exception():
        log.error("%s", error)
