"""`/metrics`. Every figure is read from the store, so it survives a restart and costs a request nothing.

A label holds the name of a provider in the config, or a word from a fixed list. Models, sessions, ids and a
provider's own codes never become labels.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector

from onceway._core.settings import ProviderSettings
from onceway._core.states import OPEN, Purpose, State
from onceway._operator.reports import budgets, journal, trends
from onceway._operator.reports.budgets import ApiBudget
from onceway._store import attempts, timelines, totals
from onceway._store.database import Tx

Sample = tuple[str, tuple[str, ...], float]  # a metric's name, its labels' values, and its value

_FAMILIES = {
    "requests_total": (("provider",), "Client requests for which something was sent."),
    "attempts_total": (("provider",), "Attempts that were sent."),
    "recoveries_total": (("provider", "purpose"), "Attempts that were sent after a step's first, by why."),
    "tool_calls_total": (("provider",), "Tool calls that were released."),
    "tokens_total": (("provider", "kind"), "Tokens as reported. The cache's are input; reasoning is output."),
    "cost_total": (("provider", "currency"), "The known cost, at each attempt's own price."),
    "attempts_cost_unknown": (("provider",), "Attempts whose cost is unknown, or that have no price."),
    "attempts_usage_unknown": (("provider",), "Attempts whose tokens are unknown."),
    "attempts_open": (("provider",), "Attempts that are waiting, being generated or being judged."),
    "attempts_failed": (("provider", "state"), "Attempts in the journal that came to no reply."),
    "provider_paused": (("provider",), "1 while the provider is paused."),
    "steps_held": ((), "Steps that wait for the user."),
    "budget_used": (("provider", "budget", "unit"), "What a budget counts now, reservations included."),
    "budget_limit": (("provider", "budget", "unit"), "A budget's limit, if it has one."),
    "evidence_bytes": ((), "The size of the evidence that is kept of failures."),
}
_TOKENS = ("input", "cache_hit", "cache_write", "output", "reasoning")
_FURTHER = [purpose for purpose in Purpose if purpose is not Purpose.ANSWER]
_FAILED = [state for state in State if state not in OPEN and state is not State.ACCEPTED]


@dataclass(eq=False)
class _Snapshot(Collector):
    families: list[Metric]

    def collect(self) -> list[Metric]:
        return self.families


def render(tx: Tx, providers: Mapping[str, ProviderSettings], now: float, accept: str) -> tuple[bytes, str]:
    """The body, and its content type."""
    families = {
        name: (CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily)(
            f"onceway_{name}", meaning, labels=labels
        )
        for name, (labels, meaning) in _FAMILIES.items()
    }
    for source in (_ledger, _journal, _budgets):
        for name, values, value in source(tx, providers, now):
            families[name].add_metric(values, value)
    registry = CollectorRegistry()
    registry.register(_Snapshot(list(families.values())))
    ProcessCollector(registry=registry)
    encode, content_type = choose_encoder(accept)
    return encode(registry), content_type


def _ledger(tx: Tx, providers: Mapping[str, ProviderSettings], now: float) -> Iterator[Sample]:
    rows = totals.grouped(tx, ("provider",), 0, timelines.END, None)
    for name in providers:
        spend = trends.spend(row for row in rows if row["provider"] == name)
        whole = spend.whole
        yield "requests_total", (name,), whole.requests
        yield "attempts_total", (name,), whole.attempts
        yield "tool_calls_total", (name,), whole.calls
        yield "attempts_cost_unknown", (name,), whole.cost_unknown
        yield "attempts_usage_unknown", (name,), whole.usage_missing + whole.usage_inconsistent
        for kind in _TOKENS:
            if (count := getattr(whole, f"{kind}_tokens")) is not None:
                yield "tokens_total", (name, kind), count
        for each in spend.currencies:
            if each.currency and each.cost:
                yield "cost_total", (name, each.currency), float(each.cost)


def _journal(tx: Tx, providers: Mapping[str, ProviderSettings], now: float) -> Iterator[Sample]:
    status, failures = journal.status(tx, providers, now), timelines.failures(tx)
    further = timelines.further(tx)
    running = Counter(attempts.get(tx, each).provider for each in status["open"])
    for name in providers:
        yield "attempts_open", (name,), running[name]
        yield "provider_paused", (name,), any(each["provider"] == name for each in status["pauses"])
        for purpose in _FURTHER:
            yield "recoveries_total", (name, purpose.value), further.get((name, purpose), 0)
        for state in _FAILED:
            yield "attempts_failed", (name, state.value), failures.get((name, state), 0)
    yield "steps_held", (), len(status["held"])
    yield "evidence_bytes", (), status["evidence"]["bytes"]


def _budgets(tx: Tx, providers: Mapping[str, ProviderSettings], now: float) -> Iterator[Sample]:
    for name, budget in budgets.report(tx, providers, now).providers.items():
        if isinstance(budget, ApiBudget):
            for cap in budget.caps:
                yield "budget_used", (name, cap.name, cap.unit), float(cap.spent) + float(cap.reserved)
                if cap.limit is not None:
                    yield "budget_limit", (name, cap.name, cap.unit), float(cap.limit)
        else:
            for counter in budget.counters:
                labels = (name, counter.name, counter.name.partition("_")[0])
                yield "budget_used", labels, counter.used
                yield "budget_limit", labels, counter.limit
