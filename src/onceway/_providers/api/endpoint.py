"""One server of an API: its key, its connections, and the one try at each exchange."""

import asyncio
import io
from collections.abc import AsyncGenerator, Mapping, Sequence
from typing import Any

import aiohttp
from msgspec import Struct

from onceway._core import jsonio, limits
from onceway._core.clock import Timer
from onceway._core.events import Event, Finished, Lost, Refused
from onceway._providers import http, tls
from onceway._providers.api.credentials import Credentials
from onceway._providers.api.gathering import Gathering
from onceway._providers.protocol import Context, Gate
from onceway._wire import errors
from onceway._wire.body import BodyReader
from onceway._wire.building import Expected
from onceway._wire.protocol import Api, Headers

# How long to wait for the rest, once the outcome is known: an error's body, or usage after the finish.
TRAILER_SECONDS = 5
LOOKUP_SECONDS = 5

_LOOKUP_BYTES = 16 * limits.MIB
_LINGER_SECONDS = 1
_OPENING = 16  # events. Up to there, the first output may be next, and is not kept waiting


class LookupFailed(Exception):
    """A look-up gave no JSON. `status` is None if no answer came, and `detail` is scrubbed."""

    def __init__(self, status: int | None, detail: str, unconnected: Refused | None = None) -> None:
        super().__init__(detail)
        self.status = status
        self.detail = detail
        self.unconnected = unconnected  # what a generation would have met, if there was no connection

    @property
    def is_down(self) -> bool:
        return self.status in (None, 502, 503, 504)


class Post(Struct, frozen=True):
    """A generation's request, and how to read its reply."""

    url: str
    data: bytes
    headers: Headers
    notes: Sequence[str]  # on what was dropped or rewritten
    api: Api
    expected: Expected


class Endpoint:
    def __init__(
        self,
        context: Context,
        api: Api,
        base_url: str,
        *,
        key_env: str | None,
        headers: Mapping[str, str],
        proxy: str | None,
    ) -> None:
        """`api` is the one for look-ups."""
        self._context, self._api, self._base_url, self._proxy = context, api, base_url, proxy
        self._credentials = Credentials(context, key_env, headers, proxy)
        self._session: aiohttp.ClientSession | None = None
        self._lingering: set[aiohttp.ClientResponse] = set()
        self.secrets = self._credentials.secrets

    def start(self) -> None:
        self._open()

    async def close(self) -> None:
        while self._lingering:
            self._lingering.pop().close()
        if self._session is not None:
            session, self._session = self._session, None
            await session.close()

    async def look_up(
        self, url: str, seconds: float = LOOKUP_SECONDS, *, body: object = None, more: Headers | None = None
    ) -> Any:
        """GET some JSON, or with a `body` POST for it. Raises LookupFailed."""
        method, headers = "GET" if body is None else "POST", self._credentials.headers(self._api, more or {})
        try:
            async with (
                asyncio.timeout(seconds),
                self._open().request(
                    method, url, json=body, headers=headers, allow_redirects=False
                ) as response,
            ):
                good = response.status == 200
                data = await http.read_up_to(response, _LOOKUP_BYTES if good else http.ERROR_BODY_BYTES)
        except http.NEVER_SENT as error:
            refused = http.unconnected(error, self._describe(error))
            raise LookupFailed(None, refused.detail, refused) from None
        except http.BROKEN as error:
            raise LookupFailed(None, self._describe(error)) from None
        if not good:
            words = errors.explain(response.status, data)
            raise LookupFailed(response.status, errors.safe(words, self.secrets))
        try:
            return jsonio.loads(data)
        except ValueError:
            raise LookupFailed(response.status, "its answer is not JSON") from None

    async def generate(self, post: Post, gate: Gate) -> AsyncGenerator[Event, None]:
        session = self._open()
        reader = BodyReader(post.api.reply_builder(post.expected))
        await gate.send(post.data, post.notes)
        response = await self._post(
            session, post.url, post.data, self._credentials.headers(post.api, post.headers)
        )
        if isinstance(response, Refused):
            yield response
            return

        trailer: Timer | None = None
        gathering: Gathering | None = None
        try:
            if not 200 <= response.status < 300:
                trailer = self._context.clock.call_later(TRAILER_SECONDS, response.close)
                yield await self._refusal(response, gate)
                return
            while not reader.done and (piece := await http.read_some(response)):
                gate.record(piece)
                chunks = reader.reply.chunks
                events = reader.feed(piece)
                if (trailer or reader.reply.finished) and reader.reply.chunks > chunks:
                    trailer = self._await_trailer(response, reader, trailer)
                for event in events:
                    yield event
                if not (reader.done or reader.reply.finished) and (gathering or events or chunks > _OPENING):
                    await (gathering := gathering or Gathering(response.content)).after_reading(len(piece))
            last_events = reader.close(dropped=not response.content.is_eof())
        finally:
            if trailer is not None:
                trailer.cancel()
            self._let_go(response, ended=reader.done and reader.reply.error is None)
        for last in last_events:
            yield last

    def _open(self) -> aiohttp.ClientSession:
        if self._session is None:
            self._credentials.check()
            trust = tls.trust(self._context.env, self._base_url, self._proxy)
            self._session = http.new_session(proxy=self._proxy, trust=trust)
        return self._session

    async def _post(
        self, session: aiohttp.ClientSession, url: str, data: bytes, headers: Headers
    ) -> aiohttp.ClientResponse | Refused:
        try:
            return await session.post(
                url,
                data=data if len(data) <= limits.MIB else io.BytesIO(data),  # written in pieces
                headers={**headers, "Content-Type": "application/json"},
                allow_redirects=False,
            )
        except (*http.NEVER_SENT, aiohttp.InvalidURL) as error:
            return http.unconnected(error, self._describe(error))
        except http.BROKEN as error:
            detail = self._describe(error)
        # Out here, so that it holds no link to aiohttp's error, which has the request's headers.
        raise Lost("the line dropped after sending", detail=detail)

    async def _refusal(self, response: aiohttp.ClientResponse, gate: Gate) -> Refused | Finished:
        gate.record(body := await http.read_error(response))
        return errors.refusal(response.status, body, response.headers, self.secrets)

    def _await_trailer(
        self, response: aiohttp.ClientResponse, reader: BodyReader, earlier: Timer | None
    ) -> Timer | None:
        """A server that has given its finish reason and falls silent has finished."""
        if earlier is not None:
            earlier.cancel()
        if reader.reply.finished and not reader.done:
            return self._context.clock.call_later(TRAILER_SECONDS, response.close)
        return None

    def _let_go(self, response: aiohttp.ClientResponse, *, ended: bool) -> None:
        """Closing ends a generation. After [DONE] the body's end is due, which frees the connection."""
        if response.closed or not ended:
            response.close()
            return

        def close() -> None:
            timer.cancel()
            self._lingering.discard(response)
            response.close()

        self._lingering.add(response)
        timer = asyncio.get_running_loop().call_later(_LINGER_SECONDS, close)
        response.content.on_eof(close)

    def _describe(self, error: Exception) -> str:
        return errors.safe(str(error) or type(error).__name__, self.secrets)
