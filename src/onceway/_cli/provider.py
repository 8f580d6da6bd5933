"""`onceway provider`."""

import sys
from typing import Annotated

from cyclopts import App, Parameter

from onceway._app import bridge_state, kinds, plugins, provider_edits
from onceway._app.context import Context
from onceway._app.variables import key_variable
from onceway._cli.output import ask_secret, emit, say, table, warn
from onceway._cli.parameters import Flag, Given, Json, Unasked
from onceway._core.errors import Problem
from onceway._core.settings import ProviderSettings
from onceway._providers.allowance import AccountSettings
from onceway._providers.api.settings import shown_key_env

app = App(name="provider", help="Add, list or remove providers.\n\nExample: `onceway provider list`")


@app.command(sort_key=0)
def add(
    name: str,
    /,
    *,
    service: str | None = None,
    kind: str | None = None,
    base_url: str | None = None,
    api_key_env: str | None = None,
    model: Annotated[tuple[str, ...], Parameter(negative=())] = (),
    key_stdin: Flag = False,
    yes: Unasked = False,
    context: Given,
) -> None:
    """Add a provider to the config, and keep its comments. A running bridge takes it up at once.

    At a terminal it asks for a key that is needed and not set. A key goes to `.env` in the home.

    Example: `onceway provider add groq`

    Parameters
    ----------
    name
        The provider's name, as in `name/model`. If it is a service's, that is the service.
    service
        A preset for its kind, address and key variable, such as `openrouter` or `ollama`.
    kind
        Its kind, which may be a plug-in's. With only an address, that is `openai`.
    base_url
        Its address, as its own SDK takes it.
    api_key_env
        The name of the variable that holds its key.
    model
        A model to offer, for a server that does not list its own. Repeat it for each.
    key_stdin
        Read the key from standard input.
    """
    flags = {"service": service, "kind": kind, "base_url": base_url, "api_key_env": api_key_env}
    given: dict[str, object] = {key: value.strip() for key, value in flags.items() if value is not None}
    given |= {"models": [*model]} if model else {}
    wanted = provider_edits.wanted_variable(context, name, given)
    lacking = wanted and not context.env.get(wanted, "").strip()
    key = (
        _read_key(name, optional=not key_stdin)
        if key_stdin or (lacking and not yes and sys.stdin.isatty())
        else None
    )
    added = provider_edits.add(context, name, given, key)
    variable = shown_key_env(key_variable(added.settings) or "")
    say(f"Added {name}, of kind {added.settings.kind}, to {context.home.config}")
    if added.also_named:
        say(f"It now names {' and '.join(added.also_named)} too, which would else be turned off.")
    if key:
        say(f"Its key is {variable} in {context.home.env}")
    elif lacking:
        warn(f"Its key is not set, and a bridge needs it. Put it in {context.home.env}, as {variable}.")
    if kinds.is_plugin(added.settings.kind):
        for each in plugins.faults(context.reread(warn)):
            if each.provider == name:
                warn(str(each))
    if isinstance(added.settings, AccountSettings):
        warn(
            "The site's terms may forbid this use of your account, and accounts have been restricted for it."
        )
        say("`onceway doctor` says what it still needs, such as a sign-in.")
    else:
        say("`onceway doctor --online` tries it, and `onceway models` lists what it offers.")
    _tell_of_the_bridge(context)


@app.command(name="list", sort_key=1)
def list_(*, json: Json = False, context: Given) -> None:
    """List the providers, each with its kind, address and key variable.

    Example: `onceway provider list`
    """
    providers = {**context.config.providers, **context.config.turned_off}
    broken = plugins.faults(context)
    faults = {each.provider: each.fault for each in broken}
    entries = [_entry(name, each, context) | {"fault": faults.get(name)} for name, each in providers.items()]
    if json:
        emit(entries)
    elif not entries:
        say("There is no provider. `onceway provider add --help` shows how to add one.")
    else:
        table(("provider", "kind", "state", "address", "key"), map(_row, entries))
    for each in broken:
        warn(str(each))


@app.command(sort_key=2)
def remove(name: str, /, *, yes: Unasked = False, context: Given) -> None:
    """Remove a provider from the config. Its steps under way end as usual, and its books stay.

    Example: `onceway provider remove work`

    Parameters
    ----------
    name
        The provider's name.
    """
    config = provider_edits.remove(context, name)
    say(f"Removed {name} from {context.home.config}. Any key or sign-in of it stays in the home.")
    say(f"Providers: {', '.join(config.providers) or 'none'}")
    for setting in ("default_model", "small_model"):
        if (getattr(config, setting, None) or "").startswith(f"{name}/"):
            warn(f"`{setting}` still names a model of {name}. Change it in that file.")
    _tell_of_the_bridge(context)


def _read_key(name: str, *, optional: bool) -> str | None:
    try:
        if sys.stdin.isatty():
            key = ask_secret(f"Key for {name}, to keep in the home's .env (not shown): ")
        else:
            key = sys.stdin.buffer.read().decode("utf-8-sig")
    except UnicodeError:
        raise Problem("The key is not UTF-8 text, so nothing was changed.") from None
    if not key.strip() and not optional:
        raise Problem("No key was given on standard input, so nothing was changed.")
    return key.strip() or None


def _tell_of_the_bridge(context: Context) -> None:
    if complaint := bridge_state.complaint(context.home):
        warn(complaint)


def _entry(name: str, settings: ProviderSettings, context: Context) -> dict[str, object]:
    variable = key_variable(settings)
    return {
        "name": name,
        "kind": settings.kind,
        "service": getattr(settings, "service", None),
        "enabled": settings.enabled,
        "base_url": getattr(settings, "base_url", None),
        "api_key_env": variable and shown_key_env(variable),
        "key_set": bool(context.env.get(variable, "").strip()) if variable else None,
    }


def _row(entry: dict[str, object]) -> tuple[object, ...]:
    key = entry["api_key_env"] and f"{entry['api_key_env']}{'' if entry['key_set'] else ' (not set)'}"
    state = "broken" if entry["fault"] else "on" if entry["enabled"] else "off"
    return entry["name"], entry["kind"], state, entry["base_url"], key
