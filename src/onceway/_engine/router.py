"""Which targets a model's name leads to."""

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from msgspec import structs

from onceway._core.clients import OWNER
from onceway._core.errors import Stop
from onceway._core.wording import neutral, printable
from onceway._engine.logs import log
from onceway._engine.routed import Destination, EnabledProvider, Target
from onceway._providers.protocol import Model

Aliases = Mapping[str, Sequence[str]]  # names and patterns of the user's own, each with its `provider/id`s
_Failures = dict[str, tuple[EnabledProvider, Stop]]

_SUGGESTIONS = 8


class Router:
    def __init__(self, providers: Sequence[EnabledProvider], aliases: Aliases | None = None) -> None:
        self.providers = {provider.name: provider for provider in providers}
        self._shared = {each.name: each for each in providers if not each.backend.traits.owner_only}
        self._aliases = aliases or {}

    async def listing(self, client: str) -> dict[str, Target]:
        """Every name on offer to this client. A provider that cannot say what it has is left out."""
        found = await asyncio.gather(*(_targets(each, {}) for each in self._open_to(client).values()))
        every = {target.name: target for each in found for target in each}
        listed = {name: target for name, target in every.items() if target.model.listed}
        owners = Counter(target.model.id for target in listed.values())
        short = {target.model.id: target for target in listed.values() if owners[target.model.id] == 1}
        own = {
            alias: _smallest(targets)
            for alias, names in self._aliases.items()
            if not _is_pattern(alias) and (targets := [every[name] for name in names if name in every])
        }
        return own | {name: target for name, target in short.items() if name not in own} | listed

    async def resolve(self, name: str, client: str) -> Destination:
        """As `provider/id`, as a name of the user's own, as a provider's id, and then by the patterns."""
        providers = self._open_to(client)
        failures: _Failures = {}
        if target := await _named(name, providers, failures):
            return Destination((target,))
        if name in self._aliases:
            return await self._through(name, name, client)
        named = bool(failures)  # its provider is down, so the name can mean no other
        offers = (
            [] if named else [each for one in providers.values() for each in await _targets(one, failures)]
        )
        matches = [target for target in offers if target.model.id == name]
        matches = [target for target in matches if target.model.listed] or matches
        if len(matches) == 1:
            return Destination((matches[0],))
        if matches:
            raise _not_found(name, "is offered by several providers, so it needs the long form", matches)
        if not named and (pattern := alias_for(name, self._aliases)):
            return await self._through(name, pattern, client)
        if client != OWNER and await self._is_the_owners(name):
            raise _owners_alone()
        if failures and (named or name.partition("/")[0] not in providers):
            return Destination((_unlisted(name, failures, named=named),))
        raise _not_found(name, "is not one that this bridge offers", offers)

    async def _through(self, name: str, alias: str, client: str) -> Destination:
        """A target whose provider is down stays, so that the step meets the outage and falls back."""
        providers, targets = self._open_to(client), []
        for each in self._aliases[alias]:
            failures: _Failures = {}
            if target := await _named(each, providers, failures):
                targets.append(target)
            targets += [Target(provider, Model(each.partition("/")[2])) for provider, _ in failures.values()]
        if targets:
            return Destination(tuple(targets), printable(name))
        if client != OWNER and await self._is_the_owners(self._aliases[alias][0]):
            raise _owners_alone()
        raise _not_found(name, "has no target that its providers offer", ())

    def _open_to(self, client: str) -> dict[str, EnabledProvider]:
        return self.providers if client == OWNER else self._shared

    async def _is_the_owners(self, name: str) -> bool:
        private = [each for each in self.providers.values() if each.name not in self._shared]
        offers = [target for each in private for target in await _targets(each, {})]
        return any(name in (target.model.id, target.name) for target in offers)


def alias_for(name: str, aliases: Aliases) -> str | None:
    """The name itself, or else the longest pattern that it fits."""
    fitting = (alias for alias in aliases if _is_pattern(alias) and _fits(name, alias))
    return name if name in aliases else max(fitting, key=len, default=None)


def _is_pattern(alias: str) -> bool:
    return "*" in alias or "?" in alias


def _fits(name: str, pattern: str) -> bool:
    """A bracket is itself, as in `claude-*[1m]`."""
    return fnmatchcase(name, pattern.replace("[", "[[]"))


async def _named(name: str, providers: Mapping[str, EnabledProvider], failures: _Failures) -> Target | None:
    owner, _, model = name.partition("/")
    if not (model and (provider := providers.get(owner))):
        return None
    return next((target for target in await _targets(provider, failures) if target.model.id == model), None)


async def _targets(provider: EnabledProvider, failures: _Failures) -> list[Target]:
    try:
        return [
            Target(provider, provider.backend.described(model)) for model in await provider.adapter.models()
        ]
    except Stop as stop:
        log.debug("provider %s gave no model list: %s", provider.name, stop.code)
        failures[provider.name] = provider, stop
        return []


def _smallest(targets: Sequence[Target]) -> Target:
    """The first, with a window that fits them all."""
    window = min(filter(None, (target.model.context_window for target in targets)), default=None)
    return Target(targets[0].provider, structs.replace(targets[0].model, context_window=window))


def _unlisted(name: str, failures: _Failures, *, named: bool) -> Target:
    """A stored reply is replayed even while its provider is down. Anything else then meets the outage."""
    provider, stop = next(iter(failures.values()))
    if not stop.retryable or len(failures) > 1:
        raise stop
    return Target(provider, Model(printable(name.partition("/")[2] if named else name)))


def _owners_alone() -> Stop:
    message = "That model is on the owner's own account, which a named token cannot use. Nothing was sent."
    return Stop("forbidden", message, "Ask for one that `/v1/models` lists.", status=403, param="model")


def _not_found(name: str, complaint: str, offers: Sequence[Target]) -> Stop:
    names = [neutral(target.name) for target in offers if target.model.listed]
    some = ", ".join([name for name in names if name][:_SUGGESTIONS])
    advice = (
        f"Ask for one such as: {some}."
        if some
        else "Run `onceway doctor --online` to see why none is on offer."
    )
    subject = f"The model {neutral(name, 'asked for')}"
    return Stop(
        "model_not_found", f"{subject} {complaint}. Nothing was sent.", advice, status=404, param="model"
    )
