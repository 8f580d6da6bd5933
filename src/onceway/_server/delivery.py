"""Hand a flight's outcome to one client, whole or as a stream."""

from contextlib import closing, suppress
from itertools import groupby
from operator import attrgetter

from aiohttp import web

from onceway._core.clock import Clock
from onceway._core.errors import Stop
from onceway._core.replies import Piece
from onceway._dialects.protocol import Reading, Writer
from onceway._engine.admission import Answer
from onceway._engine.engine import Engine
from onceway._engine.flight import Seat
from onceway._server.wire import stop_response

# Seconds that a stream's headers wait for its first byte, so that quick stops are HTTP errors; and then
# the seconds between keep-alives.
BEAT = 10


async def whole(request: web.Request, engine: Engine, seat: Seat, reading: Reading) -> web.StreamResponse:
    """The headers wait for the outcome, since SDKs take any 200 as success."""
    await seat.flight.landed.wait()
    outcome = seat.flight.outcome
    assert outcome is not None
    if isinstance(outcome, Stop):
        return stop_response(request, outcome)
    body = reading.writer(outcome.attempt, engine.desk.clock.now()).whole(outcome.reply)
    response = web.Response(body=body, content_type="application/json", headers=_headers(seat))
    with suppress(ConnectionError):
        await response.prepare(request)
        await response.write_eof()
        _note_delivery(request, engine, outcome, streamed=False)
    return response


async def stream(request: web.Request, engine: Engine, seat: Seat, reading: Reading) -> web.StreamResponse:
    flight = seat.flight
    with closing(_Heartbeat(seat, engine.desk.clock)):
        await seat.wait()
        if isinstance(flight.outcome, Stop) and flight.outcome.code not in reading.in_stream:
            return stop_response(request, flight.outcome)
        headers = {"Content-Type": "text/event-stream; charset=utf-8", "Cache-Control": "no-cache"}
        response = web.StreamResponse(headers=headers | _headers(seat))
        events = reading.writer(_attempt(seat), engine.desk.clock.now())
        with suppress(ConnectionError):
            await response.prepare(request)
            opening = events.opening()
            while (outcome := flight.outcome) is None:
                await response.write(opening + (_news(seat, events) or events.keep_alive()))
                opening = b""
                await seat.wait()
            if isinstance(outcome, Stop):
                await response.write_eof(opening + _news(seat, events) + events.failure(outcome))
            else:
                await response.write_eof(opening + _news(seat, events) + events.ending(outcome.reply))
                _note_delivery(request, engine, outcome, streamed=True)
        return response


def _news(seat: Seat, events: Writer) -> bytes:
    """Pieces of one kind that are waiting together go out as one event."""
    pieces = seat.take()
    if len(pieces) == 1:
        return events.piece(pieces[0])
    runs = groupby(pieces, attrgetter("reasoning"))
    return b"".join([events.piece(Piece("".join([each.text for each in run]), kind)) for kind, run in runs])


class _Heartbeat:
    """Wakes a seat at every beat. A closure that called itself would hold the request in a cycle."""

    def __init__(self, seat: Seat, clock: Clock) -> None:
        self._seat, self._clock = seat, clock
        self._timer = clock.call_later(BEAT, self._beat)

    def close(self) -> None:
        self._timer.cancel()

    def _beat(self) -> None:
        self._seat.news.set()
        self._timer = self._clock.call_later(BEAT, self._beat)


def _attempt(seat: Seat) -> str:
    outcome = seat.flight.outcome
    return (outcome and outcome.attempt) or seat.flight.attempt


def _headers(seat: Seat) -> dict[str, str]:
    outcome = seat.flight.outcome
    replayed = {"x-onceway-replayed": "true"} if isinstance(outcome, Answer) and outcome.replayed else {}
    return {"x-onceway-attempt": _attempt(seat), **replayed}


def _note_delivery(request: web.Request, engine: Engine, answer: Answer, *, streamed: bool) -> None:
    if request.transport and not request.transport.is_closing():
        engine.delivered(answer, streamed=streamed)
