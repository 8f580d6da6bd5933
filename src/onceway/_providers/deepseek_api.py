"""Kind `deepseek-api`: DeepSeek's official API."""

import re
from collections.abc import AsyncGenerator, Sequence
from decimal import Decimal
from typing import Annotated
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta, Struct, field

from onceway._core.errors import Problem
from onceway._core.events import Event
from onceway._core.prompts import Prompt
from onceway._pricing.settings import ApiSettings
from onceway._providers.api import settings as checks
from onceway._providers.api.deepseek import QUIRKS, DeepSeekSender
from onceway._providers.api.endpoint import Endpoint, LookupFailed
from onceway._providers.balance import Balance
from onceway._providers.http import check_base_url, is_loopback
from onceway._providers.protocol import Context, Gate, Model, Profile, Provider
from onceway._wire import chat

DEFAULT_ORIGIN = "https://api.deepseek.com"
KEY_VARIABLE = "DEEPSEEK_API_KEY"

_WINDOW = 1_000_000
MODELS = (
    Model("deepseek-flash", True, _WINDOW),
    Model("deepseek-v4-pro", False, _WINDOW),
    Model("deepseek-v4-flash", True, _WINDOW, listed=False),
    Model("deepseek-v4-flash-vision-exp", True, _WINDOW, listed=False),
)
_BALANCE_SECONDS = 15


class Settings(ApiSettings, frozen=True, kw_only=True):
    price_list: str | None = "deepseek"
    base_url: str | None = None
    """The address, if it is not `https://api.deepseek.com`."""
    api_key_env: str = KEY_VARIABLE
    models: tuple[str, ...] | None = None
    """The ids to offer, if not the built-in ones."""
    images: checks.Images = None
    """Which models take images, if not as built in."""
    context_window: checks.Window | dict[str, checks.Window] = _WINDOW
    """In tokens, for every model or by id."""
    decode_text: bool = False
    allow_http: bool = False
    proxy: str | None = None
    headers: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.base_url is not None:
            check_base_url(self.base_url, allow_http=self.allow_http)
            checks.check_api_root(self.base_url)
            if self.base_url.rstrip("/").endswith("/anthropic"):
                raise ValueError("`base_url` must not end in /anthropic: the bridge speaks Chat Completions")
        checks.check_key_env(self.api_key_env)
        checks.check_proxy(self.proxy)
        checks.check_headers(self.headers)
        checks.check_models(self.models)
        checks.check_images(self.images, ids := self.models or [model.id for model in MODELS])
        checks.check_windows(self.context_window, ids)


class _Funds(Struct, frozen=True, rename=lambda name: name if name == "currency" else f"{name}_balance"):
    """A balance, under the API's names."""

    currency: Annotated[str, Meta(pattern=r"\A[A-Z]{3}\Z")]
    total: Decimal
    granted: Decimal
    topped_up: Decimal

    def __post_init__(self) -> None:
        if not all(amount.is_finite() for amount in (self.total, self.granted, self.topped_up)):
            raise ValueError("not an amount")


class _Account(Struct):
    balance_infos: list[_Funds]


class DeepSeek:
    def __init__(self, settings: Settings, context: Context) -> None:
        self.profile = Profile(
            wires={chat.WIRE.name: QUIRKS},
            sends_at_once=True,
            obeys_thinking=True,
            checks_schemas=True,
            decode_text=settings.decode_text,
            on_this_machine=is_loopback(urlsplit(settings.base_url or "").hostname or ""),
        )
        self._name = context.name
        self._key_env = checks.shown_key_env(settings.api_key_env)
        self._base = (settings.base_url or DEFAULT_ORIGIN).rstrip("/")
        self._root = re.sub(r"(?<!/)/(?:v1|beta)$", "", self._base)
        self._endpoint = Endpoint(
            context,
            chat.API,
            self._base,
            key_env=settings.api_key_env,
            headers=settings.headers,
            proxy=settings.proxy,
        )
        self._sender = DeepSeekSender(
            self._endpoint, self._base, self._root, context.name, lenient=settings.validate != "schema"
        )
        self._models = _describe(settings)

    async def start(self) -> None:
        self._endpoint.start()

    async def close(self) -> None:
        await self._endpoint.close()

    async def models(self) -> Sequence[Model]:
        return self._models

    def secrets(self) -> Sequence[str]:
        return self._endpoint.secrets

    def generate(self, prompt: Prompt, gate: Gate) -> AsyncGenerator[Event, None]:
        return self._sender.generate(prompt, gate)

    async def balance(self) -> Sequence[Balance]:
        try:
            answer = await self._endpoint.look_up(f"{self._root}/user/balance", _BALANCE_SECONDS)
            account = msgspec.convert(answer, _Account)
        except LookupFailed as failure:
            raise self._no_balance(failure) from None
        except msgspec.ValidationError:
            raise self._no_balance(LookupFailed(200, "its answer is not a balance")) from None
        return [Balance(*msgspec.structs.astuple(funds)) for funds in account.balance_infos]

    def _no_balance(self, failure: LookupFailed) -> Problem:
        cause = failure.detail or f"HTTP {failure.status}"
        advice = f"the key in {self._key_env}" if failure.status == 401 else "the network and its `base_url`"
        return Problem(f"Provider `{self._name}` did not give its balance ({cause}). Check {advice}.")


def _describe(settings: Settings) -> tuple[Model, ...]:
    known, windows = {model.id: model for model in MODELS}, settings.context_window
    return tuple(
        Model(
            model,
            checks.takes_images(settings.images, model, default=model in known and known[model].images),
            windows if isinstance(windows, int) else windows.get(model, _WINDOW),
            listed=settings.models is not None or known[model].listed,
            reasoning_levels=("none", "low", "high", "max"),
        )
        for model in settings.models or known
    )


def build(settings: Settings, context: Context) -> Provider:
    return DeepSeek(settings, context)
