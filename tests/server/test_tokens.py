"""Named tokens at a running bridge: what each may reach, and that none reaches another's steps."""

import asyncio
import json

import pytest

from onceway._core import clients
from onceway._core.wording import is_neutral
from tests.dashboard.visitor import visit
from tests.support.accounts import table
from tests.support.deepseek_api import KEY, DeepSeekApi
from tests.support.faults import FailingStore
from tests.support.sdks import SDKS
from tests.support.sites import DeepSeekSite, sign_in
from tests.support.upstream import A_CALL, drop, held, say
from tests.support.world import API_TOKEN, HOLDING, TOOLS, World, openai, user

pytestmark = pytest.mark.both_stores

KEYED = {"Idempotency-Key": "same", "x-session-id": "same"}
CLIENT_ROUTES = [
    ("GET", "/v1/models"),
    ("POST", "/v1/chat/completions"),
    ("POST", "/v1/responses"),
    ("POST", "/v1/messages"),
    ("POST", "/v1/messages/count_tokens"),
    ("GET", "/v1/no-such-route"),
]


@pytest.fixture
async def ada(world):
    return await world.add_token("ada")


@pytest.fixture
async def bob(world):
    return await world.add_token("bob")


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("sdk", SDKS)
async def test_each_token_replays_its_own_reply_and_no_other(world, upstream, ada, bob, sdk, stream):
    holders = {"for ada": ada, "for bob": bob, "for the owner": API_TOKEN}
    upstream.script(*map(say, holders))
    for replayed in (False, True):
        for text, token in holders.items():
            async with sdk(world, token=token, stream=stream) as client:
                turn = await client.ask(headers=KEYED)
            assert (turn.text, turn.replayed) == (text, replayed)
    assert upstream.generations == 3
    assert [each["token"] for each in await world.attempts()] == ["ada", "bob", "owner"]


async def test_a_token_does_not_join_anothers_flight(world, upstream, ada, bob):
    upstream.script(slow := held(say("for ada")), say("for bob"))
    first = asyncio.create_task(world.chat(token=ada))
    await slow.reached.wait()
    assert (await world.chat(token=bob)).text == "for bob"
    slow.release()
    assert (await first).text == "for ada"


async def test_anothers_key_retry_and_outstanding_calls_bind_nobody_else(world, upstream, ada, bob):
    upstream.script(say(calls=[A_CALL]), say("one"), say("two"))
    await world.chat(token=ada, tools=TOOLS, headers=KEYED)
    retry = {"x-session-id": "same", "x-stainless-retry-count": "1"}
    assert (await world.chat(token=bob, tools=TOOLS, headers=retry)).text == "one"
    assert (await world.chat("another body", token=bob, headers=KEYED)).text == "two"


async def test_anothers_unknown_outcome_neither_holds_nor_shows(world, upstream, ada, bob):
    upstream.script(drop(), say("fine"))
    lost = await world.chat(token=ada, headers=KEYED)
    assert (await world.chat(token=bob, headers=KEYED)).text == "fine"
    assert (await world.chat(token=ada, headers=KEYED)).attempt == lost.attempt
    assert (await world.admin("GET", "/continue")).json["stop"]["attempt"] == lost.attempt


async def test_a_response_cannot_be_fetched_or_gone_on_from(world, upstream, ada, bob):
    upstream.script(say("private"))
    made = await world.call("POST", "/v1/responses", {"model": "m1", "input": "hello"}, token=ada)
    going_on = {"model": "m1", "input": "and?", "previous_response_id": made.json["id"]}
    assert (await world.call("POST", "/v1/responses", going_on, token=bob)).status == 400
    assert (await world.call("GET", f"/v1/responses/{made.json['id']}", token=bob)).status == 404
    assert upstream.generations == 1


async def test_stored_reasoning_is_restored_only_for_its_own_token(tmp_path):
    async with DeepSeekApi() as api:
        official = {"official": {"kind": "deepseek-api", "base_url": api.origin, **HOLDING}}
        async with World(tmp_path, official, env={"DEEPSEEK_API_KEY": KEY}, model="deepseek-flash") as world:
            ada, bob = await world.add_token("ada"), await world.add_token("bob")
            api.script(say(calls=[A_CALL], reasoning="private"))
            reply, result = (await world.chat(token=ada, tools=TOOLS)).with_results()
            del reply["reasoning_content"]
            for token, sent in ((bob, ""), (ada, "private")):
                await world.chat([user("hello"), reply, result], token=token, tools=TOOLS)
                assert api.requests[-1]["messages"][1]["reasoning_content"] == sent


async def test_sessions_of_one_name_are_separate_tasks(world, ada, bob):
    for token, text in ((ada, "one"), (bob, "two"), (API_TOKEN, "three")):
        history = [user(text), {"role": "assistant", "content": "Yes."}, user("Go on.")]
        await world.chat(history, token=token, prompt_cache_key="s")
    groups = (await world.cli("usage", "--by", "session", "--json")).json["groups"]
    assert sorted(each["session"] for each in groups) == ["ada:s", "bob:s", "s"]
    page = await (await visit(world)).html("tasks")
    assert (page.count('id="task-'), "cache break" in page) == (3, False)


@pytest.mark.parametrize(
    "path", ["/admin/status", "/admin/attempts", "/admin/budget", "/metrics", "/", "/dashboard/attempts"]
)
async def test_it_opens_nothing_of_the_operators(world, ada, path):
    assert (await world.call("GET", path, token=ada)).status == 403


async def test_it_stays_itself_if_the_bridge_is_started_with_it(world, ada):
    world.env["ONCEWAY_API_TOKEN"] = ada
    await world.restart()
    await world.chat(token=ada)
    assert [each["token"] for each in await world.attempts()] == ["ada"]


async def test_an_account_is_neither_listed_for_it_nor_reached(tmp_path, upstream):
    async with DeepSeekSite() as site:
        sign_in(tmp_path, "site", site)
        async with World(tmp_path, {"work": openai(upstream), "site": table(site)}) as world:
            ada = await world.add_token("ada")
            listed = (await world.call("GET", "/v1/models", token=ada)).json["data"]
            assert [each["id"] for each in listed] == ["m1", "work/m1"]
            for model in (site.model, f"site/{site.model}"):
                for path in ("/v1/chat/completions", "/v1/messages/count_tokens"):
                    refusal = await world.call("POST", path, world.body("hello", model=model), token=ada)
                    assert (refusal.status, is_neutral(refusal.error["message"])) == (403, True)
            assert "site" not in (await world.chat(token=ada, model="other")).error["message"]
            assert (site.requests, await world.attempts()) == ([], [])
            assert (await world.chat(model=site.model)).status == 200


async def test_a_revoked_token_fails_at_once_on_every_route(world, upstream, ada, bob):
    await world.chat(token=ada, headers=KEYED)
    assert (await world.cli("token", "revoke", "ada")).code == 0
    for method, path in CLIENT_ROUTES:
        refusal = await world.call(method, path, world.body("hello"), token=ada, headers=KEYED)
        assert (refusal.status, "revoked" in refusal.error["message"]) == (401, True)
        assert is_neutral(refusal.error["message"])
    assert upstream.generations == 1
    assert (await world.chat(token=bob)).status == 200


async def test_a_request_that_came_in_before_the_revoking_gets_no_repair(new_world, upstream):
    world = await new_world()
    ada = await world.add_token("ada")
    upstream.script(slow := held(say(calls=[("read", "{")])))
    asking = asyncio.create_task(world.chat(token=ada, tools=TOOLS))
    await slow.reached.wait()
    await world.cli("token", "revoke", "ada")
    slow.release()
    assert "revoked" in (await asking).error["message"]
    assert (await world.states(), upstream.generations) == (["rejected", "dropped"], 1)


async def test_a_token_that_was_never_made_is_wrong(world, ada):
    for token in (clients.new_secret(), ada[:-1], ada.upper(), clients.hashed(ada), "ada"):
        assert (await world.chat(token=token)).status == 401


async def test_only_a_named_token_is_looked_up(world, ada):
    with FailingStore(at=None) as store:
        for token, status, reads in ((API_TOKEN, 200, 0), ("wrong", 401, 0), (ada, 200, 1), (ada, 200, 2)):
            assert ((await world.call("GET", "/v1/models", token=token)).status, store.count) == (
                status,
                reads,
            )


async def test_a_store_that_is_down_is_not_taken_for_a_wrong_token(world, upstream, ada):
    with FailingStore(0):
        refusal = await world.chat(token=ada)
    assert (refusal.status, refusal.code, upstream.generations) == (400, "store_failure", 0)
    assert (await world.chat(token=ada)).status == 200


async def test_the_token_is_kept_nowhere(new_world, caplog):
    world = await new_world(journal="full")
    ada = await world.add_token("ada")
    answer = await world.chat(token=ada)
    shown = json.dumps((await world.admin("GET", f"/attempts/{answer.attempt}")).json)
    assert ada not in shown + (await world.cli("token", "list", "--json")).out + caplog.text
    assert not [
        file for file in world.home.rglob("*") if file.is_file() and ada.encode() in file.read_bytes()
    ]
