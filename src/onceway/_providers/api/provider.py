"""Kinds `openai`, `responses` and `anthropic`: any server that speaks one of the wires."""

from collections.abc import AsyncGenerator, Sequence
from typing import Annotated, Literal
from urllib.parse import urlsplit

from msgspec import Meta, structs

from onceway._core.events import Event
from onceway._core.prompts import Prompt
from onceway._pricing.settings import ApiSettings
from onceway._providers.api import settings as checks
from onceway._providers.api.discovery import Discovery, Windows
from onceway._providers.api.endpoint import Endpoint
from onceway._providers.api.sender import Sender
from onceway._providers.http import check_base_url, is_loopback
from onceway._providers.protocol import Context, Gate, Model, Profile, Provider
from onceway._wire import chat, messages, responses
from onceway._wire.quirks import Quirks

WIRES = {"openai": chat.WIRE, "responses": responses.WIRE, "anthropic": messages.WIRE}

_ESSENTIAL_FIELDS = ("model", "messages", "input", "tools", "stream")


class Settings(ApiSettings, frozen=True, kw_only=True):
    service: str | None = None
    choose_wire: bool = False  # speak the client's own wire if the service has it
    base_url: str
    api_key_env: str | None = None
    models: tuple[str, ...] | None = None  # None: ask the server
    tools: Literal["native", "dsml", "json-fence", "hermes"] = "native"
    decode_text: bool = False
    allow_http: bool = False
    proxy: str | None = None
    images: checks.Images = None  # None: yes with native tools, no with a prompt format
    context_window: Annotated[int, Meta(gt=0)] | None = None
    drop_fields: tuple[str, ...] = ()  # request fields that this server refuses

    def __post_init__(self) -> None:
        check_base_url(self.base_url, allow_http=self.allow_http)
        checks.check_api_root(self.base_url)
        checks.check_key_env(self.api_key_env)
        checks.check_proxy(self.proxy)
        checks.check_models(self.models)
        checks.check_images(self.images, self.models)
        if set(self.drop_fields) & set(_ESSENTIAL_FIELDS):
            raise ValueError(f"`drop_fields` must name none of {', '.join(_ESSENTIAL_FIELDS)}")


class ApiProvider:
    def __init__(self, settings: Settings, context: Context) -> None:
        wire = WIRES[settings.kind]
        quirks = _without(wire.api.quirks, settings.drop_fields)
        self.profile = Profile(
            wires={wire.name: quirks},
            prompt_format=None if settings.tools == "native" else settings.tools,
            decode_text=settings.decode_text or settings.tools != "native",
            on_this_machine=is_loopback(urlsplit(settings.base_url).hostname or ""),
            checks_schemas=settings.service is not None,
            ignored_options=frozenset(settings.drop_fields),
        )
        root = settings.base_url.rstrip("/")
        self._settings = settings
        self._endpoint = Endpoint(context, wire.api, key_env=settings.api_key_env, proxy=settings.proxy)
        self._sender = Sender(
            self._endpoint, root, wire, quirks, context.name, lenient=settings.validate != "schema"
        )
        self._discovery = Discovery(self._endpoint, root + wire.api.models_path, context)
        self._listing: Windows = dict.fromkeys(settings.models or ())
        self._models = self._describe(self._listing)

    async def start(self) -> None:
        self._endpoint.start()

    async def close(self) -> None:
        await self._discovery.close()
        await self._endpoint.close()

    async def models(self) -> Sequence[Model]:
        if self._settings.models is None and (listing := await self._discovery.models()) is not self._listing:
            self._listing, self._models = listing, self._describe(listing)
        return self._models

    def secrets(self) -> Sequence[str]:
        return self._endpoint.secrets

    def generate(self, prompt: Prompt, gate: Gate) -> AsyncGenerator[Event, None]:
        return self._sender.generate(prompt, gate)

    def _describe(self, listing: Windows) -> tuple[Model, ...]:
        return tuple(
            Model(model, self._takes_images(model), self._settings.context_window or window)
            for model, window in listing.items()
        )

    def _takes_images(self, model: str) -> bool:
        return checks.takes_images(self._settings.images, model, default=self._settings.tools == "native")


def _without(quirks: Quirks, fields: Sequence[str]) -> Quirks:
    reasoning_field = None if quirks.reasoning_field in fields else quirks.reasoning_field
    return structs.replace(
        quirks, refused_fields=quirks.refused_fields.union(fields), reasoning_field=reasoning_field
    )


def build(settings: Settings, context: Context) -> Provider:
    return ApiProvider(settings, context)
