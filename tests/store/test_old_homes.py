"""A home that a release wrote opens whole. Each folder in homes/ is one, and is never written again.

Until a version is released, this writes its own anew: `python -m tests.store.test_old_homes NAME`.
"""

import asyncio
import json
import shutil
import sys
import tempfile
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from tests.dashboard.visitor import visit
from tests.store import routed_home
from tests.support import sites
from tests.support.accounts import Chat, table
from tests.support.faults import editing
from tests.support.markup import BROKEN, GOOD
from tests.support.upstream import A_CALL, Upstream, drop, say
from tests.support.world import TOOLS, World, openai

HOMES = Path(__file__).parent / "homes"
NAMES = sorted(path.name for path in HOMES.iterdir())
MADE_ANEW = ("onceway.db*", "*.lock", "config.toml", "spare-space", "statusline-token")
KEYED = {"Idempotency-Key": "kept"}


def world_on(home, upstream, site, api=None):
    prices = [{"model": "m1", "input": "1", "output": "4"}]
    providers = {"work": openai(upstream, repair=False, prices=prices), "site": table(site)}
    if not api:
        return World(home, providers)
    providers |= routed_home.providers(upstream, api)
    return World(home, providers, env=routed_home.ENV, model="work/m1", models=routed_home.MODELS)


async def reports(world):
    totals = (await world.cli("usage", "--json")).json["totals"]
    return {
        "attempts": await world.attempts(),
        "totals": totals,
        "tokens": (await world.cli("token", "list", "--json")).json,
        "budget": (await world.admin("GET", "/budget")).json,
    }


async def write(folder, home):
    async with (
        Upstream() as upstream,
        sites.DeepSeekSite() as site,
        routed_home.Signing() as api,
        world_on(home, upstream, site, api) as world,
    ):
        sites.sign_in(home, "site", site)
        upstream.script(
            say("Reading.", calls=[A_CALL], reasoning="Why not."), drop(), say(calls=[("read", "{")])
        )
        answer = await world.chat("keyed", tools=TOOLS, headers=KEYED)
        for text in ("unknown", "rejected"):
            await world.chat(text, tools=TOOLS)
        site.script(GOOD, BROKEN, sites.refuse("muted_biz"))
        chat = Chat(world)
        for text in ("Read a.py.", None, None):
            await chat.say(text, model=site.model)
        place = [site.generations[0].conversation, int(site.generations[0].id)]
        holders = {"ada": await world.add_token("ada", "--cost-per-day", "1")}
        holders["gone"] = await world.add_token("gone")
        for name, token in holders.items():
            upstream.script(say(f"For {name}."))
            await world.chat("keyed", headers=KEYED, token=token, max_tokens=100)
        await world.cli("token", "revoke", "gone")
        expected = {
            "tokens": holders,
            "routed": await routed_home.write(world, upstream, api),
            "reports": await reports(world),
            "reply": answer.message,
            "history": chat.history,
            "place": place,
        }
    shutil.rmtree(folder, ignore_errors=True)
    with editing(home) as store:
        shutil.copytree(home, folder, ignore=shutil.ignore_patterns(*MADE_ANEW))
        (folder / "onceway.sql").write_text("\n".join(store.iterdump()) + "\n", encoding="utf-8")
    sign_in = folder / "sign-ins" / "site.json"  # the simulator's token would look like a real one
    sign_in.write_text(sign_in.read_text().replace(site.token, "simulated-token"))
    (folder / "expected.json").write_text(json.dumps(expected, indent=1) + "\n", encoding="utf-8")


def includes(now, then):
    """A later release may add fields."""
    if isinstance(then, dict):
        return all(key in now and includes(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(includes, now, then))
    return now == then


@asynccontextmanager
async def opened(name, tmp_path, upstream):
    home = shutil.copytree(HOMES / name, tmp_path / "home")
    expected = json.loads((home / "expected.json").read_text(encoding="utf-8"))
    with editing(home) as store:
        store.executescript((home / "onceway.sql").read_text(encoding="utf-8"))
    async with (
        sites.DeepSeekSite() as site,
        routed_home.Signing() as api,
        world_on(home, upstream, site, "routed" in expected and api) as world,
    ):
        yield world, site, api, expected


@pytest.mark.parametrize("name", NAMES)
async def test_its_journal_books_pause_replies_tokens_and_conversation_are_all_there(
    tmp_path, upstream, name
):
    async with opened(name, tmp_path, upstream) as (world, site, _, expected):
        assert includes(await reports(world), expected["reports"])
        assert (await world.chat("keyed", tools=TOOLS, headers=KEYED)).message == expected["reply"]
        assert (await world.chat("unknown", tools=TOOLS)).code == "outcome_unknown"
        assert "still withheld" in (await world.cli("recheck", expected["reports"]["attempts"][2]["id"])).err
        ada, gone = expected["tokens"].values()
        assert (await world.chat("keyed", headers=KEYED, token=ada, max_tokens=100)).text == "For ada."
        assert (await world.chat(token=ada, max_tokens=250_000)).code == "local_budget_exceeded"
        assert (await world.chat(token=gone)).status == 401
        assert upstream.generations == 0

        chat = Chat(world)
        chat.history = expected["history"]
        assert (await chat.say(model=site.model)).code == "account_muted"
        await world.cli("resume", "site")
        sites.sign_in(world.home, "site", site, yes=True)
        await chat.say(model=site.model)
        sent = site.requests[-1].json
        assert [sent["chat_session_id"], sent["parent_message_id"]] == expected["place"]


@pytest.mark.parametrize("name", NAMES[1:])
async def test_its_tasks_targets_signatures_and_kept_requests_are_all_there(tmp_path, upstream, name):
    async with opened(name, tmp_path, upstream) as (world, _, api, expected):
        await routed_home.check(world, upstream, api, expected["routed"])


@pytest.mark.parametrize("name", NAMES)
async def test_the_dashboard_shows_each_of_its_attempts_and_tasks(tmp_path, upstream, name):
    async with opened(name, tmp_path, upstream) as (world, _, _, expected):
        visitor, journal = await visit(world), expected["reports"]["attempts"]
        assert "Provider site is paused" in await visitor.text("overview")
        assert "Where it went" in await visitor.text("usage?by=task")
        assert f"{len((await world.cli('tasks', '--json')).json)} task" in await visitor.text("tasks")
        for each in journal:
            assert each["id"] in await visitor.text(f"attempt?id={each['id']}")
        # A release that did not compare arguments cannot vouch for a prefix.
        task = await visitor.text(f"task?id={next(each['id'] for each in journal if each['session'] == 's')}")
        assert f"Cache prefix {'unknown' if name == '0.1.0' else 'unbroken'}" in task


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(write(HOMES / sys.argv[1], Path(scratch)))
