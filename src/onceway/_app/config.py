"""The config file, with the environment laid over it."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import Annotated, Any

from msgspec import Meta, field, structs

from onceway._app import aliases, kinds, variables
from onceway._app.schema import BadSetting, convert
from onceway._clients.documents import likely_cause
from onceway._core.errors import Problem
from onceway._core.settings import Diagnostics, Journal, ProviderSettings, Table
from onceway._providers.services import presets
from onceway._providers.services.table import SERVICES
from onceway._system.files import read_text

# A name goes into model ids, file names and the commands that stops suggest.
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")


class _File(Table, frozen=True, kw_only=True):
    host: str = "127.0.0.1"
    """The address to listen on. One beyond loopback needs `serve --allow-public`."""
    port: Annotated[int, Meta(ge=0, le=65_535)] = 8000
    """The port to listen on, or 0 for any free one."""
    default_model: str | None = None
    """For `launch`, `ask`, `excerpt` and a first `setup`. Without it, the first model on offer."""
    small_model: str | None = None
    """For clients' titles and other side requests. Without it, the default model."""
    titles: bool = True
    """Keep each task's title, the start of what the user typed, and its folder. `false` removes all."""
    shutdown_timeout: Annotated[float, Meta(ge=0, le=86_400)] = 30
    """Seconds that sent attempts get to finish after SIGTERM or Ctrl-C."""
    journal: Journal = "stops"
    """Whose requests are kept: those of steps that stopped, or with `"full"` of every step."""
    diagnostics: Diagnostics = Diagnostics()
    models: dict[str, Any] = field(default_factory=dict)
    """Names and patterns of the user's own. Each is a table with a list of `targets`."""
    providers: dict[str, Any] = field(default_factory=dict)


_ONLY_AT_THE_TOP = ("default_model", "small_model", "titles", "shutdown_timeout")


@dataclass(frozen=True)
class Config:
    host: str
    port: int
    default_model: str | None
    small_model: str | None
    titles: bool
    shutdown_timeout: float
    journal: Journal
    diagnostics: Diagnostics
    providers: Mapping[str, ProviderSettings]  # those that are turned on
    turned_off: Mapping[str, ProviderSettings]
    models: Mapping[str, tuple[str, ...]]  # names and patterns of the user's own, with their targets
    overrides: Mapping[str, str]  # the variable that set a dotted key


def load(path: Path, env: Mapping[str, str]) -> Config:
    return parse(read_text(path) if path.exists() else "", env, path)


def keeps_titles(path: Path) -> bool:
    """Whatever is wrong with the other settings."""
    return not path.exists() or document(read_text(path), path).get("titles") is not False


def document(text: str, path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise Problem(f"{path} is not valid TOML: {error}.{likely_cause(text, str(error))}") from None
    except (ValueError, RecursionError):
        raise Problem(f"{path} holds a number that is too long, or a value nested too deeply.") from None


def parse(text: str, env: Mapping[str, str], path: Path) -> Config:
    written = document(text, path)
    overrides = variables.override_top(written, env)
    try:
        file = convert(written, _File)
        providers: dict[str, ProviderSettings] = {}
        turned_off: dict[str, ProviderSettings] = {}
        for name, table in _tables(file.providers, env).items():
            overrides |= variables.override_provider(name, table, env)
            if table.get("unattended") is True:
                table.setdefault("repair", True)
            settings = convert(table, kinds.settings_of(table["kind"]), f"providers.{name}")
            (providers if settings.enabled else turned_off)[name] = settings
        _check_one_account_each(providers)
        models = aliases.read(file.models, providers, turned_off)
    except BadSetting as error:
        sources = [variable for key, variable in overrides.items() if f"{key}.".startswith(f"{error.key}.")]
        also = f" Variables that set it: {', '.join(sources)}." if sources else ""
        within, _, last = error.key.rpartition(".")
        if within and last in _ONLY_AT_THE_TOP:
            also += f" `{last}` belongs above the file's first table."
        raise Problem(f"{path}: {error}{also}") from None
    top = structs.asdict(file)
    del top["providers"], top["models"]
    return Config(
        **top,
        providers=MappingProxyType(providers),
        models=MappingProxyType(models),
        turned_off=MappingProxyType(turned_off),
        overrides=MappingProxyType(overrides),
    )


def _tables(written: dict[str, Any], env: Mapping[str, str]) -> dict[str, variables.Table]:
    for name, table in written.items():
        key = f"providers.{name}"
        if not isinstance(table, dict):
            raise BadSetting(key, f"`{key}` must be a table. Give each provider a name: [providers.work].")
        if not _NAME.fullmatch(name):
            raise BadSetting(
                key, f"the name in `{key}` may hold only letters, digits, and . _ or - after those."
            )
    filled = {name: _with_preset(f"providers.{name}", table) for name, table in written.items()}
    tables = filled or {kind: {"kind": kind} for kind in kinds.automatic(env)}
    for site in variables.sites_turned_on(env):
        if all(table["kind"] != kinds.SITES[site] for table in tables.values()):
            tables.setdefault(site, {"kind": kinds.SITES[site]})
    return tables


def _with_preset(key: str, written: variables.Table) -> variables.Table:
    table = presets.filled(written)
    if "service" in table and table["service"] not in [*SERVICES]:
        raise _none_of(f"{key}.service", SERVICES)
    if not kinds.exists(table.get("kind")):
        other_way = "Or install the plug-in that adds it." if "kind" in table else "Or name a `service`."
        raise _none_of(f"{key}.kind", dict.fromkeys([*kinds.MODULES, *kinds.of_plugins()]), other_way)
    return table


def _none_of(key: str, allowed: Iterable[str], other_way: str = "") -> BadSetting:
    names = ", ".join(f'"{name}"' for name in allowed)
    return BadSetting(key, f"`{key}` must be one of {names}. {other_way}".rstrip())


def _check_one_account_each(providers: Mapping[str, ProviderSettings]) -> None:
    for kind in kinds.SITES.values():
        names = [f"`providers.{name}`" for name, settings in providers.items() if settings.kind == kind]
        if len(names) > 1:
            raise BadSetting(
                "", f"{' and '.join(names)} are of kind {kind}. A site takes one account, so keep one."
            )
