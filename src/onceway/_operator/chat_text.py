"""The bridge's state as text for a chat. It reads well with or without Markdown."""

import math
from collections.abc import Iterable, Sequence

from onceway._accounts.allowances import Counter
from onceway._core.clock import MINUTE
from onceway._core.remedies import Action
from onceway._core.wording import printable
from onceway._operator.remedies import Remedy
from onceway._operator.reports.budgets import AccountBudget, ApiBudget
from onceway._pricing.report import Figures

_LABELS = {"generations": "Generations", "chats": "New chats", "http": "HTTP calls", "cost": "Cost"}


def paragraphs(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)


def bullets(heading: str, items: Iterable[str]) -> str:
    return "\n".join([heading, *(f"- {item}" for item in items)])


def counted(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'' if number == 1 else 's'}"


def spend(figures: Sequence[Figures]) -> str:
    if not figures:
        return "This session has spent nothing yet."
    return f"This session has spent {'; and '.join(map(_figures, figures))}."


def budget(name: str, found: ApiBudget | AccountBudget, now: float) -> str:
    heading = f"{name} ({found.kind})"
    if isinstance(found, AccountBudget):
        return bullets(
            heading, [*counters(found.counters, now), f"Replies in one conversation: {found.replies}"]
        )
    lines = [
        f"{_label(cap.name)}: {cap.spent} {cap.unit}"
        + (f" of {cap.limit}" if cap.limit else ", no cap")
        + (f", with {cap.reserved} more reserved" if float(cap.reserved) else "")
        for cap in found.caps
    ]
    return bullets(heading, lines)


def counters(found: Sequence[Counter], now: float) -> list[str]:
    return [
        f"{_label(each.name)}: {each.used} of {each.limit}"
        + (f", room in {counted(math.ceil((each.room_at - now) / MINUTE), 'minute')}" if each.room_at else "")
        for each in found
    ]


def stop(remedy: Remedy) -> str:
    if remedy.code is None:
        return f"The reply of attempt {remedy.attempt} is stored, and has not been delivered."
    return remedy.message


def standing(remedy: Remedy) -> str:
    """A message may tell of a pause that has been lifted since, so it is then given as past."""
    if remedy.actions or remedy.blocked or "`onceway " in remedy.advice:
        return paragraphs(f"This session has stopped. {stop(remedy)}", remedy.advice)
    return f'This session has stopped, but nothing holds it now. The message was: "{stop(remedy)}"'


def actions(taken: Sequence[Action]) -> str:
    return ", then ".join(f"`{action}`" for action in taken)


def reply(remedy: Remedy) -> str:
    """In full, since the user is asked to agree to it, and indented, so that it stays text."""
    lines = (*remedy.text.splitlines(), *(f"call {call.name} {call.arguments}" for call in remedy.calls))
    return "\n".join(f"    {printable(line)}" for line in lines)


def _label(name: str) -> str:
    thing, _, window = name.partition("_per_")
    return f"{_LABELS.get(thing, thing)} per {window}"


def _figures(figures: Figures) -> str:
    parts = [counted(figures.attempts, "generation")]
    if figures.input_tokens is not None and figures.output_tokens is not None:
        parts.append(f"{figures.input_tokens:,} input and {figures.output_tokens:,} output tokens")
    if figures.cost is not None:
        parts.append(f"{'about ' if figures.cost_estimated else ''}{figures.cost} {figures.currency}")
    if figures.usage_missing:
        parts.append(f"token counts unknown for {figures.usage_missing:,}")
    if figures.cost_unknown > figures.usage_missing:
        parts.append(f"cost unknown for {figures.cost_unknown:,}")
    return ", ".join(parts)
