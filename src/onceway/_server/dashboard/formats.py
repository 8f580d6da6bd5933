"""Figures as a person reads them. What is unknown says so, and is never shown as zero."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any, NamedTuple

from onceway._core import jsonio
from onceway._core.clock import DAY, HOUR, MINUTE

UNKNOWN = "unknown"

_AROUND = 4000  # characters of a reply that are shown on each side of its fault
_MARKED = 160
_BUDGETS = {
    "cost_per_day": "Cost, 24 hours",
    "cost_per_month": "Cost, 30 days",
    "cost_per_session": "Cost, latest task",
    "generations_per_session": "Generations, latest task",
    "generations_per_hour": "Generations, hour",
    "generations_per_day": "Generations, day",
    "chats_per_hour": "New chats, hour",
    "chats_per_day": "New chats, day",
    "http_per_hour": "HTTP calls, hour",
    "http_per_day": "HTTP calls, day",
}


class Excerpt(NamedTuple):
    before: str
    fault: str
    after: str
    line: int
    column: int
    clipped: bool


def number(count: float | None) -> str:
    return UNKNOWN if count is None else f"{count:,.0f}"


def short(count: float | None) -> str:
    """Three digits and a letter."""
    if count is None:
        return UNKNOWN
    rounded = float(f"{count:.3g}")
    size, letter = next(
        (each for each in ((1e9, "B"), (1e6, "M"), (1e3, "k")) if rounded >= each[0]), (1, "")
    )
    return f"{rounded / size:g}{letter}"


def amount(text: str | float | None) -> str:
    """Two decimals, or two significant digits of a small amount, so that it never looks free."""
    if text is None:
        return UNKNOWN
    value = Decimal(str(text))
    whole, _, part = f"{value:,.{max(2, 1 - value.adjusted()) if value else 2}f}".partition(".")
    return f"{whole}.{part.rstrip('0'):0<2}"


def percent(rate: float | None) -> str:
    return UNKNOWN if rate is None else f"{rate * 100:.1f}".removesuffix(".0") + "%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def span(seconds: float) -> str:
    for unit, size in (("d", DAY), ("h", HOUR), ("min", MINUTE)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{max(seconds, 0):.{int(seconds < 9.95)}f} s"


def moment(at: datetime | float, now: float | None = None) -> str:
    """In the machine's zone, as the commands print it. With `now`, shorter: today has no date."""
    local = (at if isinstance(at, datetime) else datetime.fromtimestamp(at, UTC)).astimezone()
    if now is None:
        return f"{local:%Y-%m-%d %H:%M:%S}"
    today = datetime.fromtimestamp(now, UTC).astimezone().date()
    return f"{local:%H:%M:%S}" if local.date() == today else f"{local:%b} {local.day}, {local:%H:%M}"


def share(part: float | str, whole: float | str) -> float:
    """In percent, for the length of a bar."""
    return round(min(100 * float(part) / float(whole), 100), 2) if float(whole) else 100 * bool(float(part))


def excerpt(text: str, fault_at: int | None) -> Excerpt:
    """The fault is marked from its first character to the end of that line."""
    at = min(fault_at or 0, len(text))
    fault = "" if fault_at is None else text[at : at + _MARKED].partition("\n")[0]
    start, end = max(at - _AROUND, 0), at + len(fault) + _AROUND
    line, column = text.count("\n", 0, at) + 1, at - text.rfind("\n", 0, at)
    after = text[at + len(fault) : end]
    return Excerpt(text[start:at], fault, after, line, column, start > 0 or end < len(text))


def flat(value: dict[str, Any], above: str = "") -> Iterator[tuple[str, str]]:
    """Nested settings as dotted names, each with its value in JSON."""
    for name, each in value.items():
        if isinstance(each, dict) and each:
            yield from flat(each, f"{above}{name}.")
        else:
            yield f"{above}{name}", jsonio.dumps(each).decode()


FILTERS: dict[str, Callable[..., object]] = {
    **{
        each.__name__: each
        for each in (number, short, amount, percent, counted, span, moment, share, excerpt, flat)
    },
    "budget": lambda name: _BUDGETS.get(name, name),
    "words": lambda code: code.replace("_", " "),
}
