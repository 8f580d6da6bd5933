"""One profile of Harness: what set-up changes in it, exports from it, or takes out of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from onceway._clients import agents, changes, diffs, listing
from onceway._clients.agents import PROVIDER
from onceway._clients.changes import Change
from onceway._clients.documents import Key, with_value
from onceway._clients.edits import KEEP, SettingsFile
from onceway._clients.harness import credentials, rows
from onceway._clients.harness.patch import INSERT, POLICIES, Patch
from onceway._clients.harness.rows import DEFAULT_MODEL, OUR_PROVIDER, PLUGIN, Choices
from onceway._clients.harness.yaml_nodes import block, is_js
from onceway._clients.listing import Model
from onceway._core.errors import Problem
from onceway._core.shapes import at
from onceway._system.plugin_reports import Profile

SHIPPED_PLUGIN = Path(__file__).with_name("plugin")
_FILE = "cordis.patch.yml"
_ENTRY = "index.mjs"
_EXPORT = "add --output FILE and start Harness with `--patch FILE`"


@dataclass(frozen=True)
class Installation:
    home: Path  # Harness's
    profile: Profile

    @property
    def folder(self) -> Path:
        return self.home / "profiles" / self.profile

    def default_model(self, offered: Sequence[Model], choices: Choices) -> Model | None:
        """A default that the user has chosen stands, if it would still work. None: another provider's."""
        current = self.effective(DEFAULT_MODEL)
        if choices.chosen is None and current and not rows.is_ours(current):
            return None
        model = choices.chosen or (listing.find(offered, current.get("model")) if current else choices.usual)
        if model is None or model not in choices.models:
            name = model.name if model else current.get("model")
            why = "needs the browser" if model else "is no longer on offer"
            raise Problem(
                f"The default model, {name}, {why}, so nothing was written. "
                f"Name another, as with --default-model {choices.usual.name}."
            )
        return model

    @property
    def model(self) -> Any:
        """Its default, if that is one of the bridge's."""
        default = self.effective(DEFAULT_MODEL)
        return default.get("model") if rows.is_ours(default) else None

    def switched_off(self) -> agents.SwitchedOff | None:
        return agents.switched_off(
            self.model,
            retries=self.effective((*OUR_PROVIDER, "retryPolicy", "maxRetries")) == 0,
            titles=self.patch.wrote(rows.NO_TITLES),
        )

    def install(self, choices: Choices, default: Model | None, token: str) -> list[Change]:
        if self.profile == "desktop" and not self.folder.is_dir():
            raise Problem(
                f"There is no desktop profile in {self.home}. Start the Harness app once, and quit it. "
                "If it keeps its files elsewhere, name that folder with --home."
            )
        wanted = self._wanted(choices, default, f"./{PROVIDER}/{_ENTRY}")
        self._check_layers(wanted)
        key = [credentials.store(self.home, self.profile, token)] if choices.token_in_store else []
        return [*key, *plugin_files(self.folder / PROVIDER), *self.patch.edit(wanted)]

    def undo(self) -> list[Change]:
        plugin = _removal(self.folder / PROVIDER, keep=())
        return [*self.patch.undo(), *plugin, *credentials.remove(self.home, self.profile)]

    def export(self, choices: Choices, default: Model | None, output: Path, plugin: Path) -> list[Change]:
        if output.resolve() in (self.patch.path.resolve(), self._layer.path.resolve()):
            raise Problem(f"--output would replace {output}, which Harness already reads. Name another file.")
        patch, public = self.overlay(choices, default, plugin)
        text = f"{block(patch)}\n"
        # The copy of the user's providers may hold their keys.
        exported = Change(output, changes.read(output), text.encode(), users=True, secret=True, public=public)
        return [*plugin_files(plugin), exported]

    def overlay(self, choices: Choices, default: Model | None, plugin: Path) -> tuple[Any, frozenset[str]]:
        """The rows of a patch to go over all layers, and our own words in them.

        A row's `config` replaces theirs, so it starts as a copy of it.
        """
        wanted = self._wanted(choices, default, str(plugin / _ENTRY))
        if self.effective(disabled := (OUR_PROVIDER[0], "disabled")):
            wanted[disabled] = False
        by_id: dict[str, Any] = {}
        added = []
        for key, value in wanted.items():
            if key[0] == INSERT and self.effective(key):  # a second entry with that id would not load
                by_id[key[1]] = {"config": value["config"]}
            elif key[0] == INSERT:
                added.append({INSERT: [value]})
            elif value is not KEEP:
                by_id = with_value(by_id, *self._over_theirs(key, value))
        return [*({"id": name, **row} for name, row in by_id.items()), *added], diffs.words(wanted)

    def _over_theirs(self, key: Key, value: Any) -> tuple[Key, Any]:
        if not key[2:]:
            return key, value
        below = self._below(key)
        if key == POLICIES:
            held = at(below, key[2])
            others = [each for each in held if not rows.is_ours(each)] if isinstance(held, list) else []
            key, value = key[:-1], [*others, *value]
        return key[:2], with_value(below, key[2:], value)

    def computes_providers(self) -> bool:
        """An export then replaces them."""
        return self._computed(OUR_PROVIDER)

    def _wanted(self, choices: Choices, default: Model | None, plugin: str) -> dict[Key, Any]:
        current = self.effective(DEFAULT_MODEL)
        first: Any = KEEP
        if default and not (rows.is_ours(current) and current.get("model") == default.name):
            first = {"provider": PROVIDER, "model": default.name}
        return {DEFAULT_MODEL: first} | rows.wanted(choices, default, plugin, self.effective)

    def _below(self, key: Key) -> Any:
        config = self.effective(key[:2])
        return config if isinstance(config, dict) and not self._computed(key) else None

    def _computed(self, key: Key) -> bool:
        return any(is_js(self.effective(key[:length])) for length in range(2, len(key)))

    def effective(self, key: Key) -> Any:
        return (self.patch if self._layer.get(key[:2]) is None else self._layer).get(key)

    def _check_layers(self, wanted: Mapping[Key, Any]) -> None:
        layer = self._layer
        for key, value in wanted.items():
            if key[0] == INSERT:
                overridden = bool(layer.get(key) or layer.get((key[1], "config")))
            else:
                overridden = value is not KEEP and layer.get(key[:2]) is not None and layer.get(key) != value
            if overridden:
                row = key[1] if key[0] == INSERT else key[0]
                raise Problem(
                    f"{layer.path} has a row for {row}, which would override the profile's, "
                    f"so nothing was written. Move that row into {self.patch.path}, or {_EXPORT}."
                )
        for row in (OUR_PROVIDER[0], PLUGIN[1]):
            for file in (layer, self.patch):
                if self.effective((row, "disabled")) is True and file.get((row, "disabled")):
                    raise Problem(
                        f"{file.path} disables {row}, which the bridge needs, so nothing was written. "
                        f"Remove that line, or {_EXPORT}."
                    )

    @property
    def patch(self) -> SettingsFile:
        ours = {OUR_PROVIDER: bool, PLUGIN: bool, DEFAULT_MODEL: rows.is_ours}
        advice = f"Put that right. If the file is as you want it, {_EXPORT}."
        return SettingsFile(self.folder / _FILE, Patch, ours=ours, advice=advice)

    @property
    def _layer(self) -> SettingsFile:
        """It applies to every profile, after the profile's own."""
        return SettingsFile(self.home / _FILE, Patch)


def usual_home(env: Mapping[str, str]) -> Path:
    return agents.folder(env, "DSH_HOME", ".dsh")


def plugin_files(folder: Path) -> list[Change]:
    """A copy, so that Harness does not depend on where Python keeps this package."""
    modules = {file.name: file.read_bytes() for file in SHIPPED_PLUGIN.glob("*.mjs")}
    copies = [changes.own_file(folder / name, modules[name]) for name in sorted(modules)]
    return copies + _removal(folder, keep=list(modules))


def _removal(folder: Path, keep: Sequence[str]) -> list[Change]:
    return [changes.own_file(path, None) for path in sorted(folder.glob("*.mjs")) if path.name not in keep]
