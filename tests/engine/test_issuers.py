"""A stored response and a compaction are read only by the provider that issued them."""

import pytest

from tests.support.apis import KEY, KEY_VARIABLE, ResponsesApi
from tests.support.upstream import status
from tests.support.world import World, user

ITEM = {"type": "compaction", "id": "cmp_1", "encrypted_content": "gAAAAsealed"}
COMPACTED = status(200, {"object": "response.compaction", "output": [user("a"), ITEM]})


class AnyResponses(ResponsesApi):
    def refusal(self, request, body):
        return None


@pytest.fixture
async def scene(tmp_path, store_env):
    async with AnyResponses() as first, AnyResponses() as second:
        providers = {"first": first.table(), "second": second.table()}
        models = {"smart": {"targets": ["first/m1", "second/m1"]}}
        async with World(tmp_path, providers, env={KEY_VARIABLE: KEY, **store_env}, models=models) as world:
            yield world, first, second


async def ask(world, model, route="", **fields):
    return await world.call("POST", f"/v1/responses{route}", {"model": model, **fields})


@pytest.mark.both_stores
async def test_a_compaction_goes_to_its_issuer_and_another_provider_gets_a_placeholder(scene):
    world, first, second = scene
    first.script(COMPACTED)
    history = [*(await ask(world, "first/m1", "/compact", input="a")).json["output"], user("b")]
    await world.restart()
    await ask(world, "first/m1", input=history)
    answer = await ask(world, "second/m1", input=history)
    assert first.requests[-1]["input"] == history
    before, placeholder, after = second.requests[-1]["input"]
    assert (before, "compacted" in placeholder["content"][0]["text"], after) == (user("a"), True, user("b"))
    assert "placeholder" in (await world.cli("show", answer.attempt, "--full")).out


async def test_one_that_the_bridge_has_never_seen_passes(scene):
    world, _, second = scene
    await ask(world, "second/m1", input=[ITEM, user("b")])
    assert second.requests[0]["input"] == [ITEM, user("b")]


async def test_without_a_session_a_compacted_history_stays_with_its_issuer(scene):
    world, first, second = scene
    first.script(status(503))
    second.script(COMPACTED)
    history = [*(await ask(world, "smart", "/compact", input="a")).json["output"], user("b")]
    await ask(world, "smart", input=history)
    assert (first.generations, second.requests[-1]["input"]) == (1, history)


@pytest.mark.parametrize("stream", [False, True])
async def test_a_chain_of_responses_stays_with_the_target_that_keeps_them(scene, stream):
    world, first, second = scene
    first.script(status(503))
    follows = {}
    for text in "abc":
        answer = await ask(world, "smart", input=text, stream=stream, **follows)
        follows = {"previous_response_id": (answer.events[-1]["response"] if stream else answer.json)["id"]}
    second.script(status(503))
    assert (await ask(world, "smart", input="d", **follows)).status == 503
    assert (first.generations, second.generations) == (1, 4)
