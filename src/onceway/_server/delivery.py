"""Hand a flight's outcome to one client, whole or as a stream."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from aiohttp import web

from onceway._core.clock import Clock, Timer
from onceway._core.errors import Stop
from onceway._dialects.chat.response import Completion
from onceway._engine.admission import Answer
from onceway._engine.engine import Engine
from onceway._engine.flight import Seat
from onceway._server.wire import stop_response

# Seconds that a stream's headers wait for its first byte, so that quick stops are HTTP errors; and then
# the seconds between keep-alives.
BEAT = 10

Writer = Callable[[str], Completion]  # from an attempt's id


async def whole(request: web.Request, engine: Engine, seat: Seat, writer: Writer) -> web.StreamResponse:
    """The headers wait for the outcome, since SDKs take any 200 as success."""
    await seat.flight.landed.wait()
    outcome = seat.flight.outcome
    assert outcome is not None
    if isinstance(outcome, Stop):
        return stop_response(request, outcome)
    body = writer(outcome.attempt).whole(outcome.reply)
    response = web.Response(body=body, content_type="application/json", headers=_headers(seat))
    with suppress(ConnectionError):
        await response.prepare(request)
        await response.write_eof()
        _note_delivery(request, engine, outcome, streamed=False)
    return response


async def stream(request: web.Request, engine: Engine, seat: Seat, writer: Writer) -> web.StreamResponse:
    flight = seat.flight
    with _heartbeat(seat, engine.desk.clock):
        await seat.wait()
        if isinstance(flight.outcome, Stop):
            return stop_response(request, flight.outcome)
        headers = {"Content-Type": "text/event-stream; charset=utf-8", "Cache-Control": "no-cache"}
        response = web.StreamResponse(headers=headers | _headers(seat))
        events = writer(_attempt(seat))
        with suppress(ConnectionError):
            await response.prepare(request)
            opening = events.opening()
            while (outcome := flight.outcome) is None:
                await response.write(
                    opening + (b"".join(map(events.piece, seat.take())) or events.keep_alive)
                )
                opening = b""
                await seat.wait()
            if isinstance(outcome, Stop):
                await response.write_eof(opening + events.failure(outcome))
            else:
                await response.write_eof(
                    b"".join([opening, *map(events.piece, seat.take()), events.ending(outcome.reply)])
                )
                _note_delivery(request, engine, outcome, streamed=True)
        return response


@contextmanager
def _heartbeat(seat: Seat, clock: Clock) -> Iterator[None]:
    timer: Timer

    def beat() -> None:
        nonlocal timer
        seat.news.set()
        timer = clock.call_later(BEAT, beat)

    timer = clock.call_later(BEAT, beat)
    try:
        yield
    finally:
        timer.cancel()


def _attempt(seat: Seat) -> str:
    outcome = seat.flight.outcome
    return outcome.attempt if isinstance(outcome, Answer) else seat.flight.attempt


def _headers(seat: Seat) -> dict[str, str]:
    outcome = seat.flight.outcome
    replayed = {"x-onceway-replayed": "true"} if isinstance(outcome, Answer) and outcome.replayed else {}
    return {"x-onceway-attempt": _attempt(seat), **replayed}


def _note_delivery(request: web.Request, engine: Engine, answer: Answer, *, streamed: bool) -> None:
    if request.transport and not request.transport.is_closing():
        engine.delivered(answer, streamed=streamed)
