"""The config's `[models]`: names and patterns of the user's own, each with its targets."""

import json
from collections.abc import Mapping
from typing import Any

from onceway._app.schema import BadSetting, convert
from onceway._core.settings import ProviderSettings, Table
from onceway._providers.allowance import AccountSettings


class Alias(Table, frozen=True, kw_only=True):
    targets: tuple[str, ...]  # each as `provider/id`, in the order to try them


def read(
    written: Mapping[str, Any], on: Mapping[str, ProviderSettings], off: Mapping[str, ProviderSettings]
) -> dict[str, tuple[str, ...]]:
    """A target whose provider is turned off is left out, and so is a name that then has none."""
    aliases = {}
    for name, table in written.items():
        key = f"models.{name if name.replace('-', '_').isidentifier() else json.dumps(name)}"
        _check_name(key, name, table)
        targets = tuple(dict.fromkeys(each.strip() for each in convert(table, Alias, key).targets))
        if not targets:
            raise BadSetting(key, f"`{key}.targets` must name at least one, as `provider/id`.")
        for place, target in enumerate(targets):
            _check_target(f"{key}.targets", target, {**on, **off}, first=place == 0)
        if usable := tuple(target for target in targets if target.partition("/")[0] in on):
            aliases[name] = usable
    return aliases


def _check_name(key: str, name: str, table: object) -> None:
    if not name.strip() or not name.isprintable():
        raise BadSetting(key, f"the name in `{key}` must be printable, and not blank.")
    inner = (
        [part for part, value in table.items() if isinstance(value, dict)] if isinstance(table, dict) else []
    )
    if inner and inner[0] != "targets":
        quoted = json.dumps(f"{name}.{inner[0]}")
        raise BadSetting(key, f"a name with a dot needs quotes: [models.{quoted}].")


def _check_target(key: str, target: str, providers: Mapping[str, ProviderSettings], *, first: bool) -> None:
    provider, _, model = target.partition("/")
    shown = json.dumps(target)
    if not model or provider not in providers:
        names = ", ".join(providers) or "none"
        raise BadSetting(key, f"{shown} in `{key}` must be `provider/id`. The providers are: {names}.")
    if not first and isinstance(providers[provider], AccountSettings):
        raise BadSetting(key, f"{shown} in `{key}` is on an account, which can only be a first target.")
