"""A running bridge takes up a changed config or `.env`, whole or not at all."""

import asyncio
import itertools
import logging

import pytest

from onceway._system.home import Home
from tests.support import sites
from tests.support.accounts import on_account, table
from tests.support.cli import cli
from tests.support.clock import until
from tests.support.tabs import GlmPage, SimulatedTab, Tab
from tests.support.upstream import ANSWER, Upstream, held, say
from tests.support.world import API_TOKEN, World, openai

PRICES = [{"model": "*", "input": "1", "output": "4"}]


@pytest.fixture
async def other():
    async with Upstream(["m2"]) as server:
        yield server


@pytest.fixture
async def world(tmp_path, upstream):
    made = World(tmp_path, {"work": openai(upstream, api_key_env="WORK_KEY")})
    (tmp_path / ".env").write_text("WORK_KEY=first-key\n")
    async with made:
        yield made


def adapters(world):
    return world.bridge.settings.adapters.open


def keys_sent(upstream):
    return [headers["Authorization"].removeprefix("Bearer ") for headers in upstream.headers]


async def test_a_provider_a_key_and_a_cap_change_under_load_and_no_request_is_lost(world, upstream, other):
    numbers, answers, done = itertools.count(), [], asyncio.Event()

    async def keep_asking():
        while not done.is_set():
            answers.append(await world.chat(f"load {next(numbers)}"))

    load = asyncio.gather(*(keep_asking() for _ in range(4)))
    work, second = openai(upstream, api_key_env="WORK_KEY"), openai(other, models=["m2"], prices=PRICES)
    world.configure({"work": work, "second": second})
    assert (await world.chat(model="m2")).text == ANSWER
    (world.home / ".env").write_text("WORK_KEY=second-key\n")
    await until(lambda: "second-key" in keys_sent(upstream))
    assert (await world.cli("budget", "set", "second", "--cost-per-day", "0")).code == 0
    assert (await world.chat("more", model="m2")).code == "local_budget_exceeded"
    done.set()
    await load
    assert {answer.status for answer in answers} == {200}
    assert upstream.generations == len(answers)


async def test_an_idle_bridge_takes_up_an_edit_by_itself(world, upstream):
    world.configure({"renamed": openai(upstream)})
    await until(lambda: list(world.bridge.settings.current.router.providers) == ["renamed"])


@pytest.mark.parametrize("change", ["moved", "removed"])
async def test_a_step_under_way_ends_on_the_provider_that_it_began_with(world, upstream, other, change):
    upstream.script(hold := held(say("From the first.")))
    asking = asyncio.create_task(world.chat())
    await hold.reached.wait()
    (first,) = adapters(world)
    world.configure({"work" if change == "moved" else "second": openai(other)})
    assert (await world.chat("another")).text == ANSWER
    assert first in adapters(world)
    hold.release()
    assert (await asking).text == "From the first."
    await until(lambda: first not in adapters(world))
    assert (upstream.generations, other.generations) == (1, 1)


async def test_a_provider_is_kept_unless_its_own_settings_or_variables_change(world, upstream, other):
    await world.chat("one")
    work = openai(upstream, api_key_env="WORK_KEY", budget={"generations_per_session": 9})
    world.configure({"work": work, "second": openai(other, models=["m2"])}, journal="full")
    (world.home / ".env").write_text("WORK_KEY=first-key\nUNRELATED=1\n")
    answer = await world.chat("two")
    assert len(upstream.peers) == 1
    assert '"two"' in (await world.cli("show", answer.attempt, "--part", "request")).out


@pytest.mark.parametrize(
    ("file", "text", "named"),
    [
        ("config.toml", "[providers.work\n", "not valid TOML"),
        ("config.toml", 'prot = 1\n[providers.new]\nkind = "deepseek-web"\n', "`prot` is not a setting"),
        (
            "config.toml",
            '[providers.new]\nkind = "deepseek-web"\n[providers.api]\nkind = "deepseek-api"',
            "needs a key",
        ),
        ("config.toml", "", "is empty or gone"),
        ("config.toml", None, "is empty or gone"),
        (".env", "WORK_KEY hunter2\n", "Line 1 of"),
        (".env", "", "WORK_KEY is not set"),
        (".env", "WORK_KEY=k\nWORK_ENABLED=maybe\n", "WORK_ENABLED must be 1 or 0"),
    ],
)
async def test_a_broken_edit_changes_nothing_and_is_named(world, upstream, caplog, file, text, named):
    path = world.home / file
    good = path.read_text()
    path.unlink() if text is None else path.write_text(text)
    assert (await world.chat()).text == ANSWER
    assert (keys_sent(upstream), len(adapters(world))) == (["first-key"], 1)
    status, doctor = await world.cli("status"), await world.cli("doctor")
    admin = (await world.admin("GET", "/status")).json["config_fault"]
    assert (status.code, doctor.code, "Providers: work (openai)" in status.out) == (0, 1, True)
    for said in (status.out, doctor.out, admin, caplog.text):
        assert named in said
        assert "hunter2" not in said
    path.write_text(good)
    assert (await world.admin("GET", "/status")).json["config_fault"] is None


async def test_a_limit_that_the_bridge_cannot_take_up_is_a_failure(world):
    (world.home / ".env").write_text("")
    done = await world.cli("budget", "set", "work", "--generations-per-session", "1")
    assert (done.code, "keeps its earlier settings" in done.err) == (1, True)


async def test_only_the_address_and_the_store_need_a_restart(world, upstream, caplog):
    caplog.set_level(logging.INFO, "onceway")
    world.configure({"work": openai(upstream, models=["m3"])}, port=1)
    assert (await world.chat(model="m3")).text == ANSWER
    for said in ((await world.cli("status")).out, (await world.cli("doctor")).out, caplog.text):
        assert "A change of `port` needs a restart" in said


async def test_a_token_in_the_variables_follows(tmp_path, upstream):
    world = World(tmp_path, {"work": openai(upstream)})
    del world.env["ONCEWAY_API_TOKEN"]
    (tmp_path / ".env").write_text(f"ONCEWAY_API_TOKEN={API_TOKEN}")
    async with world:
        (tmp_path / ".env").write_text("ONCEWAY_API_TOKEN=a-new-token")
        assert [(await world.chat(token=token)).status for token in (API_TOKEN, "a-new-token")] == [401, 200]


async def test_the_file_given_with_env_file_is_followed_too(tmp_path, upstream):
    (variables := tmp_path / "variables").write_text("WORK_KEY=first-key")
    world = World(tmp_path / "home", {"work": openai(upstream, api_key_env="WORK_KEY")})
    world.env_file = variables
    async with world:
        variables.write_text("WORK_KEY=second-key")
        await world.chat()
    assert keys_sent(upstream) == ["second-key"]


async def test_an_accounts_queue_and_pace_survive(tmp_path):
    async with on_account(tmp_path) as world:
        world.site.script(hold := sites.held(sites.reply("Hi.")))
        first = asyncio.create_task(world.chat("one"))
        await hold.reached.wait()
        world.configure({"site": table(world.site, queue=1, min_interval=20)})
        second = asyncio.create_task(world.chat("two"))
        await until(lambda: world.subscribers() == 2)
        assert (await world.chat("three")).code == "local_queue_full"
        hold.release()
        assert (await first).status == 200
        await until(lambda: world.clock.waiting_for(20))
        assert len(world.site.generations) == 1
        world.clock.hurry = True
        world.clock.advance(20)
        assert (await second).status == 200


async def test_a_tab_keeps_working_when_its_settings_change(tmp_path):
    async with on_account(tmp_path, SimulatedTab) as world:
        world.site.script(hold := sites.held(sites.reply("Hi.")))
        asking = asyncio.create_task(world.chat("one"))
        await hold.reached.wait()
        world.configure({"site": table(world.site, queue=3)})
        await world.call("GET", "/healthz")
        hold.release()
        assert (await asking).status == 200
        await until(lambda: len(adapters(world)) == 1)
        assert (await world.chat("two")).status == 200


async def test_a_first_tab_provider_needs_no_restart(world):
    async with GlmPage() as page:
        assert (await world.call("POST", "/browser/glm/join", {})).status == 404
        world.configure({"site": table(page)})
        await world.call("GET", "/healthz")
        tab = await Tab(world, page).join()
        asking = asyncio.create_task(world.chat(model=page.model))
        await tab.work()
        assert (await asking).text == sites.ANSWER


async def test_an_account_cannot_be_slipped_into_a_bridge_on_a_shared_store(tmp_path, upstream, database_url):
    async with World(
        tmp_path, {"work": openai(upstream)}, env={"ONCEWAY_DATABASE_URL": database_url}
    ) as world:
        world.configure({"site": {"kind": "deepseek-web"}})
        assert (
            "cannot use a store that is shared" in (await world.admin("GET", "/status")).json["config_fault"]
        )


async def test_what_the_bridge_tells_commands_holds_no_key_and_ends_with_it(world):
    told = Home(world.home).bridge_state
    assert "first-key" not in told.read_text()
    await world.stop()
    assert not told.exists()
    (world.home / "config.toml").write_text("[")
    assert (await cli("status", home=world.home)).code == 1
