"""The page and its views, from templates. Every value is escaped, and control characters are spelt out."""

import base64
import hashlib
from collections.abc import Callable, Mapping
from importlib import resources
from typing import Annotated, Literal

import jinja2
import msgspec
from markupsafe import Markup
from msgspec import Meta, Struct

from onceway._core import jsonio
from onceway._core.errors import Problem
from onceway._core.settings import ProviderSettings
from onceway._core.wording import printable
from onceway._operator.remedies import Remedy
from onceway._operator.reports import overview, tasks, trends
from onceway._server.dashboard import formats
from onceway._store.database import Tx
from onceway._store.timelines import END

_STYLES = ("base.css", "parts.css", "charts.css")


class Query(Struct, frozen=True):
    id: str = ""
    before: Annotated[int, Meta(ge=0, le=END)] = END
    stops: bool = False
    days: Literal[7, 30, 90] = 30


class Asked(Struct, frozen=True):
    query: Query
    providers: Mapping[str, ProviderSettings]
    now: float


def _usage(tx: Tx, asked: Asked) -> dict[str, object]:
    from onceway._server.dashboard import charts

    found = trends.trends(tx, asked.query.days, asked.now)
    return {"view": found, "charts": charts.charts(found), "colours": charts.colours(found)}


_VIEWS: dict[str, Callable[[Tx, Asked], dict[str, object]]] = {
    "overview": lambda tx, asked: {
        "view": overview.overview(tx, asked.providers, asked.now),
        "today": trends.today(tx, asked.now),
    },
    "attempts": lambda tx, asked: {"view": overview.page(tx, asked.query.before, stopped=asked.query.stops)},
    "attempt": lambda tx, asked: {"view": overview.receipt(tx, asked.query.id)},
    "tasks": lambda tx, asked: {"view": tasks.latest(tx, asked.query.before, asked.now)},
    "task": lambda tx, asked: {"view": tasks.timeline(tx, asked.query.id, asked.query.before, asked.now)},
    "usage": _usage,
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
        self,
        tx: Tx,
        name: str,
        given: Mapping[str, str],
        providers: Mapping[str, ProviderSettings],
        now: float,
    ) -> str:
        try:
            view, query = _VIEWS[name], msgspec.convert(given, Query, strict=False)
        except (KeyError, msgspec.ValidationError, UnicodeError):
            raise Problem("The dashboard has no such view.") from None
        found = view(tx, Asked(query, providers, now))
        return self._templates.get_template(f"{name}.html").render(found, query=query, now=now)

    def way(self, way: Remedy | None) -> str:
        shown = way and jsonio.dumps({"attempt": way.attempt, "actions": way.actions}).decode()
        return self._templates.get_template("way.html").render(way=way, shown=shown)


def _as_text(value: object) -> object:
    return (
        printable(value, keep="\n\t") if isinstance(value, str) and not isinstance(value, Markup) else value
    )


def _static(name: str) -> str:
    return resources.files("onceway._server.dashboard").joinpath("static", name).read_text(encoding="utf-8")


def _source(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
