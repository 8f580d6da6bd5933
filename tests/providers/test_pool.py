"""Idle connections, against a server that closes them."""

import asyncio
import socket
from unittest import mock

import pytest

from onceway._providers import http, pool
from tests.support.clock import until


class Server:
    def __init__(self, headers=""):
        self.headers, self.connections, self.requests = headers, [], 0

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}/"
        self.session = http.new_session()
        return self

    async def __aexit__(self, *error):
        await self.session.close()
        self._server.close()

    async def ask(self, method="POST"):
        async with self.session.request(
            method, self.url, data=b"{}" if method == "POST" else None
        ) as response:
            assert await response.read() == b"ok"

    def hang_up(self):
        """At once, so that the client's event loop has not seen it."""
        with self.connections[-1].get_extra_info("socket").dup() as line:
            line.shutdown(socket.SHUT_WR)

    async def _serve(self, reader, writer):
        self.connections.append(writer)
        while await reader.read(1 << 16):
            self.requests += 1
            writer.write(f"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n{self.headers}\r\nok".encode())
        writer.close()


def after(server, seconds):
    later = asyncio.get_running_loop().time() + seconds
    return mock.patch.object(server.session.connector, "_now", return_value=later)


@pytest.mark.parametrize("method", ["POST", "GET"])
@pytest.mark.parametrize("turns", range(4))
async def test_a_request_is_not_lost_to_a_connection_that_has_just_been_closed(method, turns):
    async with Server() as server:
        await server.ask()
        server.hang_up()
        for _ in range(turns):
            await asyncio.sleep(0)
        await server.ask(method)
        assert (server.requests, len(server.connections)) == (2, 2)


async def test_nor_to_one_that_closes_after_it_was_taken_from_the_pool():
    async with Server() as server:
        await server.ask()
        send = pool.Request.send

        async def late(request, connection):
            if request.reused:
                server.hang_up()
                await until(lambda: connection.closed)
            return await send(request, connection)

        with mock.patch.object(pool.Request, "send", late):
            await server.ask()
        assert server.requests == 2


@pytest.mark.parametrize(
    ("header", "idle", "connections"),
    [("timeout=2, max=100", 0.5, 1), ("timeout=2", 1.5, 2), ("timeout=60", 3, 1), ("timeout=60", 4.5, 2)],
)
async def test_a_connection_is_retired_before_the_time_that_the_server_names(header, idle, connections):
    async with Server(f"Keep-Alive: {header}\r\n") as server:
        await server.ask()
        with after(server, idle):
            await server.ask()
        assert len(server.connections) == connections


async def test_and_before_the_time_after_which_the_server_closed_an_earlier_one():
    async with Server() as server:
        await server.ask()
        await asyncio.sleep(0)
        with after(server, 1):
            server.hang_up()
            await until(server.connections[0].is_closing)
            await server.ask()
        with after(server, 1.3):
            await server.ask()
        assert len(server.connections) == 2
        with after(server, 2.2):
            await server.ask()
        assert len(server.connections) == 3
