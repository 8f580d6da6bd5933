"""The rows that connect Harness to the bridge."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from onceway._clients import agents
from onceway._clients.agents import GROUP, PATIENCE_MS, PROVIDER
from onceway._clients.documents import Key
from onceway._clients.harness import credentials, lean
from onceway._clients.harness.patch import INSERT, POLICIES
from onceway._clients.harness.yaml_nodes import is_js, js
from onceway._clients.listing import Model
from onceway._system import release
from onceway._system.plugin_reports import Profile

OUR_PROVIDER: Key = ("llm-pi-ai", "config", "providers", PROVIDER)
DEFAULT_MODEL: Key = ("agent-default-model", "config")
PLUGIN: Key = (INSERT, PROVIDER)
NO_TITLES: Key = ("session-title-llm", "disabled")
_TITLES: Key = ("session-title-llm", "config")
# Harness's own, which a row that names a model has to repeat.
_TITLE_LIMITS = {
    "targetWords": 5,
    "targetCjkCharacters": 10,
    "maxInputBytes": 4096,
    "maxOutputTokens": 4096,
    "timeoutMs": 60_000,
}
_EFFORTS = ("minimal", "low", "medium", "high", "xhigh", "max")
_RETRIES = 15  # about two minutes. Harness's own 5 last 17 s, which a restart of the bridge may not fit in

SMALLEST_WINDOW = 16_384  # below this, Harness's own prompt and tools leave a task no room
_MOST_OUTPUT = 32_768
_CLAMP = 4_096  # Harness shrinks the output limit once less than this would be left of the window


@dataclass(frozen=True, kw_only=True)
class Choices(agents.Choices):
    profile: Profile
    admin_token_file: Path
    token_in_store: bool = False  # in Harness's own store of keys, and so not read from `token_file`
    lean: bool = False
    goal_review: bool = True
    stop_on_error: bool = False
    stop_on_read_error: bool = False


def wanted(
    choices: Choices, default: Model | None, plugin: str, held: Callable[[Key], Any]
) -> dict[Key, Any]:
    """All but the default model. `plugin` is the path of its first module, and `held` reads the profile."""
    # The rows that grow with the models come last, since each change parses the file again.
    rows: dict[Key, Any] = {}
    if choices.spares_quota(default):
        rows[NO_TITLES] = True
    elif default and choices.small:
        theirs = held(_TITLES) if isinstance(held(_TITLES), dict) and not is_js(held(_TITLES)) else {}
        rows[_TITLES] = _TITLE_LIMITS | theirs | {"provider": PROVIDER, "model": choices.small.name}
    if choices.lean:
        rows |= lean.HEADLESS if choices.profile == "headless" else lean.with_presets(held(lean.PRESETS))
    rows[PLUGIN] = {"id": PROVIDER, "name": plugin, "config": _plugin_config(choices)}
    # The other profiles keep compaction inside presets, which no row reaches. There the plugin applies these.
    if choices.profile == "headless":
        rows[POLICIES] = _policies(choices.models)
    return rows | {OUR_PROVIDER: _provider(choices, choices.retries_on(default))}


def is_ours(default: Any) -> bool:
    return isinstance(default, dict) and default.get("provider") == PROVIDER


def _provider(choices: Choices, retries: int | None) -> dict[str, Any]:
    return {
        "displayName": GROUP,
        "api": "openai-completions",
        "baseURL": choices.base_url,
        **_key(choices),
        "cacheRetention": "long",  # makes Harness send its session's id
        "compat": {
            "supportsDeveloperRole": False
        },  # else its prompt has that role for any model with efforts
        "retryPolicy": {"mode": "normal", "maxRetries": _RETRIES if retries is None else retries},
        "streamIdleTimeoutMs": PATIENCE_MS,  # keep-alives do not prolong the wait for a first delta
        "models": [_model(model) for model in choices.models],
    }


def _key(choices: Choices) -> dict[str, Any]:
    if choices.token_in_store:
        return {"apiKeyEnv": credentials.name(choices.profile)}
    return {"headers": {"Authorization": _bearer(choices.token_file), **choices.headers}}


def _bearer(token_file: Path) -> dict[str, str]:
    """Harness reads the token as it loads. A throw would take the user's other providers down too."""
    read = f'process.getBuiltinModule("node:fs").readFileSync({json.dumps(str(token_file))}, "utf8").trim()'
    return js(f'(() => {{ try {{ return "Bearer " + {read} }} catch {{ return "Bearer missing" }} }})()')


def _model(model: Model) -> dict[str, Any]:
    entry: dict[str, Any] = {"id": model.name, "contextWindow": model.window, "maxTokens": _output(model)}
    entry["reasoningEfforts"] = {effort: effort for effort in model.efforts if effort in _EFFORTS}
    return entry | ({"input": ["text", "image"]} if model.images else {})


def _policies(models: Sequence[Model]) -> list[dict[str, Any]]:
    """Harness's own headroom, 65,536 tokens, would have a small window never compact, or at every step."""
    return [
        {"provider": PROVIDER, "model": model.name, "headroomTokens": _headroom(model)} for model in models
    ]


def _output(model: Model) -> int:
    return max(1, min(model.window // 8, _MOST_OUTPUT))


def _headroom(model: Model) -> int:
    """It is also the output limit of the summary."""
    return max(_output(model), min(_CLAMP, model.window // 4))


def _plugin_config(choices: Choices) -> dict[str, Any]:
    return {
        "version": release.version(),
        "profile": choices.profile,
        "bridge": choices.base_url.removesuffix("/v1"),
        "adminTokenFile": str(choices.admin_token_file),
        "goalReview": choices.goal_review,
        "stopOnError": choices.stop_on_error,
        "stopOnReadError": choices.stop_on_read_error,
        "compaction": [] if choices.profile == "headless" else _policies(choices.models),
    }
