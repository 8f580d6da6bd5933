"""The real Claude Code and Codex, each with its maker's API and with the other's."""

import pytest

from tests.support.agents import ClaudeCode, Codex
from tests.support.apis import KEY, KEY_VARIABLE, MessagesApi, ResponsesApi
from tests.support.apis.messages import bound
from tests.support.upstream import say
from tests.support.world import API_TOKEN, World

MODELS = {MessagesApi: "claude-sonnet-4-6", ResponsesApi: "gpt-5.5"}
OWN = {ClaudeCode: MessagesApi, Codex: ResponsesApi}


def cached(api, body):
    """What the provider's cache holds after this request."""
    if isinstance(api, MessagesApi):
        return bound(body, len(body["messages"]))
    return [body.get("instructions"), body.get("tools"), *body["input"]]


@pytest.mark.parametrize("server", MODELS)
@pytest.mark.parametrize("kind", OWN)
async def test_a_task_goes_on_across_a_restart_with_its_signatures_and_cache(kind, server, tmp_path, asked):
    model, env = MODELS[server], {KEY_VARIABLE: KEY}
    async with server([model]) as api, World(tmp_path / "home", {"work": api.table()}, env=env) as world:
        agent = kind(tmp_path).by_hand(world.base_url, API_TOKEN, model)
        (file := agent.workspace / "a.txt").write_text("the text of a")
        reading = (
            ("exec_command", {"cmd": "cat a.txt"}) if kind is Codex else ("Read", {"file_path": str(file)})
        )
        api.script(say("Reading.", [reading], "Look first."), say("It is read.", reasoning="Say so."))
        first = await agent.run("Read a.txt.")
        await world.restart()
        api.script(say(calls=[reading], reasoning="Once more."), say("Done."))
        second = await agent.run("Again.", resume=True)
        notes = [
            (await world.admin("GET", f"/attempts/{each['id']}")).json for each in await world.attempts()
        ]

    assert (first.answer, second.answer, api.generations, api.refused) == ("It is read.", "Done.", 4, [])
    last = api.gist(api.requests[-1])
    assert (last.signatures, "the text of a" in last.history[-1][-1]) == (api.issued, True)
    for earlier, later in zip(api.requests, api.requests[1:], strict=False):
        start = cached(api, earlier)
        assert cached(api, later)[: len(start)] == start
    if server is OWN[kind]:
        assert (api.requests, [each["receipt"]["notes"] for each in notes]) == (asked, [[]] * 4)
