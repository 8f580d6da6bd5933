"""The admin routes that only the Harness plugin calls. They answer in text that is ready for a chat."""

import asyncio
from datetime import UTC, datetime
from typing import Annotated

from aiohttp import web
from msgspec import Meta, Struct, structs

from onceway._core.errors import Problem
from onceway._operator.chat_commands import COMMANDS, Typed
from onceway._operator.operator import Operator
from onceway._server.bodies import json_response, read_arguments
from onceway._system import plugin_reports
from onceway._system.plugin_reports import Profile, Report
from onceway._wire import fields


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
        hello = await read_arguments(request, _Hello)
        report = Report(hello.profile, hello.version, datetime.fromtimestamp(self._operator.clock.now(), UTC))
        await asyncio.to_thread(plugin_reports.save, self._operator.home, report)
        return json_response(report)

    async def _command(self, request: web.Request) -> web.Response:
        if not (command := COMMANDS.get(request.match_info["name"])):
            raise Problem(
                "This bridge has no such command. Run `onceway setup harness`, and restart Harness."
            )
        typed = await read_arguments(request, Typed)
        typed = structs.replace(typed, session=fields.label(typed.session))
        return json_response(await command(self._operator, typed))
