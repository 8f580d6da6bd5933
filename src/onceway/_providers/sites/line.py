"""The HTTP calls to a site. Each is tried once."""

import asyncio
import io
from collections.abc import AsyncGenerator, Mapping
from dataclasses import dataclass, field

import aiohttp

from onceway._core import limits
from onceway._core.clock import Timer
from onceway._core.events import Event, Lost
from onceway._providers import http, tls
from onceway._providers.protocol import Context, Gate
from onceway._providers.sites import refusals
from onceway._providers.sites.reader import Reader
from onceway._providers.sites.refusals import Recognise, Refusal

# How long to wait for the rest once the outcome is known: an error's body, or a late retraction.
TRAILER_SECONDS = 2

_SIDE_CALL_SECONDS = 30


@dataclass(frozen=True)
class Call:
    url: str
    headers: Mapping[str, str] = field(repr=False)  # one with an empty value is left out
    body: bytes | None = field(default=None, repr=False)  # None makes it a GET
    query: Mapping[str, str] | None = None


@dataclass(frozen=True, repr=False)
class Response:
    body: bytes
    cookies: dict[str, str]  # those that it set; an empty one is withdrawn
    refusal: Refusal | None

    def accepted(self) -> bytes:
        if self.refusal:
            raise self.refusal
        return self.body


class Line:
    def __init__(self, context: Context, origin: str, recognise: Recognise) -> None:
        self._clock, self._env, self._origin = context.clock, context.env, origin
        self._recognise = recognise
        self._session: aiohttp.ClientSession | None = None

    def start(self) -> aiohttp.ClientSession:
        self._session = self._session or http.new_session(trust=tls.trust(self._env, self._origin))
        return self._session

    async def close(self) -> None:
        if self._session is not None:
            session, self._session = self._session, None
            await session.close()

    async def side_call(self, call: Call, limit: int = limits.MIB) -> Response:
        """A call that generates nothing, so that every failure of it is a Refusal."""
        try:
            async with asyncio.timeout(_SIDE_CALL_SECONDS), await self._open(call) as response:
                body = await http.read_up_to(response, limit)
            refusal = refusals.of_response(response.status, response.headers, body, self._recognise)
        except Lost as lost:
            raise Refusal("upstream_failure", str(lost), lost.status) from None
        except http.BROKEN:
            raise Refusal("upstream_failure", "the site gave no whole answer") from None
        cookies = {name: each.value and each.coded_value for name, each in response.cookies.items()}
        return Response(body, cookies, refusal)

    async def generate(self, call: Call, reader: Reader, gate: Gate) -> AsyncGenerator[Event, None]:
        """Raises Refusal or Lost, unless the reader comes to an end."""
        response = await self._open(call)
        trailer: Timer | None = None
        try:
            if response.status != 200 or refusals.is_challenge(response.headers):
                trailer = self._clock.call_later(TRAILER_SECONDS, response.close)
                await self._refuse(response, gate)
            while not reader.done and (piece := await http.read_some(response)):
                gate.record(piece)
                for event in reader.feed(piece):
                    yield event
                if reader.ending and trailer is None:
                    trailer = self._clock.call_later(TRAILER_SECONDS, response.close)
            for event in reader.close():
                yield event
        finally:
            if trailer is not None:
                trailer.cancel()
            response.close()

    async def _refuse(self, response: aiohttp.ClientResponse, gate: Gate) -> None:
        gate.record(body := await http.read_error(response))
        if refusal := refusals.of_response(response.status, response.headers, body, self._recognise):
            raise refusal

    async def _open(self, call: Call) -> aiohttp.ClientResponse:
        try:
            return await self.start().request(
                "GET" if call.body is None else "POST",
                call.url,
                params=call.query,
                data=None if call.body is None else io.BytesIO(call.body),  # written in pieces
                headers={name: value for name, value in call.headers.items() if value},
                allow_redirects=False,
            )
        except (*http.NEVER_SENT, aiohttp.InvalidURL) as error:
            refused = http.unconnected(error, str(error))
            raise Refusal(refused.code, refused.detail, cause=refused.cause) from None
        except http.BROKEN as error:
            raise _dropped(error) from None


def _dropped(error: Exception) -> Lost:
    """Only the error's name is kept: its text may quote what went over the line."""
    return Lost("the line dropped after sending", detail=type(error).__name__)
