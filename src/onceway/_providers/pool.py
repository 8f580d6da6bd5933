"""Connections that are used again, without losing a request to one that the server is closing.

A request that was written to such a connection has an unknown outcome. So an idle one is retired before the
server would close it, and each is looked at once more just before the first byte is written.
"""

import asyncio
import re
import select
import ssl
import sys
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import aiohttp
from aiohttp.abc import AbstractStreamWriter
from aiohttp.connector import Connection

_IDLE_SECONDS = 4  # below the 5 s after which many servers close a connection
_SHARE = 0.6  # of the idle time that a server is known to allow
_REMEMBERED_SECONDS = 600  # since a restart of the server closes connections of any age
_ANNOUNCED = re.compile(r"\btimeout\s*=\s*(\d{1,9})", re.IGNORECASE)


class Unwritten(aiohttp.ClientConnectionError):
    """The server closed the connection before a byte of the request was written."""


class Request(aiohttp.ClientRequest):
    reused = written = False

    async def send(self, conn: Connection) -> aiohttp.ClientResponse:
        if not self.body and not self._may_write(conn):
            raise Unwritten
        return await super().send(conn)

    async def write_bytes(
        self, writer: AbstractStreamWriter, conn: Connection, content_length: int | None = None
    ) -> None:
        """The headers go out with the body's first bytes."""
        if self._may_write(conn):
            await super().write_bytes(writer, conn, content_length)
        elif conn.protocol is not None:
            conn.protocol.set_exception(Unwritten())

    def _may_write(self, conn: Connection) -> bool:
        self.written = self.written or not (conn.closed or (self.reused and _has_input(conn)))
        return self.written


class Pool(aiohttp.TCPConnector):
    """For one server. Its session takes `Request` as its request class, and `send` as a middleware."""

    def __init__(self, trust: ssl.SSLContext | bool) -> None:
        super().__init__(limit=0, keepalive_timeout=_IDLE_SECONDS / _SHARE, ssl=trust)
        self._now = asyncio.get_running_loop().time
        self._idle_since: WeakKeyDictionary[asyncio.Protocol, float] = WeakKeyDictionary()
        self._allowed, self._allowed_until = 0.0, 0.0

    async def send(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        assert isinstance(request, Request)
        while True:
            try:
                response = await send(request)
            except (Unwritten, aiohttp.ServerDisconnectedError, aiohttp.ClientOSError) as error:
                if request.written or isinstance(error, aiohttp.ClientConnectorError):
                    raise
                if not request.reused:
                    raise Unwritten("it closed the connection before the request was written") from None
            else:
                if announced := _ANNOUNCED.search(response.headers.get("Keep-Alive", "")):
                    self._learn(int(announced[1]))
                return response

    async def connect(self, req: aiohttp.ClientRequest, traces: Any, timeout: Any) -> Connection:
        while True:
            connection = await super().connect(req, traces, timeout)
            protocol = connection.protocol
            assert protocol is not None
            since = self._idle_since.pop(protocol, None)
            if since is None or self._now() - since < self._longest_idle():
                break
            connection.close()
        if isinstance(req, Request):
            req.reused = since is not None
        if since is None and (closed := protocol.closed):
            closed.add_done_callback(partial(self._hung_up, protocol))
            _resume_only_once_paused(protocol)
        connection.add_callback(partial(self._released, protocol))
        return connection

    def _released(self, protocol: Any) -> None:
        def forget_if_closed_here() -> None:
            if not protocol.is_connected():
                self._idle_since.pop(protocol, None)

        if protocol.is_connected():
            self._idle_since[protocol] = self._now()
            asyncio.get_running_loop().call_soon(forget_if_closed_here)

    def _hung_up(self, protocol: asyncio.Protocol, closed: asyncio.Future[None]) -> None:
        if not closed.cancelled():
            closed.exception()  # or asyncio would log it
        if (since := self._idle_since.pop(protocol, None)) is not None:
            self._learn(self._now() - since)

    def _learn(self, seconds: float) -> None:
        """The server closes a connection that has been idle for this long."""
        if _SHARE * seconds <= self._longest_idle():
            self._allowed, self._allowed_until = _SHARE * seconds, self._now() + _REMEMBERED_SECONDS

    def _longest_idle(self) -> float:
        return self._allowed if self._now() < self._allowed_until else _IDLE_SECONDS


def _resume_only_once_paused(protocol: Any) -> None:
    """aiohttp resumes, and so runs its parser again, for each chunk that is read, paused or not."""

    def pause() -> None:
        del protocol.pause_reading, protocol.resume_reading
        protocol.pause_reading()

    protocol.pause_reading, protocol.resume_reading = pause, lambda resume_parser=True: None


def _has_input(connection: Connection) -> bool:
    """On an idle connection, that is the server's goodbye, which the event loop has yet to read."""
    assert connection.transport
    socket = connection.transport.get_extra_info("socket")
    if sys.platform == "win32":
        return bool(select.select([socket], [], [], 0)[0])
    # where `select` fails for a descriptor above 1,023
    poll = select.poll()
    poll.register(socket, select.POLLIN)
    return bool(poll.poll(0))
