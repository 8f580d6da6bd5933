"""The one-use link, and the pass that it gives."""

import subprocess
import sys
from unittest import mock

import pytest

from onceway._operator.dashboard_sessions import LINK_SECONDS, PASS_SECONDS
from tests.dashboard.browser import link
from tests.dashboard.visitor import open_link, visit
from tests.support.cli import cli
from tests.support.upstream import cut
from tests.support.world import ADMIN_TOKEN, API_TOKEN


async def test_a_link_works_once_and_sets_a_strict_http_only_cookie(world):
    url = await link(world)
    assert "Set-Cookie" not in (await open_link(world, url, "HEAD")).headers
    first, second = await open_link(world, url), await open_link(world, url)
    assert (first.status, second.status, "Set-Cookie" in second.headers) == (200, 403, False)
    assert {"HttpOnly", "SameSite=Strict"} <= set(first.headers["Set-Cookie"].split("; "))
    assert first.headers["Cache-Control"] == "no-store"
    assert "unsafe" not in first.headers["Content-Security-Policy"]


async def test_a_late_or_made_up_link_opens_nothing(world, visitor):
    url = await link(world)
    world.clock.advance(LINK_SECONDS)
    cookie = visitor.cookie.partition("=")[2]
    for each in (url, "/?link=", "/?link=%ff%00", f"/?link={cookie}", f"/?link={ADMIN_TOKEN}"):
        answer = await open_link(world, each)
        assert (answer.status, "Set-Cookie" in answer.headers) == (403, False)


async def test_without_both_halves_of_a_pass_there_is_no_data_and_no_action(world, upstream, visitor):
    upstream.script(cut())
    lost, other = (await world.chat(prompt_cache_key="private-task")).attempt, await visit(world)
    way = await visitor.way(lost)
    views = ("overview", "attempts", "tasks", "usage", f"attempt?id={lost}", f"task?id={lost}", f"way/{lost}")
    views += ("stops", "pass", "usage.csv", f"cancel?id={lost}")
    for headers in (
        {},
        {"Cookie": visitor.cookie},
        {"x-onceway-key": visitor.key},
        {"Cookie": visitor.cookie, "x-onceway-key": other.key},
        {"Authorization": f"Bearer {API_TOKEN}"},
        {**visitor.headers, "Origin": upstream.origin},
        {**visitor.headers, "Host": "example.test"},
    ):
        for path in views:
            assert (await world.call("GET", f"/dashboard/{path}", token=None, headers=headers)).status == 403
        for path in ("/dashboard/continue", f"/dashboard/cancel/{lost}"):
            assert (await world.call("POST", path, way, token=None, headers=headers)).status == 403
        page = (await world.call("GET", "/", token=None, headers=headers)).body.decode()
        assert not [secret for secret in ("private-task", lost, visitor.key) if secret in page]
    assert await world.states() == ["unknown"]
    assert (await visitor.call("POST", "continue", way, Origin=world.origin)).status == 200
    assert await world.states() == ["abandoned"]


@pytest.mark.parametrize(("path", "status"), [("/admin/status", 403), ("/metrics", 403), ("/v1/models", 401)])
async def test_a_pass_opens_only_the_dashboard(world, visitor, path, status):
    assert (await world.call("GET", path, token=None, headers=visitor.headers)).status == status


async def test_a_pass_outlasts_a_restart_but_not_its_time_or_a_revocation(world, visitor):
    await world.restart()
    assert (await visitor.call("GET", "overview")).status == 200
    world.clock.advance(PASS_SECONDS)
    assert (await visitor.call("GET", "overview")).status == 403
    again, unused = await visit(world), await link(world)
    assert (await world.cli("dashboard", "--revoke")).code == 0
    assert ((await again.call("GET", "overview")).status, (await open_link(world, unused)).status) == (
        403,
        403,
    )


async def test_the_store_keeps_no_secret_of_a_pass(world, visitor):
    code = (await link(world)).rpartition("=")[2]
    stored = b"".join(path.read_bytes() for path in world.home.glob("onceway.db*"))
    assert not [
        each for each in (code, visitor.key, visitor.cookie.partition("=")[2]) if each.encode() in stored
    ]


async def test_the_command_opens_a_browser_unless_it_is_only_to_print(world):
    with mock.patch("webbrowser.open", return_value=False) as opened:
        assert (await world.cli("dashboard", "--print")).out.startswith(f"{world.origin}/?link=")
        assert (await open_link(world, (await world.cli("dashboard", "--json")).json["url"])).status == 200
        assert not opened.called
        result = await world.cli("dashboard")
    opened.assert_called_once_with(result.out.strip())
    assert (result.code, "open the link yourself" in result.err) == (0, True)


async def test_without_a_bridge_the_command_says_how_to_start_one(tmp_path):
    result = await cli("dashboard", home=tmp_path / "home")
    assert (result.code, result.out, "`onceway serve`" in result.err) == (1, "", True)


def test_starting_a_bridge_imports_none_of_the_libraries_for_views_and_metrics():
    code = "import sys, onceway._cli.serve; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout
    assert "onceway._server.dashboard.routes" in loaded.split()
    assert not {"jinja2", "prometheus_client"} & set(loaded.split())
