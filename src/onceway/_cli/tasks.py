"""`onceway tasks`, and `onceway statusline` as the list of commands has it."""

from typing import Annotated

from cyclopts import Parameter, validators

from onceway._app.operating import heed_titles, reading
from onceway._cli.output import emit, moment, say, table
from onceway._cli.parameters import Given, Json
from onceway._cli.statusline import show
from onceway._operator.reports import task_totals
from onceway._operator.reports.task_totals import Task

_ROWS_IN_A_TABLE = 20


def tasks(
    *,
    search: str | None = None,
    limit: Annotated[int | None, Parameter(validator=validators.Number(gte=1))] = None,
    json: Json = False,
    context: Given,
) -> None:
    """List clients' sessions by title, newest first. Subagents and side requests count in their task.

    Example: `onceway tasks --search login`

    Parameters
    ----------
    search
        Only those with this in their title, or else with all of its words. Case and accents do not count.
    limit
        At most this many. By default 20, or all of them with --json.
    """
    heed_titles(context)
    with reading(context) as tx:
        found = task_totals.listing(tx, search, limit or (None if json else _ROWS_IN_A_TABLE))
    if json:
        emit(found)
    elif found:
        table(("latest", "steps", "cost", "title", "session"), map(_row, found))
    else:
        say(
            "No task has that in its title."
            if search
            else "There are no tasks yet. `onceway launch` begins one."
        )


def statusline(*, context: Given) -> None:
    """Print one line for a client's status bar: the task's cost, its cache share, and any wait or stop.

    It reads the client's JSON, with `session_id`, from standard input.

    Example: `onceway statusline < session.json`
    """
    show(context.untouched().env)


def _row(task: Task) -> tuple[object, ...]:
    return (
        moment(task.latest_at.timestamp()),
        task.steps,
        task_totals.cost_words(task.costs),
        task.title,
        task.session,
    )
