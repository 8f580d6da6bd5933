"""The operator's routes. They take the admin token or the dashboard's pass, and none of them generates."""

from collections.abc import Mapping
from typing import Annotated, Literal

import msgspec
from aiohttp import web
from msgspec import Meta, Struct

from onceway._accounts import allowances
from onceway._core.errors import Problem
from onceway._core.settings import ProviderSettings
from onceway._operator import holds
from onceway._operator.operator import Operator
from onceway._operator.reports import budgets, journal, task_totals
from onceway._operator.turned_away import TurnedAway
from onceway._server.bodies import json_response, read_arguments
from onceway._server.dashboard.routes import Dashboard
from onceway._store import attempts
from onceway._store.database import Tx
from onceway._store.reader import read
from onceway._wire import fields


class _Arguments(Struct, forbid_unknown_fields=True):
    pass


class _Page(_Arguments):
    limit: Annotated[int, Meta(ge=1, le=10_000)] = 100


class _Line(_Arguments):
    session: str = ""
    launch: str = ""


class _Recheck(_Arguments):
    fetch: bool = False
    confirm: bool = False


class _Stop(_Arguments):
    attempt: str | None = None
    session: str | None = None


class _GoOn(_Arguments):
    attempt: str
    actions: list[dict[str, str]]  # as they were shown


class _Reset(_Arguments):
    provider: str
    revision: str
    confirmation: Literal["RESET LOCAL BUDGET"]


class Admin:
    def __init__(self, operator: Operator, turned_away: TurnedAway) -> None:
        self._operator, self._store, self._turned_away = operator, operator.store, turned_away

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/admin/status", self._status),
            web.get("/admin/line", self._line),
            web.get("/admin/attempts", self._attempts),
            web.get("/admin/attempts/{id}", self._show),
            web.post("/admin/attempts/{id}/release", self._release),
            web.post("/admin/attempts/{id}/cancel", self._cancel),
            web.post("/admin/attempts/{id}/recheck", self._recheck),
            web.post("/admin/attempts/{id}/import", self._import),
            web.post("/admin/providers/{name}/resume", self._resume),
            web.get("/admin/continue", self._remedy),
            web.post("/admin/continue", self._go_on),
            web.get("/admin/budget", self._budget),
            web.get("/admin/budget/reset", self._before_reset),
            web.post("/admin/budget/reset", self._reset),
            web.get("/metrics", self._metrics),
            *Dashboard(self._operator, self._turned_away, self._go_on, self._cancel).routes(),
        ]

    async def _metrics(self, request: web.Request) -> web.Response:
        """The metrics, in Prometheus's text format or in OpenMetrics."""
        operator, accept = self._operator, request.headers.get("Accept", "")
        body, kind = await read(
            operator.store.place, _metrics, operator.providers(), operator.clock.now(), accept
        )
        return web.Response(body=body, headers={"Content-Type": kind})

    async def _status(self, request: web.Request) -> web.Response:
        """As `status --json`."""
        operator = self._operator
        found = await self._store.run(journal.status, operator.providers(), operator.clock.now())
        return json_response({**found, "config_fault": operator.config_fault()})

    async def _line(self, request: web.Request) -> web.Response:
        operator, asked = self._operator, await read_arguments(request, _Line)
        if asked.launch:
            line = await read(operator.store.place, task_totals.after_launch, fields.label(asked.launch))
        else:
            about = fields.label(asked.session), operator.providers(), operator.clock.now()
            line = await read(operator.store.place, task_totals.status_line, *about)
        return web.Response(text=line)

    async def _attempts(self, request: web.Request) -> web.Response:
        """As `attempts --json`. Takes `limit`, by default 100."""
        page = await read_arguments(request, _Page)
        return json_response(
            await self._store.run(lambda tx: journal.listing(tx, attempts.newest(tx, page.limit)))
        )

    async def _show(self, request: web.Request) -> web.Response:
        """As `show ID --json`."""
        name = request.match_info["id"]
        return json_response(await self._store.run(lambda tx: journal.details(tx, holds.named(tx, name))))

    async def _release(self, request: web.Request) -> web.Response:
        """As `release ID`."""
        return _done(await self._operator.release(request.match_info["id"]))

    async def _cancel(self, request: web.Request) -> web.Response:
        """As `cancel ID`."""
        return _done(await self._operator.cancel(request.match_info["id"]))

    async def _recheck(self, request: web.Request) -> web.Response:
        """As `recheck ID`. Takes `fetch` and `confirm`."""
        given = await read_arguments(request, _Recheck)
        attempt, reply = await self._operator.recheck(request.match_info["id"], fetch=given.fetch)
        message = await self._operator.confirm(attempt) if given.confirm else "The reply is recovered."
        return json_response(
            {
                "message": message,
                "attempt": attempt.id,
                "text": reply.text,
                "calls": [call.plain for call in reply.calls],
            }
        )

    async def _import(self, request: web.Request) -> web.Response:
        """As `history import ID`."""
        return _done(await self._operator.import_stop(request.match_info["id"]))

    async def _resume(self, request: web.Request) -> web.Response:
        """As `resume NAME`."""
        return _done(await self._operator.resume(request.match_info["name"]))

    async def _remedy(self, request: web.Request) -> web.Response:
        """As `continue --json`. Takes `attempt` or `session`; by default it gives the latest stop."""
        given = await read_arguments(request, _Stop)
        return json_response({"stop": await self._operator.remedy(given.attempt, given.session)})

    async def _go_on(self, request: web.Request) -> web.Response:
        """As `continue --yes`. Takes `attempt` and `actions`, as the GET gave them."""
        given = await read_arguments(request, _GoOn)
        remedy = await self._operator.remedy(given.attempt)
        if not remedy or msgspec.to_builtins(list(remedy.actions)) != given.actions:
            raise Problem("The way on has changed since it was shown, so nothing was done. Look at it again.")
        return _done(*await self._operator.go_on(remedy))

    async def _budget(self, request: web.Request) -> web.Response:
        """As `budget --json`: `providers`, and `stream_diagnostics.enabled`."""
        operator = self._operator
        return json_response(
            await self._store.run(
                budgets.overview, operator.providers(), operator.diagnostics(), operator.clock.now()
            )
        )

    async def _before_reset(self, request: web.Request) -> web.Response:
        """Takes `provider`, and gives its `counters` and a `revision` that is good for 60 seconds."""
        provider = request.query.get("provider", "")
        allowance, now = self._operator.account(provider).budget, self._operator.clock.now()
        counters, revision = await self._store.run(allowances.before_reset, provider, allowance, now)
        return json_response({"provider": provider, "counters": counters, "revision": revision})

    async def _reset(self, request: web.Request) -> web.Response:
        """As `budget reset`. Takes `provider`, `revision`, and `confirmation`: `"RESET LOCAL BUDGET"`."""
        given = await read_arguments(request, _Reset)
        return _done(await self._operator.reset(given.provider, given.revision))


def _metrics(tx: Tx, providers: Mapping[str, ProviderSettings], now: float, accept: str) -> tuple[bytes, str]:
    from onceway._server import metrics  # on first use and in the worker thread, so that start-up stays quick

    return metrics.render(tx, providers, now, accept)


def _done(*said: str) -> web.Response:
    return json_response({"message": " ".join(said)})
