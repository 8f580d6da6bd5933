"""The rows that connect Harness to the bridge."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from onceway._clients.agents import GROUP, PATIENCE_MS, PROVIDER
from onceway._clients.documents import Key
from onceway._clients.harness import credentials, lean
from onceway._clients.harness.patch import INSERT, POLICIES
from onceway._clients.harness.yaml_nodes import js
from onceway._clients.listing import Model
from onceway._system.plugin_reports import Profile

OUR_PROVIDER: Key = ("llm-pi-ai", "config", "providers", PROVIDER)
DEFAULT_MODEL: Key = ("agent-default-model", "config")
PLUGIN: Key = (INSERT, PROVIDER)

SMALLEST_WINDOW = 16_384  # below this, Harness's own prompt and tools leave a task no room
_MOST_OUTPUT = 32_768
_CLAMP = 4_096  # Harness shrinks the output limit once less than this would be left of the window


@dataclass(frozen=True, kw_only=True)
class Choices:
    profile: Profile
    base_url: str
    models: Sequence[Model]
    api_token_file: Path | None  # None where the token is in Harness's store of keys
    admin_token_file: Path
    retries: int
    lean: bool
    goal_review: bool
    stop_on_error: bool
    stop_on_read_error: bool


def wanted(choices: Choices, plugin: str, presets: Any) -> dict[Key, Any]:
    """All but the default model. `plugin` is the path of its first module, `presets` the value at PRESETS."""
    # The rows that grow with the models come last, since each change parses the file again.
    rows: dict[Key, Any] = {("session-title-llm", "disabled"): True}
    if choices.lean:
        rows |= lean.HEADLESS if choices.profile == "headless" else lean.with_presets(presets)
    rows[PLUGIN] = {"id": PROVIDER, "name": plugin, "config": _plugin_config(choices)}
    # The other profiles keep compaction inside presets, which no row reaches. There the plugin applies these.
    if choices.profile == "headless":
        rows[POLICIES] = _policies(choices.models)
    return rows | {OUR_PROVIDER: _provider(choices)}


def is_ours(default: Any) -> bool:
    return isinstance(default, dict) and default.get("provider") == PROVIDER


def _provider(choices: Choices) -> dict[str, Any]:
    return {
        "displayName": GROUP,
        "api": "openai-completions",
        "baseURL": choices.base_url,
        **_key(choices),
        "cacheRetention": "long",  # makes Harness send its session's id
        "retryPolicy": {"mode": "normal", "maxRetries": choices.retries},
        "streamIdleTimeoutMs": PATIENCE_MS,  # keep-alives do not prolong the wait for a first delta
        "models": [_model(model) for model in choices.models],
    }


def _key(choices: Choices) -> dict[str, Any]:
    if choices.api_token_file is None:
        return {"apiKeyEnv": credentials.name(choices.profile)}
    return {"headers": {"Authorization": _bearer(choices.api_token_file)}}


def _bearer(token_file: Path) -> dict[str, str]:
    """Harness reads the token as it loads. A throw would take the user's other providers down too."""
    read = f'process.getBuiltinModule("node:fs").readFileSync({json.dumps(str(token_file))}, "utf8").trim()'
    return js(f'(() => {{ try {{ return "Bearer " + {read} }} catch {{ return "Bearer missing" }} }})()')


def _model(model: Model) -> dict[str, Any]:
    entry = {"id": model.name, "contextWindow": model.window, "maxTokens": _output(model)}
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
        "version": metadata.version("onceway"),
        "profile": choices.profile,
        "bridge": choices.base_url.removesuffix("/v1"),
        "adminTokenFile": str(choices.admin_token_file),
        "goalReview": choices.goal_review,
        "stopOnError": choices.stop_on_error,
        "stopOnReadError": choices.stop_on_read_error,
        "compaction": [] if choices.profile == "headless" else _policies(choices.models),
    }
