"""Figures as a person reads them. What is unknown says so, and is never shown as zero."""

import re
from collections.abc import Callable, Iterator
from datetime import UTC, date, datetime
from typing import Any, NamedTuple

from onceway._core import agents, jsonio
from onceway._core.clock import DAY, HOUR, MINUTE
from onceway._core.shapes import parsed
from onceway._operator.chat_text import counted
from onceway._pricing import money

UNKNOWN = "unknown"

_AROUND = 4000  # characters of a reply that are shown on each side of its fault
_MARKED, _BRIEF = 160, 80
_ABBREVIATION, _LONGEST_WORD = 5, 200
_WORD = re.compile(rf"[\w.~+=-]{{1,{_LONGEST_WORD}}}", re.ASCII)
_ADVICE = re.compile(r" Nothing was (?:generated|sent)\..*", re.DOTALL)
_SUBJECTS = ("command", "cmd", "file_path", "filePath", "pattern", "path", "query", "url", "description")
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
    if text is None:
        return UNKNOWN
    whole, _, part = money.rounded(str(text)).partition(".")
    return f"{int(whole):,}.{part.rstrip('0'):0<2}"


def percent(rate: float | None) -> str:
    return UNKNOWN if rate is None else f"{rate * 100:.1f}".removesuffix(".0") + "%"


def span(seconds: float) -> str:
    for unit, size in (("d", DAY), ("h", HOUR), ("min", MINUTE)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{max(seconds, 0):.{int(seconds < 9.95)}f} s"


def moment(at: datetime | float, now: float | None = None) -> str:
    """In the machine's zone. With `now`, shorter: no seconds, and no year if it is this one."""
    local = _local(at)
    year = "" if now and local.year == _local(now).year else f", {local.year}"
    return f"{local:%b} {local.day}{year}, {local:%H:%M}{'' if now else f':{local:%S}'} {zone(at)}"


def instant(at: datetime | float) -> str:
    return _local(at).isoformat(timespec="seconds")


def zone(at: datetime | float) -> str:
    """Its abbreviation, or else its offset: some zones have none, and Windows gives a long name."""
    local = _local(at)
    name, offset = local.tzname() or "", f"{local:%z}"
    return name if name.isalpha() and len(name) <= _ABBREVIATION else f"UTC{offset[:3]}:{offset[3:5]}"


def day(when: date) -> str:
    return f"{when:%b} {when.day}, {when.year}"


def share(part: float | str, whole: float | str) -> float:
    """In percent, for the length of a bar."""
    return round(min(100 * float(part) / float(whole), 100), 2) if float(whole) else 100 * bool(float(part))


def excerpt(text: str, fault_at: int | None) -> Excerpt:
    """The fault is marked from its first character to the end of that line."""
    at = _before_word(text, min(fault_at or 0, len(text)))
    fault = "" if fault_at is None else text[at : _after_word(text, at + _MARKED)].partition("\n")[0]
    start, end = _before_word(text, max(at - _AROUND, 0)), _after_word(text, at + len(fault) + _AROUND)
    exact = min(fault_at or 0, len(text))
    line, column = text.count("\n", 0, exact) + 1, exact - text.rfind("\n", 0, exact)
    after = text[at + len(fault) : end]
    return Excerpt(text[start:at], fault, after, line, column, start > 0 or end < len(text))


def clipped(text: str) -> str:
    end = _after_word(text, _BRIEF)
    return text if end >= len(text) else f"{text[:end]}…"


def cause(reason: str) -> str:
    """Without the advice that its client was given at the time."""
    return _ADVICE.sub("", reason)


def subject(arguments: str) -> str:
    """What a call is about, such as its command or its file."""
    given = parsed(arguments)
    texts = {key: each for key, each in given.items() if isinstance(each, str)} if type(given) is dict else {}
    chosen = next((texts[key] for key in (*_SUBJECTS, *texts) if texts.get(key)), "")
    return clipped(" ".join(chosen[:_AROUND].split()))


def flat(value: dict[str, Any], above: str = "") -> Iterator[tuple[str, str]]:
    """Nested settings as dotted names, each with its value in JSON."""
    for name, each in value.items():
        if isinstance(each, dict) and each:
            yield from flat(each, f"{above}{name}.")
        else:
            yield f"{above}{name}", jsonio.dumps(each).decode()


def _local(at: datetime | float) -> datetime:
    return (at if isinstance(at, datetime) else datetime.fromtimestamp(at, UTC)).astimezone()


def _after_word(text: str, at: int) -> int:
    """A text is not cut within what may be a credential, since that is masked only once it is in the page."""
    return found.end() if (found := _WORD.match(text, at)) else at


def _before_word(text: str, at: int) -> int:
    backwards = text[max(at - _LONGEST_WORD, 0) : at][::-1]
    length = _after_word(backwards, 0)
    return at - length if length < _LONGEST_WORD and _WORD.match(text, at) else at


_FIGURES = (number, short, amount, percent, counted, span, share)
FILTERS: dict[str, Callable[..., object]] = {
    **{
        each.__name__: each
        for each in (*_FIGURES, moment, instant, zone, day, excerpt, clipped, cause, subject, flat)
    },
    "agent": lambda name: next((each.title for each in agents.KNOWN if each.name == name), name),
    "budget": lambda name: _BUDGETS.get(name, name),
    "words": lambda code: code.replace("_", " "),
}
