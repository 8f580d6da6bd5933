"""For the few commands that only the running bridge can carry out."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import TypeVar
from urllib.parse import quote

import aiohttp

from onceway._app.context import Context
from onceway._core import jsonio
from onceway._core.errors import Problem
from onceway._core.shapes import at, parsed
from onceway._providers import http

T = TypeVar("T")

_SILENCE_SECONDS = 30


@dataclass(frozen=True)
class AdminClient:
    session: aiohttp.ClientSession
    url: str
    token: str

    async def call(self, method: str, verb: str, kind: type[T], arguments: object = None) -> T:
        headers = {"Authorization": f"Bearer {self.token}"}
        try:
            async with self.session.request(
                method, f"{self.url}/{verb}", json=arguments, headers=headers, allow_redirects=False
            ) as response:
                body = await response.read()
            if refusal := at(parsed(body), "error", "message"):
                raise Problem(refusal)
            return jsonio.load(body, kind)
        except (aiohttp.ClientError, TimeoutError, ValueError):
            raise Problem(
                "The bridge no longer answers. Start it with `onceway serve`, and run this command again."
            ) from None


@asynccontextmanager
async def admin_client(
    context: Context, address: str, group: str, name: str, *, patient: bool = False
) -> AsyncIterator[AdminClient]:
    """For the routes under `/admin/GROUP/NAME`. `patient` waits as long as the bridge takes."""
    url = f"{address}/admin/{group}/{quote(name, safe='', errors='replace')}"
    async with http.new_session(silence=None if patient else _SILENCE_SECONDS) as session:
        yield AdminClient(session, url, context.home.token("admin", context.env))
