"""The HTTP server: every request passes the guard, and every failure leaves as an error in JSON."""

import errno
import logging
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import AbstractAsyncContextManager, asynccontextmanager

from aiohttp import web
from aiohttp.typedefs import Handler
from msgspec import Struct

from onceway._core import agents, limits
from onceway._core.errors import Problem, Stop
from onceway._engine import stops
from onceway._engine.logs import log_fault
from onceway._operator.turned_away import TurnedAway
from onceway._server.bodies import stop_response
from onceway._server.guard import Guard
from onceway._server.turns import TURN, Turn, Turns
from onceway._store.database import StoreError
from onceway._store.writer import Writer

_LAST_WRITES_SECONDS = 5
_FOR_A_PERSON = ("/admin/", "/dashboard/")
_NOT_FOR_CLIENTS = (*_FOR_A_PERSON, "/browser/", "/session/")
_NO_ROUTE = {404: "not_found", 405: "method_not_allowed"}


class Listener(Struct, frozen=True):
    port: int
    site: web.BaseSite


@asynccontextmanager
async def listen(
    routes: Iterable[web.RouteDef],
    serving: Callable[[], AbstractAsyncContextManager[Guard]],
    store: Writer,
    host: str,
    port: int,
    mask: Callable[[str], str],
    turned_away: TurnedAway,
) -> AsyncIterator[Listener]:
    """`serving` is entered for each request, and gives the guard that is then in force.

    `mask` takes credentials out of what a person is shown. A client gets a model's words as they are.
    """

    turns = Turns()

    @web.middleware
    async def front(request: web.Request, handler: Handler) -> web.StreamResponse:
        request[TURN] = turn = Turn(turns)
        try:
            async with serving() as guard:
                await guard.check(request, store)
                response = await handler(request)
        except Exception as error:
            response = stop_response(request, stop := _as_stop(error))
            if request.method == "POST" and not (stop.attempt or request.path.startswith(_NOT_FOR_CLIENTS)):
                turned_away.note(stop, agents.recognised(request.headers))
        finally:
            turn.keep_only(0)
        if request.path.startswith(_FOR_A_PERSON) and isinstance(response, web.Response) and response.text:
            response.body = mask(response.text).encode()
        return response

    app = web.Application(middlewares=[front], client_max_size=limits.REQUEST_BYTES + 1)
    app.add_routes(routes)
    # aiohttp's own log quotes malformed requests, and with them tokens and prompts.
    silent = logging.Logger("aiohttp", logging.CRITICAL + 1)
    runner = web.AppRunner(
        app, handler_cancellation=True, access_log=None, logger=silent, shutdown_timeout=_LAST_WRITES_SECONDS
    )
    await runner.setup()
    try:
        site = web.TCPSite(runner, host, port, backlog=limits.IN_FLIGHT)
        try:
            await site.start()
        except (OSError, UnicodeError) as error:
            raise _cannot_listen(host, port, error) from None
        yield Listener(runner.addresses[0][1], site)
    finally:
        await runner.cleanup()


def _as_stop(error: Exception) -> Stop:
    match error:
        case Stop():
            return error
        case StoreError():
            return stops.store_failure(error, spent=False)
        case Problem():  # an operator's action does not apply
            return Stop("conflict", str(error), status=409)
        case web.HTTPException(status=status) if status in _NO_ROUTE:
            remedy = "A base URL has /v1 for Chat Completions and Responses, but not for Messages or Gemini."
            return Stop(_NO_ROUTE[status], "The bridge has no such route.", remedy, status=status)
    log_fault("answering a request", error)
    return stops.bridge_fault()


def _cannot_listen(host: str, port: int, error: Exception) -> Problem:
    if getattr(error, "errno", None) == errno.EADDRINUSE:
        return Problem(f"Port {port} is already in use. Stop what holds it, or run `onceway serve --port N`.")
    return Problem(f"The bridge cannot listen on {host}, port {port}: {error}.")
