"""Hand a step's outcome to one client, whole or as a stream."""

from contextlib import closing, suppress
from string import punctuation
from urllib.parse import quote

from aiohttp import web

from onceway._core import agents
from onceway._core.clock import Clock
from onceway._core.errors import Stop
from onceway._engine.admission import Answer
from onceway._engine.engine import Engine
from onceway._engine.running import Subscriber
from onceway._server.bodies import stop_response
from onceway._wire.answering import Answering
from onceway._wire.protocol import Reading

# Seconds that a stream's headers wait for its first byte, so that quick stops are HTTP errors; and then
# the seconds between keep-alives.
BEAT = 10

_IN_A_HEADER = punctuation.replace("%", "")


async def whole(
    request: web.Request, engine: Engine, subscriber: Subscriber, reading: Reading
) -> web.StreamResponse:
    """The headers wait for the outcome, since SDKs take any 200 as success."""
    await subscriber.running.ended.wait()
    outcome = subscriber.running.outcome
    assert outcome is not None
    if isinstance(outcome, Stop):
        return _stopped(request, subscriber, outcome)
    body = Answering(reading, outcome.attempt, engine.services.clock.now()).whole(outcome.reply)
    response = web.Response(body=body, content_type="application/json", headers=_headers(subscriber))
    with suppress(ConnectionError):
        await response.prepare(request)
        await response.write_eof()
        _note_delivery(request, engine, subscriber, streamed=False)
    return response


async def stream(
    request: web.Request, engine: Engine, subscriber: Subscriber, reading: Reading
) -> web.StreamResponse:
    running = subscriber.running
    with closing(_Heartbeat(subscriber, engine.services.clock)):
        await subscriber.wait()
        if isinstance(running.outcome, Stop) and running.outcome.code not in reading.in_stream:
            return _stopped(request, subscriber, running.outcome)
        framing = reading.framing()
        headers = {"Content-Type": framing.media_type, "Cache-Control": "no-cache"}
        response = web.StreamResponse(headers=headers | _headers(subscriber))
        events = Answering(reading, _attempt(subscriber), engine.services.clock.now())
        with suppress(ConnectionError):
            await response.prepare(request)
            while (outcome := running.outcome) is None:
                await response.write(framing.more(events.news(subscriber.take()) or events.keep_alive()))
                await subscriber.wait()
            if isinstance(outcome, Stop) and outcome.retryable and agents.caller(request.headers).needs_a_cut:
                _cut(request)
            elif isinstance(outcome, Stop):
                await response.write_eof(framing.last(events.failure(subscriber.take(), outcome)))
            else:
                await response.write_eof(framing.last(events.ending(subscriber.take(), outcome.reply)))
                _note_delivery(request, engine, subscriber, streamed=True)
        return response


def _cut(request: web.Request) -> None:
    if request.transport:
        request.transport.close()


def _stopped(request: web.Request, subscriber: Subscriber, stop: Stop) -> web.Response:
    response = stop_response(request, stop)
    response.headers.update(_target(subscriber))
    return response


class _Heartbeat:
    """Wakes a subscriber at every beat. A closure that called itself would keep the request alive."""

    def __init__(self, subscriber: Subscriber, clock: Clock) -> None:
        self._subscriber, self._clock = subscriber, clock
        self._timer = clock.call_later(BEAT, self._beat)

    def close(self) -> None:
        self._timer.cancel()

    def _beat(self) -> None:
        self._subscriber.news.set()
        self._timer = self._clock.call_later(BEAT, self._beat)


def _attempt(subscriber: Subscriber) -> str:
    outcome = subscriber.running.outcome
    return (outcome and outcome.attempt) or subscriber.running.attempt


def _headers(subscriber: Subscriber) -> dict[str, str]:
    outcome = subscriber.running.outcome
    replayed = {"x-onceway-replayed": "true"} if isinstance(outcome, Answer) and outcome.replayed else {}
    return {"x-onceway-attempt": _attempt(subscriber), **_target(subscriber), **replayed}


def _target(subscriber: Subscriber) -> dict[str, str]:
    running = subscriber.running
    return {"x-onceway-target": quote(running.target or running.routed.first.name, safe=_IN_A_HEADER)}


def _note_delivery(request: web.Request, engine: Engine, subscriber: Subscriber, *, streamed: bool) -> None:
    if request.transport and not request.transport.is_closing():
        engine.delivered(subscriber.running, streamed=streamed)
