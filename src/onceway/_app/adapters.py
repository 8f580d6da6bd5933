"""The providers that a bridge holds open. A reload builds only those whose settings or variables changed."""

from collections.abc import Callable, ItemsView, Mapping
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Any, cast

from msgspec import Struct, structs

from onceway._accounts.backend import AccountBackend
from onceway._accounts.queue import AccountQueue, Turns
from onceway._app import kinds
from onceway._app.config import Config
from onceway._app.context import Context
from onceway._core.settings import ProviderSettings
from onceway._engine.api_backend import ApiBackend
from onceway._engine.backend import Backend
from onceway._engine.routed import EnabledProvider
from onceway._ledger.ledger import Ledger
from onceway._pricing.pricelist import PriceList
from onceway._pricing.settings import ApiSettings, Budget
from onceway._providers.account import AccountProvider
from onceway._providers.allowance import AccountSettings, Allowance
from onceway._providers.protocol import Provider

if TYPE_CHECKING:
    from onceway._providers.tabs import TabProvider


class _Variables(dict[str, str]):
    """The variables as an adapter gets them. They note which of them it has asked for."""

    def __init__(self, env: Mapping[str, str]) -> None:
        super().__init__(env)
        self._asked: set[str] = set()
        self._asked_for_all = False

    def __getitem__(self, name: str) -> str:
        self._asked.add(name)
        return super().__getitem__(name)

    def __contains__(self, name: object) -> bool:
        return self.get(str(name)) is not None

    def get(self, name: str, default: Any = None) -> Any:
        self._asked.add(name)
        return super().get(name, default)

    def items(self) -> ItemsView[str, str]:  # type: ignore[override]
        self._asked_for_all = True
        return super().items()

    def would_differ(self, env: Mapping[str, str]) -> bool:
        if self._asked_for_all:
            return self != env
        return any(dict.get(self, name) != env.get(name) for name in self._asked)

    def follow(self, env: Mapping[str, str]) -> None:
        """For one that it asks for only later."""
        self.clear()
        self.update(env)


class _Open(Struct, frozen=True):
    provider: EnabledProvider
    variables: _Variables


class Adapters:
    def __init__(self, config: Callable[[], Config]) -> None:
        """`config` gives the one in force, whose limits hold for steps under way too."""
        self._config = config
        self._current: dict[str, _Open] = {}
        self._turns: dict[str, Turns] = {}  # by site, so that a renamed account keeps its queue too
        self.open: list[Provider] = []  # with those that only earlier steps still use

    async def enable(self, context: Context) -> list[EnabledProvider]:
        """All of the config's providers, started. If one cannot start, nothing has changed."""
        async with AsyncExitStack() as undo:
            wanted = {
                name: self._kept(name, context) or await self._start(name, context, undo)
                for name in context.config.providers
            }
            undo.pop_all()
        for each in wanted.values():
            each.variables.follow(context.env)
            if each.provider.adapter not in self.open:
                self.open.append(each.provider.adapter)
        self._current = wanted
        return [each.provider for each in wanted.values()]

    def unused(self) -> list[Provider]:
        current = [each.provider.adapter for each in self._current.values()]
        return [adapter for adapter in self.open if adapter not in current]

    async def close(self, adapters: list[Provider]) -> None:
        for adapter in [*adapters]:
            if adapter in self.open:
                self.open.remove(adapter)
                await adapter.close()

    def _kept(self, name: str, context: Context) -> _Open | None:
        earlier, settings = self._current.get(name), context.provider(name)
        if not earlier or earlier.variables.would_differ(context.env):
            return None
        if (plugin := kinds.as_plugin(earlier.provider.adapter)) and not plugin.usable:
            return None
        if _without_limits(settings) != _without_limits(earlier.provider.settings):
            return None
        kept = structs.replace(
            earlier.provider, settings=settings, keeps_requests=_keeps_requests(settings, context)
        )
        return _Open(kept, earlier.variables)

    async def _start(self, name: str, context: Context, undo: AsyncExitStack) -> _Open:
        settings, variables = context.provider(name), _Variables(context.env)
        adapter = context.build(name, variables)
        undo.push_async_callback(adapter.close)
        if adapter.profile.in_browser:
            self._keep_tabs(cast("TabProvider", adapter))
        await adapter.start()
        ledger = Ledger(name, settings, lambda: _budget(self._latest(name, settings)))
        ledger.warm()
        backend, keeps_requests = self._backend(name, adapter, context), _keeps_requests(settings, context)
        return _Open(EnabledProvider(name, settings, adapter, ledger, backend, keeps_requests), variables)

    def _backend(self, name: str, adapter: Provider, context: Context) -> Backend:
        settings = context.provider(name)
        if not isinstance(settings, AccountSettings):
            return ApiBackend(cast(ApiSettings, settings), adapter.profile)

        def allowance() -> Allowance:
            return cast(AccountSettings, self._latest(name, settings)).budget

        site, turns = cast(AccountProvider, adapter), self._turns.setdefault(settings.kind, Turns())
        return AccountBackend(
            AccountQueue(name, settings, site, allowance, context.home, context.clock, turns)
        )

    def _keep_tabs(self, adapter: "TabProvider") -> None:
        """A tab that is connected, or in the middle of a job, goes on with the hub that it has."""
        for earlier in self.open:
            if isinstance(earlier, type(adapter)) and earlier.layout.site == adapter.layout.site:
                adapter.hub = earlier.hub

    def _latest(self, name: str, own: ProviderSettings) -> ProviderSettings:
        """Its own limits stand once the name is gone, or stands for something that they cannot measure."""
        latest = self._config().providers.get(name, own)
        comparable = latest is own or (type(latest) is type(own) and _currency(latest) == _currency(own))
        return latest if comparable else own


def _without_limits(settings: ProviderSettings) -> object:
    return type(settings), structs.asdict(settings) | {"budget": None}


def _keeps_requests(settings: ProviderSettings, context: Context) -> bool:
    return (settings.journal or context.config.journal) == "full"


def _budget(settings: ProviderSettings) -> Budget:
    return settings.budget if isinstance(settings, ApiSettings) else Budget()


def _currency(settings: ProviderSettings) -> object:
    return PriceList(settings).currency if isinstance(settings, ApiSettings) else None
