"""The check of `default_model`, against the models that are known without asking a server."""

from collections.abc import Collection, Iterator

from onceway._app import kinds
from onceway._app.context import Context
from onceway._app.doctor.findings import Finding, problem
from onceway._core.settings import ProviderSettings
from onceway._providers import deepseek_api, local
from onceway._providers.allowance import AccountSettings
from onceway._providers.local import source


def default_model(context: Context) -> Iterator[Finding]:
    wanted = context.config.default_model
    offers = {name: _ids(settings, context) for name, settings in context.config.providers.items()}
    known = {f"{name}/{model}": model for name, models in offers.items() for model in models or ()}
    if not wanted or not known or wanted in known:
        return
    sharing = [name for name, model in known.items() if model == wanted]
    if len(sharing) > 1:
        fault, choices = "is offered by several providers", sharing
    elif not sharing and None not in offers.values():
        fault, choices = "is not on offer", list(known)
    else:
        return
    remedy = f"In {context.home.config}, set `default_model` to one of: {', '.join(choices)}."
    yield problem("default model", f"{wanted} {fault}.", remedy)


def on_account(model: object, context: Context) -> bool:
    """Whether this model is an account's. Without one: whether every provider is an account."""
    providers = context.config.providers
    accounts = {name: each for name, each in providers.items() if isinstance(each, AccountSettings)}
    if model is None:
        return accounts == providers
    ids = ((name, each) for name, settings in accounts.items() for each in _ids(settings, context) or ())
    return any(model in (each, f"{name}/{each}") for name, each in ids)


def _ids(settings: ProviderSettings, context: Context) -> Collection[str] | None:
    """None if only the provider's server can tell."""
    if kinds.in_tab(settings):
        return [settings.kind]
    if isinstance(settings, local.Settings):
        return [source.locate(settings.model, context.home.path, context.env).id]
    if isinstance(settings, deepseek_api.Settings):
        return settings.models or [model.id for model in deepseek_api.MODELS]
    return getattr(settings, "models", None)
