"""One server of an API: its key, its connections, and the one try at each exchange."""

import asyncio
import io
from collections.abc import AsyncGenerator, Sequence
from typing import Any
from urllib.parse import unquote, urlsplit

import aiohttp
from msgspec import Struct

from onceway._core import jsonio, limits
from onceway._core.clock import Timer
from onceway._core.errors import Problem
from onceway._core.events import Event, Lost, Refused
from onceway._core.scrub import is_credential
from onceway._providers import http
from onceway._providers.api.settings import shown_key_env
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
_HEADERS = {"User-Agent": "onceway", "Accept-Encoding": "identity"}  # compression would hold a stream back


class LookupFailed(Exception):
    """A GET gave no JSON. `status` is None if no answer came, and `detail` is scrubbed."""

    def __init__(self, status: int | None, detail: str) -> None:
        super().__init__(detail)
        self.status = status
        self.detail = detail


class Post(Struct, frozen=True):
    """A generation's request, and how to read its reply."""

    url: str
    data: bytes
    headers: Headers
    notes: Sequence[str]  # on what was dropped or rewritten
    api: Api
    expected: Expected


class Endpoint:
    def __init__(self, context: Context, api: Api, *, key_env: str | None, proxy: str | None) -> None:
        self._context = context
        self._key_env = key_env and shown_key_env(key_env)
        self._key = context.env.get(key_env, "").strip() if key_env else ""
        # Never the session's own headers: aiohttp would show those to a proxy, outside the tunnel.
        self._headers = self._headers_for(api)
        self._proxy = proxy
        self._session: aiohttp.ClientSession | None = None
        self._lingering: set[aiohttp.ClientResponse] = set()
        password = urlsplit(proxy or "").password or ""
        self.secrets = tuple(
            spelling
            for secret in dict.fromkeys([self._key, password, unquote(password)])
            if secret
            for spelling in errors.spellings(secret)
        )

    def start(self) -> None:
        self._open()

    async def close(self) -> None:
        while self._lingering:
            self._lingering.pop().close()
        if self._session is not None:
            session, self._session = self._session, None
            await session.close()

    async def look_up(self, url: str, seconds: float = LOOKUP_SECONDS) -> Any:
        """GET some JSON. Raises LookupFailed."""
        try:
            async with (
                asyncio.timeout(seconds),
                self._open().get(url, headers=self._headers, allow_redirects=False) as response,
            ):
                good = response.status == 200
                body = await http.read_up_to(response, _LOOKUP_BYTES if good else http.ERROR_BODY_BYTES)
        except http.BROKEN as error:
            raise LookupFailed(None, self._describe(error)) from None
        if not good:
            words = errors.explain(response.status, body)
            raise LookupFailed(response.status, errors.safe(words, self.secrets))
        try:
            return jsonio.loads(body)
        except ValueError:
            raise LookupFailed(response.status, "its answer is not JSON") from None

    async def generate(self, post: Post, gate: Gate) -> AsyncGenerator[Event, None]:
        session = self._open()
        reader = BodyReader(post.api.reply_builder(post.expected))
        await gate.send(post.data, post.notes)
        response = await self._post(
            session, post.url, post.data, {**self._headers_for(post.api), **post.headers}
        )
        if isinstance(response, Refused):
            yield response
            return

        trailer: Timer | None = None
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
            last_events = reader.close(dropped=not response.content.is_eof())
        finally:
            if trailer is not None:
                trailer.cancel()
            self._let_go(response, ended=reader.done and reader.reply.error is None)
        for last in last_events:
            yield last

    def _headers_for(self, api: Api) -> dict[str, str]:
        return {**_HEADERS, **api.credentials(self._key)}

    def _open(self) -> aiohttp.ClientSession:
        if self._session is None:
            self._check_key()
            self._session = http.new_session(proxy=self._proxy)
        return self._session

    def _check_key(self) -> None:
        name, variable = self._context.name, self._key_env
        if variable and not self._key:
            raise Problem(
                f"Provider `{name}` needs a key, and {variable} is not set. "
                f"Set it in the environment or in {self._context.home / '.env'}."
            )
        if self._key and not is_credential(self._key):
            raise Problem(
                f"Provider `{name}` cannot use its key: {variable} holds a space, a control character "
                "or a character beyond ASCII. Copy the key again."
            )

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
            return Refused("unreachable", self._describe(error))
        except http.BROKEN as error:
            detail = self._describe(error)
        # Out here, so that it holds no link to aiohttp's error, which has the request's headers.
        raise Lost("the line dropped after sending", detail=detail)

    async def _refusal(self, response: aiohttp.ClientResponse, gate: Gate) -> Refused:
        gate.record(body := await http.read_error(response))
        return errors.refusal(response.status, body, response.headers.get("Retry-After"), self.secrets)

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
