"""Every provider's limits, and how much of each is used."""

from collections.abc import Mapping

from msgspec import Struct

from onceway._accounts import allowances
from onceway._accounts.allowances import Counter
from onceway._core.settings import Diagnostics, ProviderSettings
from onceway._ledger import caps
from onceway._ledger.caps import Gauge
from onceway._pricing.pricelist import PriceList
from onceway._pricing.settings import ApiSettings
from onceway._providers.allowance import AccountSettings
from onceway._store.database import Tx


class ApiBudget(Struct, frozen=True, tag="api", tag_field="class"):
    kind: str
    caps: list[Gauge]


class AccountBudget(Struct, frozen=True, tag="account", tag_field="class"):
    kind: str
    counters: list[Counter]
    replies: int  # the accepted replies that one conversation takes


class Report(Struct, frozen=True):
    providers: dict[str, ApiBudget | AccountBudget]


class Switch(Struct, frozen=True):
    enabled: bool


class Overview(Report, frozen=True):
    stream_diagnostics: Switch


def overview(
    tx: Tx, providers: Mapping[str, ProviderSettings], diagnostics: Diagnostics, now: float
) -> Overview:
    return Overview(report(tx, providers, now).providers, Switch(diagnostics.streams))


def report(tx: Tx, providers: Mapping[str, ProviderSettings], now: float) -> Report:
    """It writes nothing."""
    budgets: dict[str, ApiBudget | AccountBudget] = {}
    for name, settings in providers.items():
        if isinstance(settings, ApiSettings):
            currency = PriceList(settings).currency
            budgets[name] = ApiBudget(settings.kind, caps.gauges(tx, name, currency, settings.budget, now))
        elif isinstance(settings, AccountSettings):
            counters = allowances.counters(tx, name, settings.budget, now)
            budgets[name] = AccountBudget(settings.kind, counters, settings.budget.replies)
    return Report(budgets)
