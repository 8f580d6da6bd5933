"""The checks of the models that the config and the clients name."""

import asyncio
import shlex
from collections.abc import Collection, Iterator
from contextlib import suppress

from onceway._app import kinds
from onceway._app.context import Context
from onceway._app.doctor import home_files
from onceway._app.doctor.findings import Finding, problem
from onceway._clients import listing
from onceway._core.errors import Problem
from onceway._core.settings import ProviderSettings
from onceway._engine.router import alias_for
from onceway._providers import deepseek_api, local
from onceway._providers.allowance import AccountSettings
from onceway._providers.local import source

Offers = dict[str, Collection[str] | None]  # each provider's ids, where they are known

_CHOICES, _SECONDS = 12, 10


def default_model(context: Context) -> Iterator[Finding]:
    for setting in ("default_model", "small_model"):
        name = getattr(context.config, setting)
        if not _targets(name, context) and (found := _unusable(name, _known(context))):
            fault, choices = found
            remedy = f"In {context.home.config}, set `{setting}` to one of: {', '.join(choices[:_CHOICES])}."
            yield problem(setting.replace("_", " "), fault, remedy)


def own_names(context: Context) -> Iterator[Finding]:
    known = _known(context)
    for name, targets in context.config.models.items():
        for target in targets:
            provider, _, model = target.partition("/")
            if (ids := known[provider]) is not None and model not in ids:
                remedy = f"In {context.home.config}, name one of: {', '.join(list(ids)[:_CHOICES])}."
                yield problem("model names", f"{target}, a target of {name}, is not on offer.", remedy)


def of_a_client(check: str, model: object, setup: str, context: Context) -> Finding | None:
    """A client's settings hold a name, which a provider that was added or removed since may have spoilt."""
    if not isinstance(model, str) or _targets(model, context):
        return None
    offers = _known(context)
    if None in offers.values():
        served = _served(context)
        if listing.find(served, model):
            return None
        for name in (name for name, ids in offers.items() if ids is None):
            offers[name] = [
                each.names[-1].partition("/")[2] for each in served if each.provider == name
            ] or None
    if not (found := _unusable(model, offers)):
        return None
    fault, choices = found
    return problem(
        check, f"Its model {fault}", f"Run `onceway {setup} --default-model {shlex.quote(choices[0])}`."
    )


def _unusable(wanted: str | None, offers: Offers) -> tuple[str, list[str]] | None:
    """Why the bridge would not answer to the name, and some that it would."""
    known = {f"{name}/{model}": model for name, models in offers.items() for model in models or ()}
    if not wanted or not known or wanted in known:
        return None
    sharing = [name for name, model in known.items() if model == wanted]
    if len(sharing) > 1:
        return f"{wanted} is offered by several providers, so it is ambiguous.", sharing
    if not sharing and None not in offers.values():
        return f"{wanted} is not on offer.", list(known)
    return None


def _targets(model: object, context: Context) -> tuple[str, ...]:
    """Empty unless it is one of the user's own names, or fits one of their patterns."""
    own = context.config.models
    alias = alias_for(model, own) if isinstance(model, str) else None
    return own[alias] if alias else ()


def _known(context: Context) -> Offers:
    return {name: _ids(settings, context) for name, settings in context.config.providers.items()}


def _served(context: Context) -> list[listing.Model]:
    if (address := context.home.address()) and (token := home_files.token(context, "api")):
        with suppress(Problem, TimeoutError):
            return asyncio.run(asyncio.wait_for(listing.fetch(f"{address}/v1", token), _SECONDS))
    return []


def on_account(model: object, context: Context) -> bool:
    """Whether this model is an account's. Without one: whether every provider is an account."""
    providers = context.config.providers
    accounts = {name: each for name, each in providers.items() if isinstance(each, AccountSettings)}
    if model is None:
        return accounts == providers
    model = next(iter(_targets(model, context)), model)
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
