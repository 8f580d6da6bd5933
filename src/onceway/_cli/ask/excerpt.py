"""`onceway excerpt`: the tool loop on one file. What counts is the card, whatever the model says."""

from collections.abc import Coroutine
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter, validators
from msgspec import Struct

from onceway._app import on_demand
from onceway._app.context import Context
from onceway._cli.ask import shared
from onceway._cli.ask.shared import Count, Key, Seconds, Thinking
from onceway._cli.output import emit, say, warn
from onceway._cli.parameters import Given, Json
from onceway._core.errors import Problem, Stop
from onceway._core.limits import KIB, MIB
from onceway._loop import CallRecord
from onceway._loop.excerpt.search import Limits, Search
from onceway._loop.excerpt.tools import Card, Source


class Report(Struct, frozen=True, kw_only=True):
    card: Card | None
    answer: str  # only what the model says
    calls: list[CallRecord]
    requests: int
    error: dict[str, str] | None


def excerpt(
    file: Path,
    question: str,
    /,
    *,
    model: str | None = None,
    thinking: Thinking = "unset",
    max_tokens: Count = 1024,
    max_requests: Count = 8,
    max_calls: Count = 12,
    max_source_bytes: Annotated[int, Parameter(validator=validators.Number(gte=1, lte=4 * MIB))] = 128 * KIB,
    silence: Seconds = 600,
    json: Json = False,
    context: Given,
) -> Coroutine[Any, Any, int] | int:
    """Have a model find a passage in a file, and check that the file holds it byte for byte.

    Example: `onceway excerpt notes.txt "When is the deadline?"`

    Args:
        file: A UTF-8 text file. The model can read this one alone.
        question: What to look for.
        model: The model to ask, if not the default one.
        thinking: Whether the model reasons first. With unset, the request does not say.
        max_tokens: The most tokens in one reply.
        max_requests: The most requests to make.
        max_calls: The most tool calls to answer.
        max_source_bytes: A larger file is refused.
        silence: Seconds to wait for the next byte.
    """
    limits = Limits(requests=max_requests, calls=max_calls, silence=silence)
    try:
        if not question.strip():
            raise Problem("The question is blank, so nothing was sent.")
        source = Source(file, max_source_bytes)
        key = shared.typed_key(context, model)
    except Problem as problem:
        return _not_sent(problem, json)
    search = Search(source, question, limits, shared.options(max_tokens, thinking))
    return _excerpt(context, model, key, search, json)


def _not_sent(problem: Problem | Stop, json: bool) -> int:
    if json:
        error = {"code": problem.code if isinstance(problem, Stop) else "not_sent", "message": str(problem)}
        emit(Report(card=None, answer="", calls=[], requests=0, error=error))
    warn(f"onceway: {problem}")
    return 1


async def _excerpt(context: Context, model: str | None, key: Key | None, search: Search, json: bool) -> int:
    try:
        async with on_demand.reach(context, model, key) as bridge:
            await search.run(bridge)
    except (Problem, Stop) as problem:
        if not search.requests:
            return _not_sent(problem, json)
        raise
    card = search.checked_card()
    code, message = search.stop or ("no_card", "The model ended without a card, whatever it says.")
    code = "length" if code == "incomplete_reply" else code
    error = {"code": code, "message": shared.with_remedy(code, message)} if search.stop or not card else None
    report = Report(
        card=card, answer=search.answer, calls=search.calls, requests=search.requests, error=error
    )
    if json:
        emit(report)
    else:
        _show(report)
    if error:
        warn(
            f"onceway: {'The card stands, but the loop stopped.' if card else 'No card.'} {error['message']}"
        )
    return 0 if card else 1


def _show(report: Report) -> None:
    for call in report.calls:
        warn(f"{call.name}: {'ok' if call.outcome == 'ok' else call.result.splitlines()[0]}")
    if card := report.card:
        say(f"\nCard: {' '.join(card.title.split())}")
        say("\n".join(f"  {line}" for line in card.excerpt.splitlines()))
        say(f"Checked: this is in {card.source}, byte for byte, from line {card.line}.")
    elif report.answer.strip():
        warn(f"The model said: {' '.join(report.answer.split())}")
