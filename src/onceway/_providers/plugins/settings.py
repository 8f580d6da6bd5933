"""The settings of every kind that a plug-in adds. Its own go in `options`."""

from typing import Any, Literal

from msgspec import field

from onceway._core.settings import PromptFormat
from onceway._pricing.settings import ApiSettings
from onceway._providers.api.settings import Window, check_key_env, check_models
from onceway._providers.http import check_base_url


class Settings(ApiSettings, frozen=True, kw_only=True):
    base_url: str | None = None
    allow_http: bool = False
    api_key_env: str | None = None
    models: tuple[str, ...] | None = None  # None: ask the plug-in
    context_window: Window | None = None
    tools: Literal["native"] | PromptFormat = "native"
    options: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.base_url is not None:
            check_base_url(self.base_url, allow_http=self.allow_http)
        check_key_env(self.api_key_env)
        check_models(self.models)
