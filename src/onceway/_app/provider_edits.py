"""Add a provider to the config, or remove one."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from onceway._app import config_file, kinds
from onceway._app.config import Config
from onceway._app.config_file import Draft
from onceway._app.context import Context
from onceway._app.variables import key_variable
from onceway._core.errors import Problem
from onceway._core.scrub import is_credential
from onceway._core.settings import ProviderSettings
from onceway._providers.services import presets
from onceway._providers.services.table import SERVICES


@dataclass(frozen=True)
class Added:
    settings: ProviderSettings
    also_named: list[str]  # providers that were on by themselves, and now need a table


def add(context: Context, name: str, given: Mapping[str, object], key: str | None) -> Added:
    """`given` holds the table's keys. `key` goes to the home's .env, and never over another provider's."""
    if key is not None and not is_credential(key):
        raise Problem("A key is one word of printable ASCII, so nothing was changed. Copy the key again.")
    with config_file.editing(context) as draft:
        if name in draft.providers:
            raise Problem(
                f"The config already has a provider named {name}, so nothing was changed. Choose another, "
                f"edit {context.home.config}, or run `onceway provider remove {name}` first."
            )
        also_named = draft.name_automatic(but=name)
        table = dict(table_for(name, given))
        if key is not None:
            table |= _place_for_key(context, draft, name, table, key)
        draft.add(name, table)
        settings = _settings(draft.loaded(), name)
        if key is not None:  # before the config, so that a running bridge never finds the provider without it
            config_file.save_variable(context.home.env, key_variable(settings) or "", key)
    return Added(settings, also_named)


def remove(context: Context, name: str) -> Config:
    """Returns the config as it then is."""
    with config_file.editing(context) as draft:
        _require_no_target(context, name)
        if name not in draft.providers:
            _require_automatic(context, name)
            draft.name_automatic(but=name)
            kind = name
        else:
            kind = draft.providers[name].get("kind") if isinstance(draft.providers[name], dict) else ""
            draft.remove(name)
        if not draft.providers and kind in kinds.AUTOMATIC:  # it would come back by itself, without its caps
            draft.add(kind, {"kind": kind, "enabled": False})
        return draft.loaded()


def table_for(name: str, given: Mapping[str, object]) -> Mapping[str, object]:
    """What the flags leave open, the name or the address tells."""
    if given.get("service", name) == "deepseek" and "kind" not in given:  # its API has a kind of its own
        return {"kind": "deepseek-api", **{key: value for key, value in given.items() if key != "service"}}
    if name in SERVICES and given.get("kind") in (None, *presets.WIRES):
        return {"service": name, **given}
    if "kind" in given or "service" in given or "kind" in presets.filled(given):
        return given
    if kinds.exists(name):
        return {"kind": name, **given}
    if "base_url" in given:
        return {"kind": "openai", **given}
    raise Problem(
        f"Say what {name} is, with --service, --kind or --base-url. Services: {', '.join(SERVICES)}."
    )


def wanted_variable(context: Context, name: str, given: Mapping[str, object]) -> str | None:
    """Where such a provider would look for its key."""
    return key_variable(_alone(context, name, table_for(name, given)))


def _alone(context: Context, name: str, table: Mapping[str, object]) -> ProviderSettings:
    draft = Draft(context, "")
    draft.add(name, table)
    return _settings(draft.loaded(), name)


def _place_for_key(
    context: Context, draft: Draft, name: str, table: Mapping[str, object], key: str
) -> dict[str, object]:
    own = re.sub(r"\W", "_", f"{name.upper()}_API_KEY" if name[0].isalpha() else f"KEY_{name.upper()}")
    usual = key_variable(alone := _alone(context, name, table))
    if not hasattr(alone, "api_key_env"):
        raise Problem(f"A provider of kind {alone.kind} takes no key, so nothing was changed.")
    config = draft.loaded()
    in_use = {key_variable(each) for each in (*config.providers.values(), *config.turned_off.values())}

    def is_free(variable: str) -> bool:
        """One that the environment sets would hide the key, since the environment wins."""
        held = context.env.get(variable, "").strip()
        hidden = context.env.get(variable) != context.saved_env.get(variable) or variable in context.exported
        return held == key or not (hidden or variable in in_use)

    choices = [usual] if "api_key_env" in table else [usual, own]
    if not (variable := next((each for each in choices if each and is_free(each)), None)):
        raise Problem(
            f"{choices[-1]} already stands for another key, in the environment or for another provider, "
            "so nothing was changed. Name a variable of its own with --api-key-env."
        )
    return {} if variable == usual else {"api_key_env": variable}


def _require_no_target(context: Context, name: str) -> None:
    try:
        models = context.config.models
    except Problem:  # the provider may be the very fault
        return
    if users := [
        alias for alias, targets in models.items() if any(t.startswith(f"{name}/") for t in targets)
    ]:
        raise Problem(
            f"{name} is a target of {' and '.join(users)}, so nothing was changed. "
            f"Take it out of [models] in {context.home.config}, or set `enabled = false` for it there."
        )


def _require_automatic(context: Context, name: str) -> None:
    config = context.config
    if name not in config.providers:
        known = ", ".join([*config.providers, *config.turned_off]) or "none"
        raise Problem(f"The config has no provider named {name}. It has: {known}.")
    if name not in kinds.AUTOMATIC:
        raise Problem(
            f"Only the variable {config.overrides[f'providers.{name}.enabled']} turns {name} on. Unset it."
        )


def _settings(config: Config, name: str) -> ProviderSettings:
    return config.providers.get(name) or config.turned_off[name]
