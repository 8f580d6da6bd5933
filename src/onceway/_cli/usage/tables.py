"""The ledger's report, for a terminal."""

from collections.abc import Sequence
from datetime import date

from onceway._cli.output import moment, say, table
from onceway._ledger.usage import NAMES, Group, Grouping, Report
from onceway._pricing.prices import BASELINE_DATE
from onceway._pricing.report import Figures

_MOST_ROWS = 100
_WITH_TIMES = ("task", "session", "turn")
_COUNTS = ("turns", "requests", "attempts", "calls", "messages")
_COLUMNS = (*_COUNTS, "input", "cache hits", "output", "bill", "unknown")
_STATES = {
    "usage_complete": "complete",
    "usage_no_cache_split": "without a cache split",
    "usage_inconsistent": "inconsistent",
    "usage_zero": "reported as zero",
    "usage_missing": "missing",
    "refused": "refused, so nothing generated",
}


def show(by: Grouping, since: date, until: date, report: Report) -> None:
    if not report.groups:
        say(f"No attempts from {since} to {until}.")
        return
    say(f"From {since} to {until}\n")
    shown = report.groups[-_MOST_ROWS:]
    headings = (*(("began",) if by in _WITH_TIMES else ()), *NAMES[by])
    label = ("total", *[""] * (len(headings) - 1))
    rows = [(*_names(by, group), *_cells(group.figures)) for group in shown]
    table((*headings, *_COLUMNS), [*rows, *((*label, *_cells(total)) for total in report.totals)])
    say()
    if hidden := len(report.groups) - len(shown):
        say(f"{hidden:,} earlier rows are in the total only. --csv and --json have them all.")
    for total in report.totals:
        _explain_money(total)
        _explain_recoveries(total)
    _explain_usage(report.totals)


def _names(by: Grouping, group: Group) -> Sequence[str | None]:
    return (moment(group.began), *group.names) if by in _WITH_TIMES else group.names


def _cells(figures: Figures) -> Sequence[object]:
    return (
        *(_number(getattr(figures, name)) for name in _COUNTS),
        _number(figures.input_tokens),
        None if figures.cache_hit_rate is None else f"{figures.cache_hit_rate:.1%}",
        _number(figures.output_tokens),
        figures.cost and f"{figures.currency} {figures.cost}",
        _number(figures.cost_unknown),
    )


def _explain_money(total: Figures) -> None:
    if not total.currency:
        say(f"Without a price: {_attempts(total.attempts)}.")
        return
    bill = f"{total.currency} {total.cost}" if total.cost else f"unknown ({total.currency})"
    doubts = f"unknown cost, left out: {_attempts(total.cost_unknown)}; estimated: {total.cost_estimated:,}"
    say(f"Bill, at each attempt's own price: {bill} ({doubts}).")
    if total.baseline_peak:
        say(
            f"Baseline, at DeepSeek's prices of {BASELINE_DATE}: {total.currency} {total.baseline_off_peak} "
            f"off-peak, {total.baseline_peak} at peak."
        )


def _explain_recoveries(total: Figures) -> None:
    if not (total.resends or total.repairs or total.fallbacks):
        return
    counts = {"resend": total.resends, "repair": total.repairs, "fallback": total.fallbacks}
    made = ", ".join(_counted(count, name) for name, count in counts.items())
    cost = f"{total.currency} {total.extra_cost}" if total.extra_cost else "an unknown amount"
    if total.extra_cost and total.extra_cost_unknown:
        cost += f" (unknown cost, left out: {_attempts(total.extra_cost_unknown)})"
    extra = f"{_counted(total.extra_generations, 'extra generation')}, for {cost}"
    say(f"Recoveries: {made}. That made {extra if total.extra_generations else 'no extra generation'}.")


def _explain_usage(totals: Sequence[Figures]) -> None:
    counts = (f"{sum(getattr(total, name) for total in totals):,} {words}" for name, words in _STATES.items())
    say(f"Usage: {'; '.join(counts)}.")
    if reasoning := sum(total.reasoning_tokens or 0 for total in totals):
        say(f"Of the output, {reasoning:,} tokens were reasoning.")
    if writes := sum(total.cache_write_tokens or 0 for total in totals):
        say(f"Of the input, {writes:,} tokens were written to the cache.")


def _attempts(count: int) -> str:
    return _counted(count, "attempt")


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _number(count: int | None) -> str | None:
    return None if count is None else f"{count:,}"
