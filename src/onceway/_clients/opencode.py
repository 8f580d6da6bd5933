"""OpenCode: one more provider in its configuration."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from onceway._clients import agents, changes
from onceway._clients.agents import NOT_SET_UP, PROVIDER, Choices, Finding, Plan
from onceway._clients.changes import Change
from onceway._clients.documents import Key
from onceway._clients.edits import KEEP, SettingsFile
from onceway._clients.jsonc import Jsonc
from onceway._clients.listing import Model
from onceway._core.errors import Problem

_OUR_PROVIDER: Key = ("provider", PROVIDER)
_MODEL, _SMALL_MODEL = ("model",), ("small_model",)
_NO_TITLES = ("agent", "title", "disable")
_NAMES = ("opencode.json", "opencode.jsonc")
_BLANK = '{\n  "$schema": "https://opencode.ai/config.json"\n}\n'
_REFERENCE = re.compile(r'\{file:([^}"\\\x00-\x1f]+)\}')
_EXPANDED = re.compile(r"\{(env|file):")  # OpenCode replaces these anywhere in the text of the file
_PROXIES = ("HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy")
_PLUGIN = f"""// From `onceway setup opencode`: requests to this machine do not go through a proxy.
export const Onceway = async () => {{
  const names = ["NO_PROXY", "no_proxy"];
  const listed = names.flatMap((name) => process.env[name]?.match(/[^\\s,]+/g) ?? []);
  const hosts = new Set([...listed, ...{json.dumps(agents.LOOPBACK)}]);
  for (const name of names) process.env[name] = hosts.has("*") ? "*" : [...hosts].join(",");
  return {{}};
}};
"""


@dataclass(frozen=True)
class Installation:
    """In both lists, a later file overrides an earlier one."""

    own: Sequence[SettingsFile]  # set-up writes to one of these
    below: Sequence[SettingsFile]
    plugin: Path

    @classmethod
    def locate(cls, env: Mapping[str, str], home: Path | None = None) -> "Installation":
        usual = agents.folder(env, "XDG_CONFIG_HOME", ".config") / "opencode"
        file, extra = (agents.named_path(env, f"OPENCODE_CONFIG{end}") for end in ("", "_DIR"))
        places = [[(home or usual) / name for name in ("config.json", *_NAMES)]]
        if home is None:
            places += [[file]] if file else []
            places += [[extra / name for name in _NAMES]] if extra else []
        below = [path for place in places[:-1] for path in place if path not in places[-1]]
        plugin = (home or extra or usual) / "plugins" / f"{PROVIDER}.js"
        return cls([*map(_file, places[-1])], [*map(_file, below)], plugin)

    def install(self, choices: Choices, env: Mapping[str, str]) -> Plan:
        choices = nameable(choices)
        default, target = self._default(choices), self._target()
        moved = [change for file in self.own if file is not target for change in _withdrawn(file)]
        # With a plugin, OpenCode's start waits for npm. So there is one only where it is needed.
        plugin = _PLUGIN.encode() if _proxied(env) or self.plugin.exists() else None
        return Plan(
            [changes.own_file(self.plugin, plugin), *moved, *target.edit(self.wanted(choices, default))],
            default,
        )

    def undo(self) -> list[Change]:
        return [*(change for file in self.own for change in file.undo()), changes.own_file(self.plugin, None)]

    def check(self, env: Mapping[str, str], base_url: str | None, token: str) -> Finding:
        if self._effective(_OUR_PROVIDER) is None:
            return NOT_SET_UP
        url, key = (self._effective((*_OUR_PROVIDER, "options", name)) for name in ("baseURL", "apiKey"))
        reference = _REFERENCE.fullmatch(str(key))
        if fault := agents.stale("opencode", (url, reference and reference[1]), base_url, token):
            return fault
        if any(value not in (KEEP, self._effective(key)) for key, value in self._lists().items()):
            return agents.again("opencode", "Its settings turn the bridge's provider off.")
        if _proxied(env) and not self.plugin.exists():
            return agents.again("opencode", "It would send the bridge's requests to your proxy.")
        return agents.switched_off(
            self.model, retries=False, titles=any(file.wrote(_NO_TITLES) for file in self.own)
        )

    @property
    def model(self) -> Any:
        """Its default, if that is one of the bridge's."""
        model = self._effective(_MODEL)
        return model.partition("/")[2] if _is_ours(model) else None

    def wanted(self, choices: Choices, default: Model | None) -> dict[Key, Any]:
        return {
            _MODEL: f"{PROVIDER}/{default.name}" if default else KEEP,
            _SMALL_MODEL: f"{PROVIDER}/{(choices.small or default).name}" if default else KEEP,
            **({_NO_TITLES: True} if choices.spares_quota(default) else {}),
            **self._lists(),
            _OUR_PROVIDER: _provider(choices),
        }

    def _target(self) -> SettingsFile:
        there = [file for file in self.own if file.path.exists()]
        return there[-1] if there else self.own[-2:][0]

    def _effective(self, key: Key) -> Any:
        values = (file.get(key) for file in reversed([*self.below, *self.own]))
        return next((value for value in values if value is not None), None)

    def _default(self, choices: Choices) -> Model | None:
        current = self._effective(_MODEL)
        if current and not _is_ours(current) and not choices.chosen:
            return None
        return agents.default_model(choices, str(current or "").partition("/")[2], ours=True)

    def _lists(self) -> dict[Key, Any]:
        """The user's lists of providers, as they must be for ours to load."""
        allowed, barred = ("enabled_providers",), ("disabled_providers",)
        wanted: dict[Key, Any] = {allowed: KEEP, barred: KEEP}
        if isinstance(names := self._effective(allowed), list) and PROVIDER not in names:
            wanted[allowed] = [*names, PROVIDER]
        if isinstance(names := self._effective(barred), list) and PROVIDER in names:
            wanted[barred] = [name for name in names if name != PROVIDER]
        return wanted


def check(env: Mapping[str, str], base_url: str | None, token: str) -> Finding:
    """Offline. Without `base_url`, as when no bridge runs, the address is not compared."""
    return agents.found(lambda: Installation.locate(env).check(env, base_url, token))


def _file(path: Path) -> SettingsFile:
    ours = {_OUR_PROVIDER: bool, _MODEL: _is_ours, _SMALL_MODEL: _is_ours}
    return SettingsFile(path, Jsonc, blank=_BLANK, ours=ours)


def _is_ours(model: Any) -> bool:
    return isinstance(model, str) and model.startswith(f"{PROVIDER}/")


def _withdrawn(file: SettingsFile) -> list[Change]:
    """OpenCode merges its files, so an earlier set-up in another would keep old models on the menu."""
    return file.undo() if file.get(_OUR_PROVIDER) else []


def nameable(choices: Choices) -> Choices:
    models = [model for model in choices.models if not _EXPANDED.search(model.name)]
    if not models or choices.chosen not in (None, *models):
        raise Problem(
            "OpenCode cannot use a model with `{env:` or `{file:` in its name. Nothing was written."
        )
    return choices.only(models)


def _proxied(env: Mapping[str, str]) -> bool:
    return any(env.get(name) for name in _PROXIES) and not {"*", "127.0.0.1"} & {*agents.exempt_hosts(env)}


def _provider(choices: Choices) -> dict[str, Any]:
    reference = f"{{file:{choices.token_file.as_posix()}}}"
    if not _REFERENCE.fullmatch(reference):
        raise Problem(
            f"OpenCode cannot read {choices.token_file}, for a brace, quote or backslash in that path, "
            "so nothing was written. Set ONCEWAY_HOME to a folder with a plainer name."
        )
    headers = {"headers": dict(choices.headers)} if choices.headers else {}
    return {
        "name": agents.GROUP,
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": choices.base_url, "apiKey": reference, **headers},
        "models": {each.name: _model(each) for each in choices.models},
    }


def _model(model: Model) -> dict[str, Any]:
    """OpenCode compacts once less than the output limit is left of the window."""
    entry = {
        "limit": {"context": model.window, "output": agents.output(model)},
        "variants": {effort: {"reasoningEffort": effort} for effort in model.efforts},
    }
    images = {"attachment": True, "modalities": {"input": ["text", "image"], "output": ["text"]}}
    return entry | images if model.images else entry
