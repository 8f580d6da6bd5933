"""What a page takes for granted, such as a task that has run. Each takes the reader and pytest's request."""

import json

from tests.support.clock import FakeClock
from tests.support.deepseek_api import usage
from tests.support.harness import OFF, find_dsh
from tests.support.upstream import A_CALL, say, status
from tests.support.world import AGENT, TOOLS, World, user

DEEPSEEK = {"providers": {"deepseek-api": {"kind": "deepseek-api"}}}


async def a_provider(reader, request):
    reader.configure(DEEPSEEK)


async def a_key_for_anthropic(reader, request):
    """`launch` would run `init` itself, but that looks at this machine's ports."""
    await reader.type("export ANTHROPIC_API_KEY=sk-...")
    await reader.type("onceway init")


async def a_key_for_deepseek(reader, request):
    await reader.type("export DEEPSEEK_API_KEY=sk-...")


async def a_bridge(reader, request):
    reader.configure(DEEPSEEK)
    await reader.type("onceway serve")


async def a_model_that_calls(reader, request):
    reader.simulators["deepseek-api"].script(say(calls=[("report_status", {"status": "ok"})]))


async def a_model_that_answers(reader, request):
    card = {
        "title": "When must the lamp be lit?",
        "excerpt": "The lamp must be lit thirty minutes before sunset.",
    }
    reader.simulators["deepseek-api"].script(
        say("391"),
        say(calls=[("read_source", {"source_id": "lighthouse.txt"})]),
        say(calls=[("create_card", card)]),
        say("The card is made."),
        say(calls=[("count_stock", {"item": "wick"})]),
        lambda body: say("Forty.") if body["messages"][-1]["content"] == "40" else status(400),
    )
    await a_bridge(reader, request)


async def a_finished_task(reader, request):
    history = [user("Fix the login page")]
    reader.simulators["deepseek-api"].default = say(calls=[A_CALL], usage=usage(38_000, 2_000, 800))
    async with _earlier_bridge(reader, DEEPSEEK) as world:
        for _ in range(14):
            history += (await world.chat(history, tools=TOOLS)).with_results()


async def a_stopped_task(reader, request):
    reader.simulators["deepseek-api"].default = status(502, "Bad Gateway")
    async with _earlier_bridge(reader, DEEPSEEK) as world:
        reader.placeholders["bcdfghjkmnpqrt"] = (await world.chat()).attempt


async def a_database(reader, request):
    url = request.getfixturevalue("database_url")
    reader.placeholders["postgresql://onceway:PASSWORD@db.internal/onceway"] = url
    reader.configure(DEEPSEEK)


async def the_real_harness(reader, request):
    """With its telemetry, and all else that would reach the internet, turned off."""
    reader.use_real("dsh", find_dsh())
    (folder := reader.home.parent / "user" / ".dsh").mkdir()
    (folder / "cordis.patch.yml").write_text(json.dumps([{"id": row, "disabled": True} for row in OFF]))


def _earlier_bridge(reader, config):
    """Its clock stands on a Sunday, so that prices are the same in every run."""
    reader.configure(config)
    reader.clock = FakeClock(hurry=True)
    headers = AGENT | {"x-session-id": "ses_4f1c"}
    return World(reader.home, clock=reader.clock, model="deepseek-flash", headers=headers)


SCENES = {
    "README.md": a_key_for_anthropic,
    "providers.md": a_model_that_calls,
    "costs.md": a_finished_task,
    "stops.md": a_stopped_task,
    "api.md": a_bridge,
    "python.md": a_model_that_answers,
    "running.md": a_key_for_deepseek,
    "replicas.md": a_database,
    "dashboard.md": a_bridge,
}
