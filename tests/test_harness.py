"""The real DeepSeek Harness finishes tasks through the bridge, on API providers."""

import json

from tests.support.accounts import follow_remedy
from tests.support.deepseek_api import KEY, DeepSeekApi
from tests.support.faults import older_decoder
from tests.support.harness import Harness, rows_by_hand
from tests.support.markup import dsml
from tests.support.upstream import say
from tests.support.world import API_TOKEN, World

READ = ("read", {"file_path": "in.txt"})
WRITE = ("write", {"file_path": "out.txt", "content": "naïve <b>\n"})
TASK = "Read in.txt, write out.txt, and report."


def harness_for(world, tmp_path):
    harness = Harness(tmp_path / "harness", rows_by_hand(world.base_url, world.model), token=API_TOKEN)
    (harness.workspace / "in.txt").write_text("The word is marmalade.\n")
    return harness


def check_finished(harness, run, provider):
    assert (run.code, "All done." in run.out) == (0, True), run
    assert (harness.workspace / "out.txt").read_text(encoding="utf-8") == WRITE[1]["content"]
    assert provider.generations == 3
    assert "marmalade" in json.dumps(provider.requests[1]["messages"])


async def test_it_reads_writes_and_answers_on_a_text_only_model(new_world, upstream, tmp_path):
    harness = harness_for(await new_world(tools="dsml"), tmp_path)
    upstream.script(say(dsml(READ)), say(dsml(WRITE)), say("All done."))
    check_finished(harness, await harness.run(TASK), upstream)


async def test_continue_takes_it_from_a_rejected_reply_to_the_end(new_world, upstream, tmp_path):
    world = await new_world(tools="dsml", repair=False)
    harness = harness_for(world, tmp_path)
    upstream.script(say(dsml(READ)), say(dsml(WRITE)), say("All done."))
    with older_decoder():
        stopped = await harness.run(TASK)
    assert (stopped.code, upstream.generations) == (1, 1)
    assert await follow_remedy(world, stopped.stop) == ["recheck"]
    check_finished(harness, await harness.run("continue"), upstream)


async def test_it_finishes_a_thinking_task_on_the_official_api_with_only_a_key(tmp_path, monkeypatch):
    async with DeepSeekApi() as api:
        monkeypatch.setattr("onceway._providers.deepseek_api.DEFAULT_ORIGIN", api.origin)
        api.script(
            say(calls=[READ], reasoning="Read."), say(calls=[WRITE], reasoning="Write."), say("All done.")
        )
        async with World(tmp_path / "home", env={"DEEPSEEK_API_KEY": KEY}, model="deepseek-flash") as world:
            harness = harness_for(world, tmp_path)
            provider = harness.rows[0]["config"]["providers"]["onceway"]
            provider["reasoning"] = "high"
            provider["models"][0]["reasoningEfforts"] = {"off": None, "high": "high"}
            check_finished(harness, await harness.run(TASK), api)
            assert all(each["cost"]["basis"] == "reported" for each in await world.attempts())
    assert (api.refused, api.requests[2]["reasoning_effort"]) == ([], "high")
    assert [
        each.get("reasoning_content") for each in api.requests[2]["messages"] if each["role"] == "assistant"
    ] == ["Read.", "Write."]
