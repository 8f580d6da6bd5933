"""`tasks` and `statusline`, on requests in the forms that the agents send."""

import asyncio
import json
import subprocess
import sys

import pytest

from onceway._core.clock import DAY
from tests.support.cli import cli
from tests.support.clock import until
from tests.support.upstream import cut, say, status
from tests.support.world import API_TOKEN, TOOLS, user

pytestmark = pytest.mark.both_stores

PRICES = {"currency": "USD", "prices": [{"model": "m1", "input": "1000", "output": "1000"}]}
CLAUDE, CODEX = {"User-Agent": "claude-cli/2"}, {"User-Agent": "codex-tui/0", "x-onceway-launch": "a"}
OPENCODE, HARNESS = {"User-Agent": "opencode/1"}, {"User-Agent": "deepseek-harness/0"}
CODEX_TITLE = CODEX | {"x-codex-turn-metadata": json.dumps({"thread_source": "thread_title"})}
TYPED = "Fix the login page"


def system(text):
    return {"role": "system", "content": text}


def parts(*texts):
    return user([{"type": "text", "text": text} for text in texts])


# For each agent: the messages, headers and fields of a side request, the first step and a subagent's.
AGENTS = {
    "claude": [
        ([user("quota")], CLAUDE | {"x-claude-code-session-id": "main"}, {}),
        (
            [parts("<system-reminder>x</system-reminder>", TYPED)],
            CLAUDE | {"x-claude-code-session-id": "main"},
            {"tools": TOOLS},
        ),
        (
            [user("Look.")],
            CLAUDE | {"x-claude-code-session-id": "main", "x-claude-code-agent-id": "sub"},
            {"tools": TOOLS},
        ),
    ],
    "codex": [
        ([user(f"Name this: {TYPED}")], CODEX_TITLE | {"session-id": "side"}, {}),
        (
            [user("# AGENTS.md instructions"), user("<environment_context>"), user(TYPED)],
            CODEX | {"session-id": "main", "thread-id": "main"},
            {"tools": TOOLS},
        ),
        ([user("Look.")], CODEX | {"session-id": "main", "thread-id": "sub"}, {"tools": TOOLS}),
    ],
    "opencode": [
        ([system("You are a title generator"), user("Name it")], OPENCODE | {"x-session-id": "main"}, {}),
        ([user(f'"{TYPED}"\n')], OPENCODE | {"x-session-id": "main"}, {"tools": TOOLS}),
        (
            [user("Look.")],
            OPENCODE | {"x-session-id": "sub", "x-parent-session-id": "main"},
            {"tools": TOOLS},
        ),
    ],
    "harness": [
        ([system("Create a concise title"), user("Name it")], HARNESS, {"prompt_cache_key": "session-main"}),
        ([user(TYPED)], HARNESS, {"prompt_cache_key": "session-main", "tools": TOOLS}),
        (
            [user('Your parent agent id is "session-main".')],
            HARNESS,
            {"prompt_cache_key": "sub", "tools": TOOLS},
        ),
    ],
}


async def listed(world, *flags):
    return (await world.cli("tasks", "--json", *flags)).json


async def line(world, session):
    return (await world.cli("statusline", stdin=json.dumps({"session_id": session}))).out.strip()


@pytest.mark.sqlite_only
@pytest.mark.parametrize("agent", AGENTS)
@pytest.mark.parametrize("order", [(0, 1, 2), (1, 0, 2)], ids=["side first", "side second"])
async def test_side_requests_and_subagents_count_in_their_task(new_world, agent, order):
    world = await new_world(**PRICES)
    for messages, headers, fields in (AGENTS[agent][place] for place in order):
        await world.chat(messages, headers=headers, **fields)
    (task,) = await listed(world)
    assert (task["session"].removeprefix("session-"), task["title"], task["steps"]) == ("main", TYPED, 3)
    assert (float(task["cost"]["amount"]), task["cost"]["currency"]) == (0.045, "USD")
    assert (await line(world, task["session"])).startswith("onceway: 3 steps, about 0.045 USD")


@pytest.mark.sqlite_only
async def test_a_request_for_a_title_gives_none(world):
    schema = {"name": "title", "schema": {"type": "object", "properties": {"title": {"type": "string"}}}}
    asks = {"type": "json_schema", "json_schema": schema}
    await world.chat("Name this", headers=CLAUDE | {"x-claude-code-session-id": "one"}, response_format=asks)
    assert [each["title"] for each in await listed(world)] == [None]


async def test_codexs_title_request_goes_to_the_task_of_its_launch_that_began_nearest(world):
    async def step(session, headers, **fields):
        await world.chat(session, headers=headers | {"session-id": session}, **fields)

    await step("first", CODEX, tools=TOOLS)
    await step("other", CODEX | {"x-onceway-launch": "b"}, tools=TOOLS)
    await step("first title", CODEX_TITLE)
    world.clock.advance(3)
    await step("second title", CODEX_TITLE)
    await step("second", CODEX, tools=TOOLS)
    assert [sorted(task["sessions"]) for task in await listed(world)] == [
        ["second", "second title"],
        ["first", "first title"],
        ["other"],
    ]
    assert (await world.admin("GET", "/line?launch=a")).body == b"4 steps, cost unknown, 0 faults survived"


async def test_a_title_is_short_scrubbed_searchable_and_expires(world):
    typed = f"Use {API_TOKEN}\nor sk-abcdef123456, \x1b Größe {'x' * 99}"
    await world.chat(typed, prompt_cache_key="one")
    await world.chat("100% else", prompt_cache_key="two")
    await world.chat("no session")
    (found,) = await listed(world, "--search", "GRÖSSE")
    assert found["title"] == f"Use [redacted] or [redacted], \\x1b Größe {'x' * 42}"
    assert [each["session"] for each in await listed(world, "--search", "%")] == ["two"]
    assert "100% else" in (await world.cli("tasks")).out
    world.clock.advance(31 * DAY)
    await world.attempts()
    await world.chat("later", prompt_cache_key="one")
    assert [(each["session"], each["title"]) for each in await listed(world)] == [
        ("one", None),
        ("two", None),
    ]


@pytest.mark.sqlite_only
async def test_with_titles_off_none_is_kept(new_world):
    world = await new_world(top={"titles": False})
    await world.chat(TYPED, prompt_cache_key="one")
    assert [(each["title"], each["steps"]) for each in await listed(world)] == [(None, 1)]
    assert not any(TYPED.encode() in path.read_bytes() for path in world.home.glob("onceway.db*"))


@pytest.mark.parametrize("command", ["tasks --json --search login", "usage --by task --csv"])
async def test_titles_turned_off_while_no_bridge_runs_are_neither_shown_nor_found(world, command):
    asked = [system("Working directory: /srv/login"), user(TYPED)]
    await world.chat(asked, prompt_cache_key="one", headers=OPENCODE)
    await world.stop()
    assert TYPED in (await world.cli(*command.split())).out
    world.clock.advance(-DAY)
    world.configure({"broken": {}}, titles=False)
    result = await world.cli(*command.split())
    assert (result.code, "login" in result.out) == (0, False)
    assert [(each["title"], each["folder"]) for each in await listed(world)] == [(None, None)]


async def test_a_search_takes_the_phrase_or_else_its_words_however_they_are_spelt(world):
    titles = ("Cafe\u0301 in İzmir", "step 1", "step 21", "half \ud83d", "\u200b \u200b")
    for number, title in enumerate(titles):
        await world.chat(title, prompt_cache_key=str(number))
    for search, found in {
        "CAFÉ": "0",
        "izmir cafe": "0",
        "step  1": "1",
        "1 step": "21",
        "\ud83d": "3",
    }.items():
        assert "".join(each["session"] for each in await listed(world, "--search", search)) == found
    assert (await listed(world))[0]["title"] is None  # it would make a link that nobody can see


async def test_the_line_has_the_cache_share_and_a_stop(world, upstream):
    assert await line(world, "one") == "onceway: no step yet"
    usage = {"prompt_tokens": 100, "completion_tokens": 1, "prompt_tokens_details": {"cached_tokens": 80}}
    upstream.script(say("Hi.", usage=usage), cut("Hal"))
    await world.chat("a", prompt_cache_key="one")
    assert await line(world, "one") == "onceway: 1 step, cost unknown, 80% cached"
    await world.chat("b", prompt_cache_key="one")
    assert (await line(world, "one")).endswith("stopped (outcome_unknown): onceway continue")


@pytest.mark.sqlite_only
async def test_the_lines_token_opens_nothing_else(world):
    token = (world.home / "statusline-token").read_text().strip()
    paths = ("/admin/line", "/admin/status", "/v1/models")
    assert [(await world.call("GET", path, token=token)).status for path in paths] == [200, 403, 401]
    assert (await world.call("GET", "/admin/line", token=None)).status == 403


@pytest.mark.sqlite_only
async def test_the_line_has_a_wait(new_world, upstream):
    world = await new_world(max_wait=60)
    upstream.script(status(429, headers={"Retry-After": "30"}))
    asking = asyncio.create_task(world.chat(prompt_cache_key="one"))
    await until(lambda: upstream.generations)
    while "waiting for work" not in await line(world, "one"):
        pass
    while not asking.done():
        world.clock.advance(31)
        await asyncio.sleep(0.01)
    assert "waiting" not in await line(world, "one")


@pytest.mark.sqlite_only
@pytest.mark.parametrize("stdin", ["", "[]", "{", '{"session_id": "one"}'])
async def test_without_a_bridge_there_is_still_a_line(tmp_path, stdin):
    result = await cli("statusline", home=tmp_path / "none", stdin=stdin)
    assert (result.code, result.out, list(tmp_path.iterdir())) == (0, "onceway: no bridge answers\n", [])


@pytest.mark.sqlite_only
def test_the_line_loads_no_slow_library(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "onceway", "statusline"]
    done = subprocess.run(
        command, env={"ONCEWAY_HOME": str(tmp_path)}, input="", capture_output=True, text=True
    )
    assert (
        done.returncode,
        [name for name in ("cyclopts", "aiohttp", "msgspec") if name in done.stderr],
    ) == (0, [])
