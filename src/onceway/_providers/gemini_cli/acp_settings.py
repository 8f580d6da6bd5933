"""The settings that make `gemini` a model and no more: no tools, and one request for each prompt.

They go into the working folder. A file named as the system's settings is skipped unless root owns it.
"""

from collections.abc import Mapping
from pathlib import Path

from onceway._core import limits
from onceway._providers.gemini_cli.surroundings import tail

_FIXED: dict[str, dict[str, object]] = {
    "tools": {"core": [], "discoveryCommand": "", "sandbox": False, "useRipgrep": False},
    "mcp": {"serverCommand": ""},
    "hooksConfig": {"enabled": False},
    "skills": {"enabled": False},
    "ide": {"enabled": False},
    "context": {"includeDirectoryTree": False},
    "advanced": {"ignoreLocalEnv": True},  # else it would load the .env of the bridge's home
    "privacy": {"usageStatisticsEnabled": False},
    "billing": {"overageStrategy": "never"},
    "general": {
        "maxAttempts": 1,
        "retryFetchErrors": False,
        "enableAutoUpdate": False,
        "enableAutoUpdateNotification": False,
        "checkpointing": {"enabled": False},
    },
    # Each of these would otherwise be a further request.
    "model": {
        "maxSessionTurns": 1,
        "disableLoopDetection": True,
        "skipNextSpeakerCheck": True,
        "compressionThreshold": 100,
    },
    "experimental": {
        "enableAgents": False,
        "autoMemory": False,
        "contextManagement": False,
        "generalistProfile": False,
        "powerUserProfile": False,
        "dynamicModelConfiguration": True,  # so that `modelConfigs` counts
    },
}
# Version 0.72 sends these to a newer model whatever its settings say, and does not tell.
REROUTED = frozenset({"gemini-3-flash", "gemini-3.5-flash", "gemini-3.1-flash-lite"})
_FAILURES = ("terminal", "transient", "not_found", "unknown")


def settings_for(slug: str, env: Mapping[str, str]) -> dict[str, object]:
    settings: dict[str, object] = {**_FIXED, "modelConfigs": _pinned(slug)}
    if not _has_chosen_sign_in(env):
        # It opens a conversation with a key by default, but goes on with one only if that is said.
        settings["security"] = {"auth": {"selectedType": "gemini-api-key"}}
    return settings


def _pinned(slug: str) -> dict[str, object]:
    """Its own tables swap some models for others, and give some ten attempts whatever `maxAttempts` says."""
    only = {
        "model": slug,
        "isLastResort": True,
        "maxAttempts": 1,
        "actions": dict.fromkeys(_FAILURES, "prompt"),
        "stateTransitions": dict.fromkeys(_FAILURES, "terminal"),
    }
    return {
        "modelDefinitions": {slug: {"isPreview": False}},
        "modelIdResolutions": {slug: {"default": slug, "contexts": []}},
        "modelChains": {chain: [only] for chain in ("default", "preview", "lite")},
    }


def _has_chosen_sign_in(env: Mapping[str, str]) -> bool:
    home = env.get("GEMINI_CLI_HOME") or env.get("USERPROFILE") or env.get("HOME") or Path.home()
    return '"selectedType"' in tail(Path(home, ".gemini", "settings.json"), limits.MIB)
