"""The kinds of provider. A kind's module is imported only when a provider of that kind is turned on.

Any other kind is a plug-in's. Entry points are read only for a name that is not built in.
"""

import importlib
from collections.abc import Mapping
from types import ModuleType
from typing import TYPE_CHECKING, cast

from onceway._core.settings import ProviderSettings
from onceway._providers.protocol import PLUGINS, Context, Provider
from onceway._system import entry_points

if TYPE_CHECKING:
    from onceway._providers.plugins.adapter import PluginAdapter

# Each module has `Settings` and `build(settings, context)`.
MODULES = {
    "openai": "api.provider",
    "responses": "api.provider",
    "anthropic": "api.provider",
    "gemini": "api.provider",
    "deepseek-api": "deepseek_api",
    "local": "local",
    "deepseek-web": "sites.deepseek",
    "qwen-web": "sites.qwen",
    "kimi-web": "sites.kimi",
    "glm-web": "tabs",
    "grok-web": "tabs",
    "mistral-web": "tabs",
    "gemini-cli": "gemini_cli",
}
# The account kinds, by the name that a provider gets when only a variable turns it on.
SITES = {
    **{site: f"{site}-web" for site in ("deepseek", "qwen", "kimi", "glm", "grok", "mistral")},
    "gemini": "gemini-cli",
}
AUTOMATIC = ("deepseek-api", "local")  # they can be on without a table
DEEPSEEK_KEY = "DEEPSEEK_API_KEY"


def exists(kind: object) -> bool:
    return isinstance(kind, str) and (kind in MODULES or kind in of_plugins())


def of_plugins() -> list[str]:
    return sorted(entry_points.in_group(PLUGINS))


def is_plugin(kind: str) -> bool:
    return kind not in MODULES


def as_plugin(adapter: Provider) -> "PluginAdapter | None":
    """Without importing the class."""
    return cast("PluginAdapter", adapter) if hasattr(adapter, "on_fault") else None


def settings_of(kind: str) -> type[ProviderSettings]:
    settings: type[ProviderSettings] = _module(kind).Settings
    return settings


def in_tab(settings: ProviderSettings) -> bool:
    return getattr(settings, "transport", None) == "tab"


def build(settings: ProviderSettings, context: Context) -> Provider:
    module = (
        importlib.import_module("onceway._providers.tabs") if in_tab(settings) else _module(settings.kind)
    )
    provider: Provider = module.build(settings, context)
    return provider


def automatic(env: Mapping[str, str]) -> list[str]:
    """The kinds that are on offer, under their own names, when the config file names no provider."""
    found = env.get(DEEPSEEK_KEY, "").strip(), _module("local").installed()
    return [kind for kind, present in zip(AUTOMATIC, found, strict=True) if present]


def _module(kind: str) -> ModuleType:
    return importlib.import_module(f"onceway._providers.{MODULES.get(kind, 'plugins.adapter')}")
