"""The admin routes that only the Harness plugin calls. They answer in text that is ready for a chat."""

import asyncio
from datetime import UTC, datetime
from typing import Annotated, TypeVar

import msgspec
from aiohttp import web
from msgspec import Meta, Struct, structs

from onceway._core.errors import Problem
from onceway._core.wording import neutral, printable
from onceway._dialects import fields
from onceway._engine.actions.chat_commands import COMMANDS, Typed
from onceway._engine.actions.operator import Operator
from onceway._server.wire import json_response, read_body
from onceway._system import plugin_reports
from onceway._system.plugin_reports import Profile, Report

T = TypeVar("T")


class _Hello(Struct):
    profile: Profile
    version: Annotated[str, Meta(pattern=r"\A[!-~]{1,64}\Z")]


class PluginRoutes:
    def __init__(self, operator: Operator) -> None:
        self._operator = operator

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/admin/plugin/report", self._report),
            web.post("/admin/plugin/commands/{name}", self._command),
        ]

    async def _report(self, request: web.Request) -> web.Response:
        hello, now = await _body(request, _Hello), datetime.fromtimestamp(self._operator.clock.now(), UTC)
        report = Report(hello.profile, hello.version, now)
        await asyncio.to_thread(plugin_reports.save, self._operator.home, report)
        return json_response(report)

    async def _command(self, request: web.Request) -> web.Response:
        if not (command := COMMANDS.get(request.match_info["name"])):
            raise Problem(
                "This bridge has no such command. Run `onceway setup harness`, and restart Harness."
            )
        typed = await _body(request, Typed)
        typed = structs.replace(typed, session=printable(typed.session))
        return json_response(await command(self._operator, typed))


async def _body(request: web.Request, kind: type[T]) -> T:
    try:
        return msgspec.convert(fields.document(await read_body(request)), kind)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise fields.invalid((), f"has a wrong argument ({neutral(str(error))})") from None
