"""The bridge's model list: the one thing that a set-up asks it for."""

from collections.abc import Sequence
from typing import Annotated

import aiohttp
import msgspec
from msgspec import Meta, Struct, structs

from onceway._core import limits
from onceway._core.errors import Problem
from onceway._providers import http

ASSUMED_WINDOW = 65_536
_USUAL_EFFORTS = ("none", "low", "medium", "high")
_ON_AND_OFF = ("none", "high")
_SECONDS = 60
_LISTING_BYTES = 8 * limits.MIB
_SUGGESTIONS = 12


class Model(Struct, frozen=True, kw_only=True):
    """One model, under all of its names."""

    name: str  # the shortest that the bridge answers to
    names: tuple[str, ...]
    provider: str
    context_window: int | None = None
    images: bool = False
    browser: bool = False  # it needs the user's tab
    account: bool = False
    reasoning_levels: tuple[str, ...] = ()  # empty: the bridge does not know them
    web_search: tuple[str, ...] = ()  # the wires on which its provider runs a search
    free: bool = False  # it runs on the bridge's machine
    experimental: bool = False

    @property
    def window(self) -> int:
        return self.context_window or ASSUMED_WINDOW

    @property
    def efforts(self) -> tuple[str, ...]:
        """For a client's menu. None of them is sent unless the user picks it."""
        return self.reasoning_levels or (_ON_AND_OFF if self.account else _USUAL_EFFORTS)


class _Entry(Struct):
    id: str
    owned_by: str = ""
    context_window: Annotated[int, Meta(gt=0)] | None = None
    images: bool = False
    browser: bool = False
    account: bool = False
    reasoning_levels: tuple[str, ...] = ()
    web_search: tuple[str, ...] = ()
    free: bool = False
    experimental: bool = False


class _Listing(Struct):
    data: list[_Entry]


def checked_url(given: str) -> str:
    url = given.strip().rstrip("/")
    try:
        http.check_base_url(url)
    except ValueError as error:
        raise Problem(f"{str(error).replace('`base_url`', '--base-url')}.") from None
    if not url.endswith("/v1"):
        raise Problem("--base-url must end in /v1, as in http://127.0.0.1:8000/v1.")
    return url


async def fetch(base_url: str, token: str) -> list[Model]:
    status, body = await _get(f"{base_url}/models", token)
    if status == 401:
        raise Problem(
            f"The bridge at {base_url} refused this home's API token. "
            "Set ONCEWAY_HOME to that bridge's home, or ONCEWAY_API_TOKEN to its token."
        )
    try:
        entries = msgspec.json.decode(body, type=_Listing).data
    except (msgspec.DecodeError, UnicodeError):
        raise Problem(
            f"{base_url} gave no model list (HTTP {status}). `onceway status` names the bridge's address."
        ) from None
    if not entries:
        raise Problem(
            "The bridge offers no model, as when a key is wrong or a provider is down. "
            "`onceway doctor --online` says why."
        )
    return _merged(entries)


def find(models: Sequence[Model], name: object) -> Model | None:
    return next((model for model in models if name in model.names), None)


def named(models: Sequence[Model], name: str) -> Model:
    if model := find(models, name):
        return model
    some = ", ".join(model.name for model in models[:_SUGGESTIONS])
    more = " and more" if len(models) > _SUGGESTIONS else ""
    raise Problem(f"The bridge offers no model named {name}. It has: {some}{more}.")


async def _get(url: str, token: str) -> tuple[int, bytes]:
    headers, timeout = {"Authorization": f"Bearer {token}"}, aiohttp.ClientTimeout(total=_SECONDS)
    try:
        async with (
            http.new_session() as session,
            session.get(url, headers=headers, timeout=timeout, allow_redirects=False) as response,
        ):
            return response.status, await http.read_up_to(response, _LISTING_BYTES)
    except (aiohttp.ClientError, TimeoutError, UnicodeError):
        raise Problem(
            f"No bridge answers at {url.removesuffix('/models')}, so nothing was written. "
            "Start it with `onceway serve`."
        ) from None


def _merged(entries: Sequence[_Entry]) -> list[Model]:
    """`id` and `provider/id` are one model. An id may itself begin with its provider's name."""
    left = {entry.id: entry for entry in entries}
    models = {}
    for name in sorted(left, key=len):
        if entry := left.pop(name, None):
            alias = left.get(f"{entry.owned_by}/{name}")
            names = (name, left.pop(alias.id).id) if alias and alias.owned_by == entry.owned_by else (name,)
            facts = structs.asdict(entry)
            models[name] = Model(name=facts.pop("id"), names=names, provider=facts.pop("owned_by"), **facts)
    return [models.pop(entry.id) for entry in entries if entry.id in models]
