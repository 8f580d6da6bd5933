"""Kind `openai`: any server that speaks Chat Completions, such as Ollama, llama.cpp, vLLM or OpenRouter."""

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
from onceway._providers.http import check_base_url, is_loopback
from onceway._providers.protocol import Context, Gate, Model, Profile, Provider
from onceway._wire.chat.write_request import Encoder, Json, request_body

_ESSENTIAL_FIELDS = ("model", "messages", "tools", "stream")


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


class OpenAICompatible:
    def __init__(self, settings: Settings, context: Context) -> None:
        self.profile = Profile(
            wire="chat",
            prompt_format=None if settings.tools == "native" else settings.tools,
            decode_text=settings.decode_text or settings.tools != "native",
            on_this_machine=is_loopback(urlsplit(settings.base_url).hostname or ""),
            ignored_options=frozenset(settings.drop_fields),
        )
        root = settings.base_url.rstrip("/")
        self._settings = settings
        self._url = f"{root}/chat/completions"
        self._endpoint = Endpoint(context, key_env=settings.api_key_env, proxy=settings.proxy)
        self._encoder = Encoder()
        self._discovery = Discovery(self._endpoint, f"{root}/models", context)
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
        body = request_body(prompt)
        notes = [
            f"dropped `{field}`, as `drop_fields` says"
            for field in self._settings.drop_fields
            if _drop(body, field)
        ]
        return self._endpoint.generate(self._url, self._encoder.encode(body), prompt.tools, gate, notes)

    def _describe(self, listing: Windows) -> tuple[Model, ...]:
        return tuple(
            Model(model, self._takes_images(model), self._settings.context_window or window)
            for model, window in listing.items()
        )

    def _takes_images(self, model: str) -> bool:
        return checks.takes_images(self._settings.images, model, default=self._settings.tools == "native")


def _drop(body: Json, field: str) -> bool:
    """The engine removes options. This is for what the wire itself adds, such as `stream_options`."""
    found = field in body
    body.pop(field, None)
    if field == "reasoning_content" and any(each.reasoning is not None for each in body["messages"]):
        body["messages"] = [structs.replace(each, reasoning=None) for each in body["messages"]]
        return True
    return found


def build(settings: Settings, context: Context) -> Provider:
    return OpenAICompatible(settings, context)
