"""One span for each request, and under the one that ran the step, one for each attempt.

An attempt's span is made from the journal and the ledger once its step has ended, so it says what they say.
"""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from weakref import WeakKeyDictionary

from opentelemetry.context import Context
from opentelemetry.trace import Span, SpanContext, SpanKind, StatusCode, set_span_in_context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from onceway._app.tracing import attributes
from onceway._app.tracing.export import Export
from onceway._core.clock import Clock
from onceway._core.errors import Stop
from onceway._engine.admission import Answer
from onceway._engine.logs import log_fault
from onceway._engine.routed import Incoming
from onceway._engine.running import RunningStep, Subscriber
from onceway._ledger.bookings import Booking, bookings
from onceway._server.api import Subscription
from onceway._store import attempts
from onceway._store.attempts import Attempt
from onceway._store.database import StoreError, Tx
from onceway._store.writer import Writer

_PROPAGATOR = TraceContextTextMapPropagator()


class Tracer:
    def __init__(self, export: Export, store: Writer, clock: Clock, owner: str) -> None:
        self._export, self._store, self._clock, self._owner = export, store, clock, owner
        self._first_spans = WeakKeyDictionary[RunningStep, SpanContext]()
        self._open: set[asyncio.Future[None]] = set()

    @asynccontextmanager
    async def __call__(
        self, subscription: Subscription, incoming: Incoming, headers: Mapping[str, str]
    ) -> AsyncIterator[Subscriber]:
        asked, parent = attributes.of_request(incoming), _PROPAGATOR.extract(headers, Context())
        span = self._export.tracer.start_span(
            attributes.span_name(asked), parent, SpanKind.SERVER, asked, start_time=self._at()
        )
        self._keep(serving := asyncio.get_running_loop().create_future())
        running = None
        try:
            async with subscription as subscriber:
                running, own = subscriber.running, span.get_span_context()
                if (first := self._first_spans.setdefault(running, own)) is not own:
                    span.add_link(first)
                yield subscriber
        except Exception as error:
            _fail(span, error.code if isinstance(error, Stop) else type(error).__name__)
            raise
        finally:
            if running and span.is_recording():
                span.set_attribute("onceway.client_left", running.outcome is None)
                self._keep(asyncio.create_task(self._finish(span, running, incoming)))
            else:
                span.end(self._at())
            serving.set_result(None)

    async def close(self) -> None:
        while self._open:
            await asyncio.wait(self._open)
        await self._export.close()

    def _keep(self, work: asyncio.Future[None]) -> None:
        self._open.add(work)
        work.add_done_callback(self._open.discard)

    async def _finish(self, span: Span, running: RunningStep, incoming: Incoming) -> None:
        """A step outlives its client, and so does the span of the request that began it."""
        routed = running.routed
        if began := routed.incoming is incoming:
            await running.ended.wait()
        end, outcome = self._at(), running.outcome
        try:
            answer = outcome if isinstance(outcome, Answer) else None
            target = routed.targets.get(running.target, routed.first)
            said = attributes.of_step(routed, target, running.step, answer)
            span.set_attributes({**said, "onceway.joined": running.joined or not began})
            span.update_name(attributes.span_name(attributes.of_request(incoming) | said))
            if isinstance(outcome, Stop):
                _fail(span, outcome.code)
            if began and running.attempts:
                with suppress(StoreError):  # which the engine logs
                    for attempt, booking in await self._store.about().note(_read, [*running.attempts]):
                        if attempt.owner == self._owner:  # and not another replica
                            self._add_attempt(span, running, attempt, booking)
        except Exception as error:
            log_fault("tracing a step", error)
        span.end(end)

    def _add_attempt(
        self, step: Span, running: RunningStep, attempt: Attempt, booking: Booking | None
    ) -> None:
        said = attributes.of_attempt(running.routed, attempt, booking, running.attempts[attempt.id])
        if isinstance(answer := running.outcome, Answer) and answer.attempt == attempt.id:
            said["gen_ai.response.finish_reasons"] = [answer.reply.finish]
        start = self._at(attempt.sent_at or attempt.created_at)
        span = self._export.tracer.start_span(
            attributes.span_name(said), set_span_in_context(step), SpanKind.CLIENT, said, start_time=start
        )
        if attempt.code:
            span.set_status(StatusCode.ERROR)
        span.end(self._at(attempt.ended_at))

    def _at(self, seconds: float | None = None) -> int:
        return round((seconds or self._clock.now()) * 1e9)


def _read(tx: Tx, ids: Sequence[str]) -> list[tuple[Attempt, Booking | None]]:
    booked = bookings(tx, ids)
    return [(attempt, booked.get(each)) for each in ids if (attempt := attempts.find(tx, each))]


def _fail(span: Span, code: str) -> None:
    """A stop's message may quote the provider, so only its code is given."""
    span.set_attribute(attributes.ERROR, code)
    span.set_status(StatusCode.ERROR)
