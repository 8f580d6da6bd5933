"""The layout of a bar chart by day and model, in percent, so that it fits any width."""

import math
from collections.abc import Callable, Sequence
from datetime import date
from typing import Any, Literal, NamedTuple

from onceway._operator.reports.trends import Series, Trends
from onceway._pricing.report import Figures
from onceway._server.dashboard import formats

Measure = Literal["cost", "input_tokens", "output_tokens", "attempts"]

_COLOURS = 8  # as many as the styles have; the quieter models share the last
_DATES, _LINES = 5, 4

_UNKNOWN: dict[Measure, Callable[[Figures], int]] = {
    "cost": lambda day: day.cost_unknown,
    "input_tokens": lambda day: day.usage_missing + day.usage_inconsistent,
    "output_tokens": lambda day: day.usage_missing + day.usage_inconsistent,
    "attempts": lambda day: 0,
}


class Block(NamedTuple):
    model: str
    figure: str
    top: float
    height: float


class Bar(NamedTuple):
    day: str
    labelled: bool
    blocks: list[Block]
    unknown: int  # the attempts that it leaves out


class Chart(NamedTuple):
    currency: str | None
    estimated: bool
    lines: list[tuple[float, str]]  # from the top, each with its figure
    bars: list[Bar]
    models: list[str]


def colours(trends: Trends) -> dict[str, int]:
    """A model has the same colour in every chart."""
    names = dict.fromkeys(each.name for each in trends.series)
    return {name: min(place, _COLOURS - 1) for place, name in enumerate(names)}


def charts(trends: Trends, measure: Measure) -> list[Chart]:
    """Currencies are never added together, so each has a chart of its own. One without a figure has none."""
    groups: dict[str | None, list[Series]] = {}
    for each in trends.series:
        groups.setdefault(each.total.currency if measure == "cost" else None, []).append(each)
    return [
        _chart(currency, series, trends, measure)
        for currency, series in sorted(groups.items(), key=lambda group: group[0] or "")
        if any(_value(each.total, measure) for each in series)
    ]


def _chart(currency: str | None, series: Sequence[Series], trends: Trends, measure: Measure) -> Chart:
    days = trends.days
    highest = max(sum(_value(each.days.get(day), measure) for each in series) for day in days)
    step = _round_step(highest / _LINES if currency else max(highest / _LINES, 1))
    count = math.ceil(highest / step)
    brief: Callable[[Any], str] = formats.amount if currency else formats.short
    exact: Callable[[Any], str] = formats.amount if currency else formats.number
    labelled = days[:: -math.ceil(len(days) / _DATES)]

    def bar(day: date) -> Bar:
        blocks, top = [], 100.0
        present = [(each.name, each.days[day]) for each in series if day in each.days]
        for name, figures in present:
            if height := 100 * _value(figures, measure) / (count * step):
                top -= height
                blocks.append(Block(name, exact(getattr(figures, measure)), round(top, 2), round(height, 2)))
        unknown = sum(_UNKNOWN[measure](figures) for _, figures in present)
        return Bar(
            f"{day:%b %Y}" if trends.monthly else f"{day:%b} {day.day}", day in labelled, blocks, unknown
        )

    return Chart(
        currency,
        bool(currency) and any(each.total.cost_estimated for each in series),
        [(round(100 - 100 * line / count, 2), brief(round(line * step, 12))) for line in range(count + 1)],
        [bar(day) for day in days],
        list(dict.fromkeys(each.name for each in series if _value(each.total, measure))),
    )


def _value(figures: Figures | None, measure: Measure) -> float:
    return float(getattr(figures, measure) or 0) if figures else 0


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
