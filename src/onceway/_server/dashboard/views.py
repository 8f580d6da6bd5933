"""The page and its views, from templates. Every value is escaped, and control characters are spelt out."""

import base64
import hashlib
import io
from collections.abc import Callable, Mapping
from importlib import resources
from itertools import islice

import jinja2
from markupsafe import Markup
from msgspec import Struct

from onceway._core import jsonio
from onceway._core.errors import Problem
from onceway._core.wording import printable
from onceway._ledger import usage
from onceway._operator import holds
from onceway._operator.operator import Operator
from onceway._operator.remedies import Providers, Remedy
from onceway._operator.reports import (
    attempt_pages,
    open_stops,
    overview,
    spending,
    tasks,
    timeline,
    usage_csv,
)
from onceway._operator.reports.open_stops import Sites
from onceway._operator.turned_away import Refusal
from onceway._server.dashboard import charts, formats
from onceway._server.dashboard.addresses import NO_VIEW, Query
from onceway._store import timelines, totals
from onceway._store.database import Tx

_STYLES = ("base.css", "parts.css", "charts.css")
_TASKS = 25  # on a page

Values = dict[str, object]


class Asked(Struct, frozen=True):
    query: Query
    providers: Providers
    sites: Sites
    refusals: list[Refusal]
    now: float


def _overview(tx: Tx, asked: Asked) -> Values:
    return {"view": overview.overview(tx, asked.providers, asked.sites, asked.now)} | _unheeded(tx, asked)


def _tasks(tx: Tx, asked: Asked) -> Values:
    query = asked.query
    wanted = tasks.Filter(**{name: getattr(query, name) for name in tasks.Filter.__struct_fields__})
    end = query.page * _TASKS
    found = list(islice(tasks.groups(tx, wanted), end + 1))
    return _unheeded(tx, asked) | {
        "tasks": tasks.summaries(tx, found[end - _TASKS : end]),
        "count": len(found),
        "more": len(found) > end,
        "filtered": wanted != tasks.Filter(),
        "models": totals.targets(tx),
    }


def _task(tx: Tx, asked: Asked) -> Values:
    found = timeline.timeline(tx, asked.query.id, alone=asked.query.alone)
    stop = found.stopped.place.attempt if found.stopped else None
    way = stop and open_stops.of_attempt(tx, stop, asked.providers, asked.sites, asked.now)
    return {"view": found, "way": way}


def _usage(tx: Tx, asked: Asked) -> Values:
    since, until = asked.query.period(asked.now)
    found = spending.spending(tx, asked.query.by, since, until)
    measure = asked.query.chart or "cost"
    drawn = charts.charts(found.trends, measure)
    if not (drawn or asked.query.chart):
        drawn = charts.charts(found.trends, measure := "attempts")
    shown = {"charts": drawn, "measure": measure, "colours": charts.colours(found.trends)}
    return {"view": found, "since": since, "until": until} | shown | _unheeded(tx, asked)


def _cancel(tx: Tx, asked: Asked) -> Values:
    attempt = holds.named(tx, asked.query.id)
    session = timelines.place_of(tx, attempt.step).session
    return {"attempt": attempt, "task": tasks.names(tx, [session]).get(session)}


def _unheeded(tx: Tx, asked: Asked) -> Values:
    """The requests that were turned away since the last one that was taken."""
    last = timelines.last_step_at(tx)
    return {"refusals": [each for each in asked.refusals if last is None or each.at >= last]}


_VIEWS: dict[str, Callable[[Tx, Asked], Values]] = {
    "overview": _overview,
    "stops": lambda tx, asked: {
        "view": overview.stops(tx, asked.providers, asked.sites, asked.now, asked.query.page)
    },
    "tasks": _tasks,
    "task": _task,
    "usage": _usage,
    "attempts": lambda tx, asked: {
        "view": attempt_pages.page(tx, asked.query.before, stopped=asked.query.stops),
        "refusals": asked.refusals,
    },
    "attempt": lambda tx, asked: {"view": attempt_pages.receipt(tx, asked.query.id)},
    "cancel": _cancel,
}


class Views:
    def __init__(self) -> None:
        self._templates = jinja2.Environment(
            loader=jinja2.PackageLoader("onceway._server.dashboard"),
            autoescape=True,
            finalize=_as_text,
            undefined=jinja2.StrictUndefined,
            auto_reload=False,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self._templates.filters.update(formats.FILTERS)
        self._script, self._style = _static("page.js"), "".join(map(_static, _STYLES))
        self._page = self._templates.get_template("page.html")
        # The page carries its script and styles, and the policy allows those two texts and no others.
        self.policy = (
            f"default-src 'none'; script-src {_source(self._script)}; style-src {_source(self._style)}; "
            "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
        )

    def page(self, key: str) -> str:
        return self._page.render(key=key, script=Markup(self._script), style=Markup(self._style))

    def render(
        self, tx: Tx, name: str, given: Mapping[str, str], operator: Operator, refusals: list[Refusal]
    ) -> str:
        if name not in _VIEWS:
            raise Problem(NO_VIEW)
        asked = Asked(Query.of(given), operator.providers(), operator.site_of, refusals, operator.clock.now())
        found = _VIEWS[name](tx, asked)
        return self._templates.get_template(f"{name}.html").render(found, query=asked.query, now=asked.now)

    def way(self, way: Remedy | None, name: str) -> str:
        """For the attempt of this name, or for the pause that it met."""
        shown = way and jsonio.dumps({"attempt": way.attempt, "actions": way.actions}).decode()
        return self._templates.get_template("way.html").render(
            way=way, shown=shown, met=way and way.attempt != name
        )

    def csv(self, tx: Tx, given: Mapping[str, str], now: float) -> str:
        """As `usage --output` writes it, marked as UTF-8 for spreadsheets."""
        query, file = Query.of(given), io.StringIO()
        usage_csv.write(file, query.by, usage.report(tx, query.by, *query.period(now)))
        return f"\ufeff{file.getvalue()}"


def _as_text(value: object) -> object:
    return (
        printable(value, keep="\n\t") if isinstance(value, str) and not isinstance(value, Markup) else value
    )


def _static(name: str) -> str:
    return resources.files("onceway._server.dashboard").joinpath("static", name).read_text(encoding="utf-8")


def _source(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
