"""Bodies in and JSON out, for every route."""

from typing import TypeVar

import msgspec
from aiohttp import web
from aiohttp.http import HttpProcessingError

from onceway._core import jsonio, limits
from onceway._core.errors import Stop
from onceway._core.wording import neutral
from onceway._wire import known
from onceway._wire.fields import document, invalid

T = TypeVar("T")


async def read_body(request: web.Request) -> bytes:
    try:
        if (request.content_length or 0) <= limits.REQUEST_BYTES:
            body = await request.read()
            if len(body) <= limits.REQUEST_BYTES:
                return body
    except web.HTTPRequestEntityTooLarge:
        pass
    except (HttpProcessingError, web.RequestPayloadError):
        raise invalid((), "has a body that cannot be read as its headers describe it") from None
    raise Stop(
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
