"""What follows the name of a view in an address."""

from collections.abc import Mapping
from datetime import date, timedelta
from typing import Annotated, Literal, Self
from urllib.parse import urlencode

import msgspec
from msgspec import Meta, Struct

from onceway._core.errors import Problem
from onceway._ledger.usage import DAYS, bounded, day_of
from onceway._operator.reports.tasks import Outcome
from onceway._server.dashboard.charts import Measure
from onceway._store.timelines import END

NO_VIEW = "The dashboard has no such view."


class Query(Struct, frozen=True, omit_defaults=True):
    id: str = ""
    alone: bool = False  # one session of a task, without the others
    before: Annotated[int, Meta(ge=0, le=END)] = END
    page: Annotated[int, Meta(ge=1, le=10**9)] = 1
    stops: bool = False
    search: str = ""
    model: str = ""
    outcome: Outcome | None = None
    since: date | None = None
    until: date | None = None
    days: Annotated[int, Meta(ge=1, le=10_000)] | None = None
    month: bool = False  # this one
    by: Literal["model", "provider", "task", "day"] = "model"
    chart: Measure | None = None

    @classmethod
    def of(cls, given: Mapping[str, str]) -> Self:
        """A form's empty field says nothing."""
        try:
            return msgspec.convert({name: value for name, value in given.items() if value}, cls, strict=False)
        except (msgspec.ValidationError, UnicodeError) as error:
            raise Problem(f"{NO_VIEW} Its address is at fault: {error}.") from None

    def period(self, now: float) -> tuple[date, date]:
        """As `usage` reads the same options, but that two days may come in either order."""
        until = bounded(self.until or day_of(now))
        usual = until.replace(day=1) if self.month else until - timedelta(days=(self.days or DAYS) - 1)
        since = bounded(self.since or usual)
        return min(since, until), max(since, until)

    def to(self, view: str, **changes: object) -> str:
        """The address of a view with this query, changed so. None takes a name out."""
        values = {**msgspec.to_builtins(self), **changes}
        kept = {name: "true" if value is True else value for name, value in values.items() if value}
        return f"{view}?{urlencode(kept)}" if kept else view
