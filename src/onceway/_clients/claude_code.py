"""Claude Code: the bridge as its gateway, in the user's settings.json."""

import json
import shlex
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from onceway._clients import agents, changes, listing
from onceway._clients.agents import NOT_SET_UP, Choices, Finding, Plan
from onceway._clients.changes import Change
from onceway._clients.documents import Key
from onceway._clients.edits import KEEP, SettingsFile
from onceway._clients.jsonc import Jsonc
from onceway._clients.listing import Model

_MODEL, _HELPER, _PICKER = ("model",), ("apiKeyHelper",), ("modelPicker",)
_URL = "ANTHROPIC_BASE_URL"
_THROUGH = ", through onceway"
_FAMILIES = ("HAIKU", "SONNET", "OPUS", "FABLE")
# These would be sent to the bridge in place of its token. A blank in the settings hides the shell's too.
_KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
# These are blanked only where the user has set them.
_ELSEWHERE = tuple(f"CLAUDE_CODE_USE_{cloud}" for cloud in ("BEDROCK", "VERTEX", "FOUNDRY", "MANTLE"))
_SIDE_MODELS = ("ANTHROPIC_SMALL_FAST_MODEL", "CLAUDE_CODE_SUBAGENT_MODEL")
_OTHER_MODELS = (("fallbackModel",), ("advisorModel",), ("availableModels",))
_QUIET = {
    "CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK": "1",  # a resend that the count of retries does not cover
    "CLAUDE_CODE_DISABLE_TERMINAL_TITLE": "1",
    "CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION": "0",
    "CLAUDE_CODE_ENABLE_AWAY_SUMMARY": "0",
    "CLAUDE_CODE_ATTRIBUTION_HEADER": "0",
    "API_TIMEOUT_MS": str(agents.PATIENCE_MS),
}


@dataclass(frozen=True)
class Installation:
    home: Path  # Claude Code's

    @classmethod
    def locate(cls, env: Mapping[str, str], home: Path | None = None) -> "Installation":
        return cls(home or agents.folder(env, "CLAUDE_CONFIG_DIR", ".claude"))

    def install(self, choices: Choices, env: Mapping[str, str]) -> Plan:
        settings, saved = self._settings, self._saved()
        current = settings.get(_MODEL)
        default = agents.default_model(choices, current, ours=current in self._menu())
        variables = _variables(choices, default) | _hidden(choices, saved, env) | _no_proxy(saved, env)
        wanted: dict[Key, Any] = {
            _HELPER: _helper(choices.token_file),
            _MODEL: default.name,
            **dict.fromkeys(_OTHER_MODELS),
            # Auto mode's check runs on Anthropic's servers. Without it, that mode denies shell commands.
            ("disableAutoMode",): "disable",
            **{("env", name): value for name, value in variables.items()},
            _PICKER: {"replaceBuiltInOptions": True, "options": [*map(_option, choices.models)]},
        }
        planned = settings.edit(wanted)
        ignored = self._ignored(planned[-1].after)
        return Plan(planned, default, [ignored] if ignored else [])

    def undo(self) -> list[Change]:
        return self._settings.undo()

    def check(self, base_url: str | None, token: str) -> Finding:
        if not self._menu():
            return NOT_SET_UP
        has = f"{self._saved().get(_URL)}/v1", _token_file(self._file.get(_HELPER))
        if fault := agents.stale("claude-code", has, base_url, token):
            return fault
        if name := next((name for name in (*_KEYS, *_ELSEWHERE) if self._saved().get(name)), None):
            return agents.again("claude-code", f"{name} in {self._file.path} overrides the set-up.")
        return self._ignored(changes.read(self._file.path))

    def _ignored(self, data: bytes | None) -> str | None:
        try:
            json.loads(data or b"")
        except ValueError:
            return (
                f"Claude Code ignores all of {self._file.path} while it has comments or trailing commas, "
                "and so will not use the bridge. Take them out."
            )
        return None

    def _saved(self) -> dict[str, Any]:
        return variables if isinstance(variables := self._file.get(("env",)), dict) else {}

    def _menu(self) -> list[str]:
        """The models that set-up put on it."""
        options = self._file.get((*_PICKER, "options"))
        rows = [row for row in options if isinstance(row, dict)] if isinstance(options, list) else []
        return [str(row.get("model")) for row in rows if str(row.get("description")).endswith(_THROUGH)]

    @property
    def _file(self) -> SettingsFile:
        return SettingsFile(self.home / "settings.json", Jsonc)

    @property
    def _settings(self) -> SettingsFile:
        return self._file.with_menu(_MODEL, self._menu())


def check(env: Mapping[str, str], base_url: str | None, token: str) -> Finding:
    """Offline. Without `base_url`, as when no bridge runs, the address is not compared."""
    return agents.found(lambda: Installation.locate(env).check(base_url, token))


def _variables(choices: Choices, default: Model) -> dict[str, Any]:
    return {
        _URL: choices.base_url.removesuffix("/v1"),
        **{f"ANTHROPIC_DEFAULT_{family}_MODEL": default.name for family in _FAMILIES},
        "CLAUDE_CODE_MAX_CONTEXT_TOKENS": str(default.window),
        "CLAUDE_CODE_DISABLE_1M_CONTEXT": "1",  # else the menu's Default is taken to hold a million tokens
        "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(agents.output(default)),
        "CLAUDE_CODE_MAX_RETRIES": str(choices.retries),
        **_QUIET,
    }


def _hidden(choices: Choices, saved: Mapping[str, Any], env: Mapping[str, str]) -> dict[str, Any]:
    """The user's variables that would override ours. A side model of the bridge's own may stay."""
    given = {**env, **saved}
    blanks: dict[str, Any] = dict.fromkeys(_KEYS, "")
    for name in (*_ELSEWHERE, "ANTHROPIC_MODEL", *_SIDE_MODELS):
        if name in given:
            blanks[name] = KEEP if name in _SIDE_MODELS and listing.find(choices.models, given[name]) else ""
    return blanks


def _no_proxy(saved: Mapping[str, Any], env: Mapping[str, str]) -> dict[str, Any]:
    """The settings replace the shell's variables, so the shell's exemptions are copied in."""
    hosts = dict.fromkeys([*agents.exempt_hosts(saved), *agents.exempt_hosts(env), *agents.LOOPBACK])
    return dict.fromkeys(("NO_PROXY", "no_proxy"), "*" if "*" in hosts else ",".join(hosts))


def _option(model: Model) -> dict[str, str]:
    return {"model": model.name, "description": f"{model.provider}{_THROUGH}"}


def _helper(token_file: Path) -> str:
    *command, path = agents.printing(token_file)
    return " ".join([*command, f'"{path}"' if sys.platform == "win32" else shlex.quote(path)])


def _token_file(helper: Any) -> str | None:
    with suppress(ValueError, IndexError):
        return shlex.split(str(helper or ""))[-1]
    return None
