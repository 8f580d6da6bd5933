"""Codex: our provider in its config.toml, a catalogue of our models, and a line in its .env."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from onceway._clients import agents, changes, codex_catalog, listing
from onceway._clients.agents import NOT_SET_UP, PROVIDER, Choices, Finding, Plan
from onceway._clients.changes import Change
from onceway._clients.documents import Key
from onceway._clients.edits import KEEP, SettingsFile
from onceway._clients.listing import Model
from onceway._clients.toml import Toml

OUR_PROVIDER: Key = ("model_providers", PROVIDER)
MODEL, _IN_USE, _CATALOG = ("model",), ("model_provider",), ("model_catalog_json",)
_MEMORY_MODELS = (("memories", "extract_model"), ("memories", "consolidation_model"))
_OPTIONAL_MODELS = (("review_model",), ("agents", "default_subagent_model"))  # else the session's own
EFFORT = ("model_reasoning_effort",)
WINDOW, COMPACT_AT = (
    ("model_context_window",),
    ("model_auto_compact_token_limit",),
)  # these beat the catalogue
# Codex expands the variables as it starts, so the user's own exemptions hold, whatever they are then.
_NO_PROXY: Key = (f'NO_PROXY="{",".join(agents.LOOPBACK)},${{NO_PROXY}},${{no_proxy}}" # onceway',)


class _Lines:
    """A key is a whole line, which is there or not."""

    def __init__(self, text: str) -> None:
        self._lines = text.split("\n")

    def get(self, key: Key) -> Any:
        return any(line.strip() == key[0] for line in self._lines) or None

    def set(self, key: Key, value: Any) -> None:
        self._lines[-1:] = [*filter(None, self._lines[-1:]), key[0], ""]

    def delete(self, key: Key) -> None:
        self._lines = [line for line in self._lines if line.strip() != key[0]]

    def text(self) -> str:
        return "\n".join(self._lines)


@dataclass(frozen=True)
class Installation:
    home: Path  # Codex's

    @classmethod
    def locate(cls, env: Mapping[str, str], home: Path | None = None) -> "Installation":
        return cls(home or agents.folder(env, "CODEX_HOME", ".codex"))

    def install(self, choices: Choices) -> Plan:
        config = self.config
        current = config.get(MODEL)
        default = agents.default_model(choices, current, ours=current in self._menu)
        settings = wanted(choices, default, self._catalog, config)
        if self._menu and config.menu[EFFORT] == ["none"] and config.get(EFFORT) == "none":
            settings[EFFORT] = None  # the menu had no other, so the user did not choose it
        planned = [
            changes.own_file(self._catalog, codex_catalog.written(choices.models)),
            *self._variables.edit({_NO_PROXY: True}),
            *config.edit(settings),
        ]
        return Plan(planned, default)

    def undo(self) -> list[Change]:
        return [*self.config.undo(), *self._variables.undo(), changes.own_file(self._catalog, None)]

    def check(self, base_url: str | None, token: str) -> Finding:
        config = self.config
        if config.get(OUR_PROVIDER) is None:
            return NOT_SET_UP
        arguments = config.get((*OUR_PROVIDER, "auth", "args"))
        token_file = str(arguments[-1]) if arguments and isinstance(arguments, list) else None
        has = config.get((*OUR_PROVIDER, "base_url")), token_file
        if fault := agents.stale("codex", has, base_url, token):
            return fault
        if config.get(_IN_USE) != PROVIDER:
            return agents.again("codex", "Its `model_provider` is not the bridge.")
        if config.get(_CATALOG) == str(self._catalog) and not self._menu:
            return agents.again("codex", f"{self._catalog} is missing or damaged.")
        retries = config.get((*OUR_PROVIDER, "stream_max_retries"))
        return agents.switched_off(config.get(MODEL), retries=retries == 0)

    @property
    def model(self) -> Any:
        return self.config.get(MODEL)

    @property
    def _catalog(self) -> Path:
        return self.home / PROVIDER / "models.json"

    @property
    def _menu(self) -> list[str]:
        return codex_catalog.names(changes.read(self._catalog))

    @property
    def config(self) -> SettingsFile:
        ours = {
            OUR_PROVIDER: bool,
            _IN_USE: lambda name: name == PROVIDER,
            _CATALOG: lambda path: path == str(self._catalog),
        }
        file = SettingsFile(self.home / "config.toml", Toml, ours=ours).with_menu(MODEL, self._menu)
        return replace(file, menu={EFFORT: codex_catalog.efforts(changes.read(self._catalog))})

    @property
    def _variables(self) -> SettingsFile:
        return SettingsFile(self.home / ".env", _Lines, ours={_NO_PROXY: bool})


def check(env: Mapping[str, str], base_url: str | None, token: str) -> Finding:
    """Offline. Without `base_url`, as when no bridge runs, the address is not compared."""
    return agents.found(lambda: Installation.locate(env).check(base_url, token))


def wanted(choices: Choices, default: Model, catalog: Path, config: SettingsFile) -> dict[Key, Any]:
    retries = choices.retries_on(default)
    return {
        MODEL: default.name,
        _IN_USE: PROVIDER,
        _CATALOG: str(catalog),
        EFFORT: KEEP if config.get(EFFORT) in default.efforts else None,
        **dict.fromkeys((WINDOW, COMPACT_AT)),
        **({} if "responses" in default.web_search else {("web_search",): "disabled"}),
        **({} if retries is None else {("features", "unbounded_connection_retries"): False}),
        **({("tui", "auto_recap"): False} if choices.spares_quota(default) else {}),
        **dict.fromkeys(_MEMORY_MODELS, (choices.small or default).name),
        **{key: KEEP if listing.find(choices.models, config.get(key)) else None for key in _OPTIONAL_MODELS},
        OUR_PROVIDER: _provider(choices, retries),
    }


def _provider(choices: Choices, retries: int | None) -> dict[str, Any]:
    """Codex's two counts of retries multiply, so one of them is 0 where the number matters."""
    command, *arguments = agents.printing(choices.token_file)
    return {
        "name": agents.GROUP,
        "base_url": choices.base_url,
        "wire_api": "responses",
        **({} if retries is None else {"request_max_retries": 0, "stream_max_retries": retries}),
        "stream_idle_timeout_ms": agents.PATIENCE_MS,
        "auth": {"command": command, "args": arguments},
        **({"http_headers": dict(choices.headers)} if choices.headers else {}),
    }
