"""Claude Code: the bridge as its gateway, in the user's settings.json."""

import json
import shlex
import sys
from collections.abc import Mapping, Sequence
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

MODEL, _HELPER, _PICKER = ("model",), ("apiKeyHelper",), ("modelPicker",)
_URL = "ANTHROPIC_BASE_URL"
_THROUGH = ", through onceway"
# These would be sent to the bridge in place of its token. A blank in the settings hides the shell's too.
_KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
# These are blanked only where the user has set them.
_ELSEWHERE = tuple(f"CLAUDE_CODE_USE_{cloud}" for cloud in ("BEDROCK", "VERTEX", "FOUNDRY", "MANTLE"))
_SIDE_MODELS = ("ANTHROPIC_SMALL_FAST_MODEL", "CLAUDE_CODE_SUBAGENT_MODEL")
_OTHER_MODELS = (("fallbackModel",), ("advisorModel",), ("availableModels",))
DENIED, _SEARCH = ("permissions", "deny"), "WebSearch"
RETRIES, _NO_TITLE = "CLAUDE_CODE_MAX_RETRIES", "CLAUDE_CODE_DISABLE_TERMINAL_TITLE"
NO_FALLBACK = "CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK"  # with it, any error in a stream ends the task
_NO_SIDE_REQUESTS = {
    _NO_TITLE: "1",
    "CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION": "0",
    "CLAUDE_CODE_ENABLE_AWAY_SUMMARY": "0",
}


@dataclass(frozen=True)
class Installation:
    home: Path  # Claude Code's

    @classmethod
    def locate(cls, env: Mapping[str, str], home: Path | None = None) -> "Installation":
        return cls(home or agents.folder(env, "CLAUDE_CONFIG_DIR", ".claude"))

    def install(self, choices: Choices, env: Mapping[str, str]) -> Plan:
        settings, saved = self._settings, self._saved()
        current = settings.get(MODEL)
        default = agents.default_model(choices, current, ours=current in self._menu())
        planned = settings.edit(wanted(choices, default, saved, self.file.get(DENIED), env))
        ignored = self._ignored(planned[-1].after)
        return Plan(planned, default, [ignored] if ignored else [])

    def undo(self) -> list[Change]:
        return self._settings.undo()

    def check(self, base_url: str | None, token: str) -> Finding:
        if not self._menu():
            return NOT_SET_UP
        has = f"{self._saved().get(_URL)}/v1", _token_file(self.file.get(_HELPER))
        if fault := agents.stale("claude-code", has, base_url, token):
            return fault
        if name := next((name for name in (*_KEYS, *_ELSEWHERE) if self._saved().get(name)), None):
            return agents.again("claude-code", f"{name} in {self.file.path} overrides the set-up.")
        saved = self._saved()
        return self._ignored(changes.read(self.file.path)) or agents.switched_off(
            self.file.get(MODEL),
            retries=saved.get(RETRIES) in (0, "0") or bool(saved.get(NO_FALLBACK)),
            titles=self.file.wrote(("env", _NO_TITLE)),
        )

    @property
    def model(self) -> Any:
        """One of its own names, such as `opus`, stands for the model that set-up gave every family."""
        model = self.file.get(MODEL)
        return model if model in self._menu() else self._saved().get("ANTHROPIC_DEFAULT_SONNET_MODEL")

    def _ignored(self, data: bytes | None) -> str | None:
        try:
            json.loads(data or b"")
        except ValueError:
            return (
                f"Claude Code ignores all of {self.file.path} while it has comments or trailing commas, "
                "and so will not use the bridge. Take them out."
            )
        return None

    def _saved(self) -> dict[str, Any]:
        return variables if isinstance(variables := self.file.get(("env",)), dict) else {}

    def _menu(self) -> list[str]:
        """The models that set-up put on it."""
        options = self.file.get((*_PICKER, "options"))
        rows = [row for row in options if isinstance(row, dict)] if isinstance(options, list) else []
        return [str(row.get("model")) for row in rows if str(row.get("description")).endswith(_THROUGH)]

    @property
    def file(self) -> SettingsFile:
        return SettingsFile(self.home / "settings.json", Jsonc)

    @property
    def _settings(self) -> SettingsFile:
        return self.file.with_menu(MODEL, self._menu())


def check(env: Mapping[str, str], base_url: str | None, token: str) -> Finding:
    """Offline. Without `base_url`, as when no bridge runs, the address is not compared."""
    return agents.found(lambda: Installation.locate(env).check(base_url, token))


def wanted(
    choices: Choices, default: Model, saved: Mapping[str, Any], denied: Any, env: Mapping[str, str]
) -> dict[Key, Any]:
    """`saved` and `denied` are the variables and the denied tools in the user's own settings."""
    # The settings replace the shell's variables, so the shell's exemptions from the proxy are copied in.
    variables = _variables(choices, default) | _hidden(choices, saved, env) | agents.no_proxy(saved, env)
    settings: dict[Key, Any] = {
        _HELPER: shell_command(agents.printing(choices.token_file)),
        MODEL: default.name,
        **dict.fromkeys(_OTHER_MODELS),
        # Auto mode's check runs on Anthropic's servers. Without it, that mode denies shell commands.
        ("disableAutoMode",): "disable",
        **{("env", name): value for name, value in variables.items()},
        _PICKER: {"replaceBuiltInOptions": True, "options": [*map(_option, choices.models)]},
    }
    if not all("messages" in model.web_search for model in (default, choices.small or default)):
        denied = denied if isinstance(denied, list) else []
        settings[DENIED] = KEEP if _SEARCH in denied else [*denied, _SEARCH]
    return settings


def _variables(choices: Choices, default: Model) -> dict[str, Any]:
    retries = choices.retries_on(default)
    return {
        _URL: choices.base_url.removesuffix("/v1"),
        "ANTHROPIC_DEFAULT_HAIKU_MODEL": (choices.small or default).name,
        **{f"ANTHROPIC_DEFAULT_{family}_MODEL": default.name for family in ("SONNET", "OPUS", "FABLE")},
        "CLAUDE_CODE_MAX_CONTEXT_TOKENS": str(default.window),
        # Else the menu's Default is taken to hold a million tokens.
        **({"CLAUDE_CODE_DISABLE_1M_CONTEXT": "1"} if default.window < 1_000_000 else {}),
        "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(agents.output(default)),
        "CLAUDE_CODE_ATTRIBUTION_HEADER": "0",
        **dict.fromkeys(("API_TIMEOUT_MS", "CLAUDE_STREAM_IDLE_TIMEOUT_MS"), str(agents.PATIENCE_MS)),
        **({} if retries is None else {RETRIES: str(retries)}),
        **(_NO_SIDE_REQUESTS if choices.spares_quota(default) else {}),
    }


def _hidden(choices: Choices, saved: Mapping[str, Any], env: Mapping[str, str]) -> dict[str, Any]:
    """The user's variables that would override ours. A side model of the bridge's own may stay."""
    given = {**env, **saved}
    blanks: dict[str, Any] = dict.fromkeys(_KEYS, "")
    for name in (*_ELSEWHERE, "ANTHROPIC_MODEL", *_SIDE_MODELS):
        if name in given:
            blanks[name] = KEEP if name in _SIDE_MODELS and listing.find(choices.models, given[name]) else ""
    return blanks


def _option(model: Model) -> dict[str, str]:
    return {"model": model.name, "description": f"{model.provider}{_THROUGH}"}


def shell_command(words: Sequence[str]) -> str:
    """On Windows either cmd or Git's bash runs it, and both take double quotes."""
    if sys.platform == "win32":
        return " ".join(f'"{word}"' if "\\" in word else word for word in words)
    return shlex.join(words)


def _token_file(helper: Any) -> str | None:
    with suppress(ValueError, IndexError):
        return shlex.split(str(helper or ""))[-1]
    return None
