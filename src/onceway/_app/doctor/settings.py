"""The checks that need the config: the port, and what each provider needs before it can answer."""

import errno
from collections.abc import Iterator

from onceway._app import kinds, snapshot
from onceway._app.context import Context
from onceway._app.doctor.findings import TRY_AGAIN, Finding, fine, problem, warning
from onceway._app.variables import key_variable
from onceway._core.errors import Problem
from onceway._core.scrub import is_credential
from onceway._core.settings import ProviderSettings
from onceway._ledger.ledger import Ledger
from onceway._pricing.settings import Budget
from onceway._providers import gemini_cli, local
from onceway._providers.allowance import AccountSettings
from onceway._providers.api.settings import shown_key_env
from onceway._providers.gemini_cli import surroundings
from onceway._providers.http import is_loopback
from onceway._providers.local import extra, header, source
from onceway._providers.sites.signins import SignInFile
from onceway._providers.tabs.pairing import Pairing
from onceway._store.connection import DATABASE_URL
from onceway._store.database import Server
from onceway._system import ports


def config(context: Context) -> Iterator[Finding]:
    path, providers = context.home.config, context.config.providers
    yield fine("config", str(path) if path.exists() else "There is no file, so the defaults hold.")
    if not providers:
        remedy = f"Set {kinds.DEEPSEEK_KEY}, or name one in {path}; `onceway init` writes a first config."
        yield warning("providers", "No provider is on.", remedy)


def port(context: Context) -> Iterator[Finding]:
    host, number, path = context.config.host, context.config.port, context.home.config
    if address := context.home.address():
        yield fine("port", f"This home's bridge is serving {address}/v1")
    elif not is_loopback(host):  # not tried, since a name would have to be looked up
        remedy = "Start the bridge with `onceway serve --allow-public`, or use the host 127.0.0.1."
        yield warning("port", f"The host {host} is beyond loopback.", remedy)
    elif not (obstacle := ports.obstacle(host, number)):
        yield fine("port", f"Port {number} is free. `onceway serve` starts the bridge.")
    elif obstacle.errno == errno.EADDRINUSE:
        remedy = f"Stop what holds it, or set another `port` in {path}."
        yield problem("port", f"Port {number} is in use, and not by this home's bridge.", remedy)
    else:
        message = f"The bridge cannot listen on {host}, port {number}: {obstacle}."
        yield problem("port", message, f"Set another `host` or `port` in {path}.")


def providers(context: Context) -> Iterator[Finding]:
    for name, settings in context.config.providers.items():
        lack = _lack(name, settings, context) or _refusal(name, settings, context)
        check = f"provider {name}"
        found = "a plug-in adds that" if kinds.is_plugin(settings.kind) else "nothing is missing"
        yield problem(check, *lack) if lack else fine(check, f"Of kind {settings.kind}; {found}.")


def _lack(name: str, settings: ProviderSettings, context: Context) -> tuple[str, str] | None:
    """What is missing, and the remedy."""
    if variable := key_variable(settings):
        return _key_lack(variable, context)
    if settings.kind == "local" and not extra.installed():
        return "The extra `local` is not installed.", f"Run `{extra.install_command()}`."
    if not isinstance(settings, AccountSettings):
        return None
    if isinstance(context.named_store, Server):
        return (
            "An account cannot use a store that is shared.",
            f"Unset {DATABASE_URL}, or turn the account off.",
        )
    if not is_loopback(context.config.host):
        return "An account is served on loopback only.", f"Use the host 127.0.0.1 in {context.home.config}."
    if isinstance(settings, gemini_cli.Settings):
        return _program_lack(settings, context)
    if kinds.in_tab(settings) or SignInFile(context.home.path, name, settings.kind).read():
        return None
    return "No sign-in is saved, or its file is damaged.", f"Run `onceway login {name}`."


def _refusal(name: str, settings: ProviderSettings, context: Context) -> tuple[str, str] | None:
    """What else would keep `serve` from starting. No adapter is started, since that may connect."""
    home = context.home.path
    try:
        Ledger(name, settings, Budget).warm()
        if not context.home.address():  # one that runs checks for itself, on whichever port it has
            snapshot.check_not_itself(name, settings, (context.config.host, context.config.port))
        if isinstance(settings, local.Settings):
            model = source.locate(settings.model, home, context.env)
            if model.repository is None:
                header.check(model.path)
        if kinds.is_plugin(settings.kind) and (plugin := kinds.as_plugin(context.build(name))):
            plugin.given.check()
        if kinds.in_tab(settings) and (home / "pairing-key").exists():
            Pairing.of(home)
    except Problem as refusal:
        return str(refusal), TRY_AGAIN
    return None


def _key_lack(variable: str, context: Context) -> tuple[str, str] | None:
    shown, file = shown_key_env(variable), context.home.env
    if not (key := context.env.get(variable, "").strip()):
        return (
            f"Its key, {shown}, is not set.",
            f"Put {variable if shown == variable else 'NAME'}=… in {file}.",
        )
    if not is_credential(key):
        return f"Its key, {shown}, holds a blank or a character that no key has.", "Copy the key again."
    return None


def _program_lack(settings: gemini_cli.Settings, context: Context) -> tuple[str, str] | None:
    if not surroundings.executable(settings.command, context.home.path, context.env):
        return f"{settings.command} was not found.", "Install it, or set `command` to its whole path."
    if not settings.slugs:
        return "It offers no model.", f"Set its `models` in {context.home.config}."
    return None
