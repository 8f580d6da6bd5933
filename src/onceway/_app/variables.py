"""The environment variables that override the config file. Every other name is ignored."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

from onceway._app import kinds
from onceway._core.errors import Problem
from onceway._core.settings import ProviderSettings
from onceway._providers.allowance import COUNTERS

Table = dict[str, Any]
Rule = tuple[str, Callable[[str], object]]  # the dotted key that a variable sets, and how to read it

_FLAGS = {
    "1": True,
    "true": True,
    "yes": True,
    "on": True,
    "0": False,
    "false": False,
    "no": False,
    "off": False,
}


def _flag(text: str) -> bool:
    return _FLAGS[text.lower()]


_FORMS: dict[object, str] = {json.loads: "JSON", _flag: "1 or 0", int: "a whole number", float: "a number"}

# Shells set these two for their own ends, so they count only in a .env file.
FILE_ONLY = ("HOST", "PORT")
_TOP: dict[str, Rule] = {
    "HOST": ("host", str),
    "PORT": ("port", int),
    "TOOLCALL_DIAGNOSTICS": ("diagnostics.replies", _flag),
    "DEEPSEEK_STREAM_DIAGNOSTICS": ("diagnostics.streams", _flag),
}
# In these, * stands for the provider's name or its site's.
_EVERY_PROVIDER: dict[str, Rule] = {
    "*_ENABLED": ("enabled", _flag),
    "TOOLCALL_FORMAT_REPAIR": ("repair", _flag),
    "TOOLCALL_MAX_CONTINUATIONS": ("max_continuations", int),
}
_EVERY_ACCOUNT: dict[str, Rule] = {
    "CONVERSATION_MAX_REPLIES": ("budget.replies", int),
    "PROVIDER_MIN_INTERVAL": ("min_interval", float),
    **{
        f"*_MAX_{counter.upper()}_PER_{window.upper()}": (f"budget.{counter}_per_{window}", int)
        for counter in COUNTERS
        for window in ("hour", "day")
    },
}
_TABS = "BROWSER_BRIDGE_ENABLED"  # 0 turns off every provider that uses a tab; 1 turns on none
_BY_KIND: dict[str, dict[str, Rule]] = {
    "deepseek-web": {"DEEPSEEK_CONTEXT_ROLLOVER": ("rollover", _flag)},
    "qwen-web": {"QWEN_RENEW_SESSION": ("renew_session", _flag)},
    "kimi-web": {"KIMI_RENEW_SESSION": ("renew_session", _flag)},
    "gemini-cli": {"GEMINI_MODELS": ("models", json.loads)},
}


def key_variable(settings: ProviderSettings) -> str | None:
    return getattr(settings, "api_key_env", None)


def override_top(table: Table, env: Mapping[str, str]) -> dict[str, str]:
    """Changes `table`, and returns the variable behind each key that it set."""
    return _apply(table, _TOP, env)


def override_provider(name: str, table: Table, env: Mapping[str, str]) -> dict[str, str]:
    sites = [site for site, kind in kinds.SITES.items() if kind == table["kind"]]
    rules = _EVERY_PROVIDER | (_EVERY_ACCOUNT if sites else {}) | _BY_KIND.get(table["kind"], {})
    named = {
        pattern.replace("*", re.sub(r"\W", "_", prefix.upper())): rule
        for prefix in (*sites, name)
        for pattern, rule in rules.items()
    }
    sources = _apply(table, named, env)
    in_tab = kinds.MODULES.get(table["kind"]) == "tabs" or table.get("transport") == "tab"
    if in_tab and _read(_TABS, _flag, env) is False:
        table["enabled"], sources["enabled"] = False, _TABS
    return {f"providers.{name}.{key}": variable for key, variable in sources.items()}


def sites_turned_on(env: Mapping[str, str]) -> list[str]:
    return [site for site in kinds.SITES if _read(f"{site.upper()}_ENABLED", _flag, env)]


def _apply(table: Table, rules: Mapping[str, Rule], env: Mapping[str, str]) -> dict[str, str]:
    sources = {}
    for variable, (key, parse) in rules.items():
        if (value := _read(variable, parse, env)) is None:
            continue
        section, _, last = key.rpartition(".")
        holder = table.setdefault(section, {}) if section else table
        if isinstance(holder, dict):  # if not, the file's own mistake is reported
            holder[last] = value
            sources[key] = variable
    return sources


def _read(variable: str, parse: Callable[[str], object], env: Mapping[str, str]) -> object:
    if not (text := env.get(variable, "").strip()):
        return None
    try:
        return parse(text)
    except (KeyError, ValueError, RecursionError):
        raise Problem(f"The variable {variable} must be {_FORMS[parse]}.") from None
