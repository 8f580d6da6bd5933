"""HTTP for adapters: one try, to one origin, with no redirect and no proxy from the environment."""

import ipaddress
import ssl
from functools import lru_cache
from typing import cast
from urllib.parse import SplitResult, urlsplit

import aiohttp

from onceway._core import limits
from onceway._core.events import Refused
from onceway._providers import recording
from onceway._providers.pool import Pool, Request, Unwritten

# The only errors that prove that no byte of a request left. Treat any other as "may have been sent".
NEVER_SENT = (
    aiohttp.ClientConnectorError,
    aiohttp.ConnectionTimeoutError,
    aiohttp.ClientHttpProxyError,
    Unwritten,
)
BROKEN = (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError)
ERROR_BODY_BYTES = 16 * limits.KIB

_CONNECT_SECONDS = 15
_LONGEST_LABEL = 63  # of a host name. For a longer or an empty one, a look-up raises no error of the network


def new_session(
    *, proxy: str | None = None, silence: float | None = None, trust: ssl.SSLContext | bool = True
) -> aiohttp.ClientSession:
    """A session without a total time limit, which is the engine's.

    Pass `allow_redirects=False` with each request, and credentials too: a proxy sees the session's headers.
    """
    pool = Pool(trust)
    return aiohttp.ClientSession(
        connector=pool,
        request_class=Request,
        timeout=aiohttp.ClientTimeout(total=None, connect=_CONNECT_SECONDS, sock_read=silence),
        cookie_jar=aiohttp.DummyCookieJar(),
        proxy=proxy,
        trust_env=False,
        middlewares=(_once, pool.send),
    )


async def _once(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """aiohttp repeats any request but a POST or PATCH after these two errors, so it is given another."""
    recorded = recording.begin(request.method, request.url.path)
    try:
        response = await send(request)
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        if request.method == "POST" or isinstance(error, NEVER_SENT):
            raise
        raise aiohttp.ClientConnectionError(str(error)) from error
    if recorded:
        recorded.status, recorded.source = response.status, response
    return response


def unconnected(error: Exception, detail: str) -> Refused:
    """For one of NEVER_SENT. No wait mends a certificate."""
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return Refused("upstream_failure", detail, cause="certificate")
    return Refused("unreachable", detail)


async def read_some(response: aiohttp.ClientResponse) -> bytes:
    """Whatever has arrived, or b"" at the body's end, proper or not."""
    try:
        return recording.heard(response, await response.content.readany())
    except BROKEN:
        return recording.heard(response, _before_the_drop(response.content))


def _before_the_drop(content: aiohttp.StreamReader) -> bytes:
    """aiohttp reports a drop ahead of the bytes that came before it, and those may hold the finish."""
    drop = content.exception()
    content.set_exception(cast(BaseException, None))
    try:
        return content.read_nowait()
    except BROKEN:
        return b""
    finally:
        content.set_exception(cast(BaseException, drop))


async def read_error(response: aiohttp.ClientResponse) -> bytes:
    """As much of an error's body as arrives, since its status decides even if the body breaks off."""
    body = b""
    while len(body) < ERROR_BODY_BYTES and (piece := await read_some(response)):
        body += piece[: ERROR_BODY_BYTES - len(body)]
    return body


async def read_up_to(response: aiohttp.ClientResponse, limit: int) -> bytes:
    """The start of a body: all of it, or its first `limit` bytes."""
    body = bytearray()
    while len(body) < limit and (chunk := await response.content.read(limit - len(body))):
        body += chunk
    return recording.heard(response, bytes(body))


@lru_cache(maxsize=64)
def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def check_address(url: str, setting: str) -> SplitResult:
    """Raise ValueError unless a connection to `url` can be tried."""
    try:
        parts = urlsplit(url)
        well_formed = parts.scheme in ("http", "https") and parts.port != 0 and url.isprintable()
    except ValueError:
        well_formed = False
    if not well_formed or " " in url or not parts.hostname:
        raise ValueError(f"`{setting}` must be an address that starts with https:// or http://")
    if not all(0 < len(label) <= _LONGEST_LABEL for label in parts.hostname.removesuffix(".").split(".")):
        raise ValueError(f"`{setting}` has a host name with a stray dot, or a part that is too long")
    return parts


def check_base_url(url: str, *, allow_http: bool | None = None) -> None:
    """Raise ValueError unless a credential may go to `url`. None: this kind has no `allow_http`."""
    parts = check_address(url, "base_url")
    if "@" in parts.netloc or set(url) & set("?#"):
        raise ValueError("`base_url` must hold no user name, password, query or fragment")
    if parts.scheme == "http" and not is_loopback(parts.hostname or "") and not allow_http:
        way_on = "" if allow_http is None else ", or set `allow_http = true`"
        raise ValueError(f"`base_url` may use plain http only on loopback; use https{way_on}")
