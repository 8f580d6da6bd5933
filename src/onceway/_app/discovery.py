"""What `init` finds on this machine."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass

import aiohttp
import msgspec
from msgspec import Struct

from onceway._clients import agents
from onceway._clients.programs import PROGRAMS
from onceway._core import limits
from onceway._providers import http

_SECONDS = 3


@dataclass(frozen=True)
class Server:
    name: str
    base_url: str
    models: int


class _Listing(Struct):
    data: list[dict[str, object]] | None  # None from Ollama, before its first model is pulled


async def servers(ports: Mapping[str, int]) -> list[Server]:
    """Those that list their models on these loopback ports. Port 0 is not asked."""
    async with http.new_session() as session:
        found = await asyncio.gather(*(_ask(session, name, port) for name, port in ports.items() if port))
    return [server for server in found if server]


def clients(env: Mapping[str, str]) -> list[str]:
    """Those that are on PATH, or that have left a folder, as a desktop app does."""
    return [
        name
        for name, program in PROGRAMS.items()
        if program.find(env) or agents.folder(env, program.variable, program.folder).is_dir()
    ]


async def _ask(session: aiohttp.ClientSession, name: str, port: int) -> Server | None:
    base_url, timeout = f"http://127.0.0.1:{port}/v1", aiohttp.ClientTimeout(total=_SECONDS)
    try:
        async with session.get(f"{base_url}/models", timeout=timeout, allow_redirects=False) as response:
            listing = msgspec.json.decode(await http.read_up_to(response, limits.MIB), type=_Listing)
    except (aiohttp.ClientError, TimeoutError, msgspec.DecodeError, UnicodeError, RecursionError):
        return None
    return Server(name, base_url, len(listing.data or ())) if response.status == 200 else None
