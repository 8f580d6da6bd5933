"""Which provider a model's name leads to. A model answers to `id` and to `provider/id`."""

import asyncio
from collections import Counter
from collections.abc import Sequence

from msgspec import structs

from onceway._core.clients import OWNER
from onceway._core.errors import Stop
from onceway._core.wording import neutral, printable
from onceway._engine.logs import log
from onceway._engine.routed import EnabledProvider
from onceway._providers.allowance import AccountSettings
from onceway._providers.protocol import Model

Offer = tuple[EnabledProvider, Model]

_SUGGESTIONS = 8
_PROMPTS_IN_A_WINDOW = 3
_BYTES_IN_A_TOKEN = 4


class Router:
    def __init__(self, routes: Sequence[EnabledProvider]) -> None:
        self.routes = {route.name: route for route in routes}
        self._shared = {route.name: route for route in routes if not route.account}

    async def listing(self, client: str) -> dict[str, Offer]:
        """Every name on offer to this client. A provider that cannot say what it has is left out."""
        found = await asyncio.gather(*(_offers(route, {}) for route in self._open_to(client).values()))
        offers = [(route, model) for each in found for route, model in each if model.listed]
        owners = Counter(model.id for _, model in offers)
        short = {model.id: (route, model) for route, model in offers if owners[model.id] == 1}
        return short | {f"{route.name}/{model.id}": (route, model) for route, model in offers}

    async def resolve(self, name: str, client: str) -> Offer:
        routes = self._open_to(client)
        failures: dict[str, tuple[EnabledProvider, Stop]] = {}
        provider, _, rest = name.partition("/")
        if rest and (route := routes.get(provider)):
            for offer in await _offers(route, failures):
                if offer[1].id == rest:
                    return offer
        offers = [offer for route in routes.values() for offer in await _offers(route, failures)]
        match [offer for offer in offers if offer[1].id == name]:
            case [only]:
                return only
            case [] if client != OWNER and await self._on_an_account(name):
                raise _owners_alone()
            case [] if failures:
                return _unlisted(name, failures)
            case []:
                raise _not_found(name, "is not one that this bridge offers", offers)
            case several:
                raise _not_found(name, "is offered by several providers, so it needs the long form", several)

    def _open_to(self, client: str) -> dict[str, EnabledProvider]:
        """An account serves its owner alone."""
        return self.routes if client == OWNER else self._shared

    async def _on_an_account(self, name: str) -> bool:
        offers = [offer for each in self.routes.values() if each.account for offer in await _offers(each, {})]
        return any(name in (model.id, f"{route.name}/{model.id}") for route, model in offers)


async def _offers(route: EnabledProvider, failures: dict[str, tuple[EnabledProvider, Stop]]) -> list[Offer]:
    try:
        return [(route, _with_window(route, model)) for model in await route.adapter.models()]
    except Stop as stop:
        log.debug("provider %s gave no model list: %s", route.name, stop.code)
        failures[route.name] = route, stop
        return []


def _unlisted(name: str, failures: dict[str, tuple[EnabledProvider, Stop]]) -> Offer:
    """A stored reply is replayed even while its provider is down. Anything else then meets the outage."""
    provider, _, rest = name.partition("/")
    named = bool(rest) and provider in failures
    route, stop = failures[provider] if named else next(iter(failures.values()))
    if not stop.retryable or not (named or len(failures) == 1):
        raise stop
    return route, Model(printable(rest if named else name))


def _with_window(route: EnabledProvider, model: Model) -> Model:
    """Sites publish no window. Clients compact by this one, so that a rebuilt prompt still fits.

    With branching, only a summary and the history's tail are ever rebuilt. Without, the request for
    the summary is a rebuild of nearly all of it.
    """
    settings = route.settings
    if model.context_window or not isinstance(settings, AccountSettings):
        return model
    prompts = _PROMPTS_IN_A_WINDOW if route.adapter.profile.memory == "tree" else 1
    size = min(settings.conversation_bytes, prompts * settings.max_prompt_bytes)
    return structs.replace(model, context_window=size // _BYTES_IN_A_TOKEN)


def _owners_alone() -> Stop:
    message = "That model is on the owner's own account, which a named token cannot use. Nothing was sent."
    return Stop("forbidden", message, "Ask for one that `/v1/models` lists.", status=403, param="model")


def _not_found(name: str, complaint: str, offers: Sequence[Offer]) -> Stop:
    names = [neutral(f"{route.name}/{model.id}") for route, model in offers if model.listed]
    some = ", ".join([name for name in names if name][:_SUGGESTIONS])
    remedy = (
        f"Ask for one such as: {some}." if some else "Run `onceway status` to see which providers are on."
    )
    subject = f"The model {neutral(name, 'asked for')}"
    return Stop(
        "model_not_found", f"{subject} {complaint}. Nothing was sent.", remedy, status=404, param="model"
    )
