"""Bodies in and JSON out, for every route."""

import asyncio
from typing import TypeVar

import msgspec
from aiohttp import hdrs, web
from aiohttp.http import HttpProcessingError

from onceway._core import jsonio, limits
from onceway._core.errors import Stop
from onceway._core.wording import neutral
from onceway._server.turns import TURN
from onceway._wire import known
from onceway._wire.fields import document, invalid

T = TypeVar("T")

_SILENCE = 60  # seconds for which a large body may stop coming, while others wait for their turn


async def read_body(request: web.Request) -> bytes:
    """Unpacked, if it is compressed. A large one waits for its turn, which lasts until it is answered."""
    most = min(request.client_max_size, limits.REQUEST_BYTES)
    if (request.content_length or 0) > most:
        raise _too_large()
    size = None if hdrs.CONTENT_ENCODING in request.headers else request.content_length
    pieces: list[bytes] = []
    try:
        if size is not None and size <= limits.LARGE_BYTES:
            return await request.read()
        read = 0 if size else await _read_on(request, pieces, min(most, limits.LARGE_BYTES))
        if size or limits.LARGE_BYTES < read <= most:
            await request[TURN].wait(size or most)
            read += await _read_on(request, pieces, most - read)
            request[TURN].keep_only(read)
        if read > most:
            raise _too_large()
        return b"".join(pieces)
    except (HttpProcessingError, web.RequestPayloadError):
        raise invalid((), "has a body that cannot be read as its headers describe it") from None
    except TimeoutError:
        raise invalid((), "has a body that stopped coming before its end") from None
    finally:
        pieces.clear()  # or a traceback would hold them


async def _read_on(request: web.Request, pieces: list[bytes], enough: int) -> int:
    """To the body's end, or until more than `enough` bytes have been read. Returns how many."""
    read = 0
    while read <= enough:
        async with asyncio.timeout(_SILENCE):
            piece = await request.content.readany()
        if not piece:
            break
        pieces.append(piece)
        read += len(piece)
        await asyncio.sleep(0)  # unpacking needs no socket, and would let nobody else in
    return read


def _too_large() -> Stop:
    return Stop(
        "request_too_large",
        f"The body is over the bridge's limit of {limits.REQUEST_BYTES // limits.MIB} MiB. Nothing was sent.",
        "Make it smaller.",
        status=413,
    )


async def read_arguments(request: web.Request, kind: type[T]) -> T:
    """From the query of a GET, or the body of a POST."""
    posted = request.method == "POST"
    given = document(await read_body(request) or b"{}") if posted else dict(request.query)
    try:
        return msgspec.convert(given, kind, strict=posted)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise invalid((), f"has a wrong argument ({neutral(str(error))})") from None


def json_response(value: object) -> web.Response:
    return web.Response(body=jsonio.dumps(value), content_type="application/json")


def stop_response(request: web.Request, stop: Stop) -> web.Response:
    """In the wire of the route."""
    headers = {
        "x-should-retry": None if stop.retryable else "false",
        "x-onceway-attempt": stop.attempt,
        "Retry-After": stop.retry_after,
        "WWW-Authenticate": "Bearer" if stop.status == 401 else None,
    }
    return web.Response(
        status=stop.status,
        body=known.of_route(request.path, request.headers).error(stop, request.headers),
        content_type="application/json",
        headers={name: value for name, value in headers.items() if value},
    )
