"""The same promises in every wire, whole and streamed, as the real SDKs see them."""

import asyncio
from contextlib import suppress

import pytest

from onceway._core import wording
from onceway._server.delivery import BEAT
from tests.support import sites
from tests.support.clock import until
from tests.support.deepseek_api import overflow
from tests.support.sdks import SDKS
from tests.support.upstream import A_CALL, ANSWER, cut, drop, early_end, held, say, status
from tests.support.world import TOOLS, commands_in, user
from tests.wire.helpers import dsml

WRITE = ("write", {"path": "ü.txt", "content": 'a "b"\n\\ 😀'})
KEYED = {"Idempotency-Key": "one"}
SESSION = {"x-session-id": "one"}
FAULTS = {
    "a drop after sending": (drop(), "outcome_unknown"),
    "a 500": (status(500), "outcome_unknown"),
    "a cut inside arguments": (cut("Let me look."), "outcome_unknown"),
    "a clean early end": (early_end("Let me look."), "outcome_unknown"),
    "a second call with invalid JSON": (say(calls=[A_CALL, ("read", "{path}")]), "invalid_tool_response"),
    "an abnormal finish": (say("Half", calls=[A_CALL], finish="aborted"), "upstream_failure"),
}


@pytest.fixture(
    params=[(kind, stream) for kind in SDKS for stream in (False, True)],
    ids=lambda given: f"{given[0].__name__}-{'streamed' if given[1] else 'whole'}",
)
async def connect(request):
    kind, stream = request.param
    opened = []

    def connect(world, **options):
        opened.append(kind(world, stream=stream, **options))
        return opened[-1]

    yield connect
    for sdk in opened:
        await sdk.client.close()


async def test_reasoning_and_parallel_calls_make_the_round_trip_to_a_strict_provider(connect, strict, api):
    sdk = connect(strict)
    api.script(say("Two things.", [A_CALL, WRITE], "Plan it."), say("Done.", reasoning="Good."))
    first = await sdk.ask("go", tools=TOOLS)
    assert (first.reasoning, first.text, first.calls) == ("Plan it.", "Two things.", [A_CALL, WRITE])
    last = await sdk.ask([user("go"), *first.with_results()], tools=TOOLS)
    assert (last.text, first.finish, last.finish) == ("Done.", sdk.finishes[1], sdk.finishes[0])
    _, reply, *results = api.requests[1]["messages"]
    assert (reply["reasoning_content"], reply["content"]) == ("Plan it.", "Two things.")
    assert (
        [each["tool_call_id"] for each in results]
        == [call["id"] for call in reply["tool_calls"]]
        == first.ids
    )
    assert (api.generations, api.refused) == (2, [])


async def test_no_fault_costs_a_second_generation_or_releases_a_call(connect, world, upstream):
    sdk = connect(world)
    for number, (name, (fault, code)) in enumerate(FAULTS.items(), 1):
        upstream.script(fault)
        turn = await sdk.ask(name, tools=TOOLS)
        assert (turn.code, turn.calls, turn.finish) == (code, [], None), name
        assert (upstream.generations, sdk.sends) == (number, number), name
        assert wording.is_neutral(turn.message)
        assert commands_in(turn.message)


async def test_an_unknown_outcome_holds_its_repeats_until_it_is_released(connect, world, upstream):
    sdk = connect(world)
    upstream.script(drop())
    await sdk.ask()
    repeat = await sdk.ask()
    assert (repeat.code, repeat.status, upstream.generations) == ("outcome_unknown", 400, 1)
    assert (await world.cli(*commands_in(repeat.message)[0], "--yes")).code == 0
    assert ((await sdk.ask()).text, upstream.generations) == (ANSWER, 2)


@pytest.mark.parametrize("ending", [say(calls=[A_CALL]), drop()], ids=["calls", "a stop"])
async def test_a_long_silence_adds_nothing_to_what_follows_it(connect, world, upstream, ending):
    sdk = connect(world)
    upstream.script(silence := held(ending))
    asking = asyncio.create_task(sdk.ask(tools=TOOLS))
    await silence.reached.wait()
    for _ in range(3):
        world.clock.advance(BEAT)
        await asyncio.sleep(0.002)
    await until(lambda: bool(sdk.responses) == sdk.stream)
    silence.release()
    turn = await asking
    expected = (None, [A_CALL]) if hasattr(ending, "calls") else ("outcome_unknown", [])
    assert (turn.code, turn.calls) == expected
    assert (turn.text, turn.reasoning, sdk.sends, upstream.generations) == ("", "", 1, 1)
    assert turn.status == (400 if turn.code and not sdk.stream else 200)


async def test_a_busy_provider_is_passed_on_and_the_bridge_adds_no_send(connect, world, upstream):
    sdk = connect(world)
    upstream.default = status(503, headers={"Retry-After": "0"})
    sdk.client._calculate_retry_timeout = lambda *given, **named: 0  # as many retries, without the waits
    turn = await sdk.ask()
    assert (turn.status, turn.code, sdk.sends, upstream.generations) == (
        503,
        "provider_busy",
        *[sdk.tries] * 2,
    )


async def test_a_redirect_is_not_followed(connect, world, upstream):
    upstream.script(status(307, headers={"Location": f"{upstream.base_url}/chat/completions"}))
    assert ((await connect(world).ask()).code, upstream.generations) == ("upstream_failure", 1)


async def test_identical_requests_join_one_generation(connect, world, upstream):
    upstream.script(slow := held(say("Reading.", [A_CALL])))
    asking = [asyncio.create_task(connect(world).ask(tools=TOOLS, headers=KEYED)) for _ in range(3)]
    await until(lambda: world.subscribers() == 3)
    slow.release()
    turns = await asyncio.gather(*asking)
    assert [(turn.text, turn.calls, turn.ids) for turn in turns] == [("Reading.", [A_CALL], ["call_1"])] * 3
    assert upstream.generations == 1


async def test_a_client_that_leaves_gets_the_same_reply_when_it_resends(connect, world, upstream):
    upstream.script(slow := held(say("Reading.", [A_CALL], "Hm.")))
    leaving = asyncio.create_task(connect(world).ask(tools=TOOLS))
    await slow.reached.wait()
    leaving.cancel()
    with suppress(asyncio.CancelledError):
        await leaving
    await until(lambda: not world.subscribers())
    slow.release()
    await world.ended()
    await world.restart()
    turn = await connect(world).ask(tools=TOOLS)
    assert (turn.reasoning, turn.text, turn.calls, turn.ids) == ("Hm.", "Reading.", [A_CALL], ["call_1"])
    assert (turn.replayed, upstream.generations) == (True, 1)


async def test_a_streamed_request_that_is_asked_again_whole_is_replayed(connect, world, upstream):
    sdk = connect(world)
    streamed, whole = await sdk.ask(stream=True), await sdk.ask(stream=False)
    assert (streamed.text, whole.text, whole.replayed, upstream.generations) == (ANSWER, ANSWER, True, 1)


async def test_text_cut_by_the_output_limit_says_so(connect, world, upstream):
    sdk = connect(world)
    upstream.script(say("Once upon", finish="length"))
    turn = await sdk.ask()
    assert (turn.text, turn.finish) == ("Once upon", sdk.finishes[2])


async def test_a_repair_reads_back_as_the_one_reply_that_was_accepted(connect, strict, api):
    sdk = connect(strict)
    api.script(
        bad := held(say("Let me look.", [("read", "{")], "First."), after=4)
    )  # its text, but not its call
    api.script(say(calls=[A_CALL], reasoning="Second."), say("Done.", reasoning="So."))
    asking = asyncio.create_task(sdk.ask("go", tools=TOOLS))
    await bad.reached.wait()
    await until(lambda: not sdk.stream or "Let me look." in str(sdk.events[-3:]))
    bad.release()
    turn = await asking
    assert (turn.calls, turn.reasoning) == ([A_CALL], "First.Second." if sdk.stream else "Second.")
    await sdk.ask([user("go"), *turn.with_results()], tools=TOOLS)
    _, reply, _ = api.requests[2]["messages"]
    assert (reply["content"] or "", reply["reasoning_content"]) == (turn.text, turn.reasoning)
    assert (api.generations, api.refused) == (3, [])


async def test_an_overflow_is_told_in_the_words_that_make_clients_compact(connect, world, upstream):
    sdk = connect(world)
    upstream.script(overflow())
    turn = await sdk.ask()
    assert (turn.status, turn.code, sdk.sends) == (400, "context_length_exceeded", 1)
    assert wording.COMPACT in turn.message


async def test_a_spent_budget_stops_the_request_before_it_is_sent(connect, new_world, upstream):
    sdk = connect(await new_world(budget={"generations_per_session": 1}))
    await sdk.ask("one", headers=SESSION)
    turn = await sdk.ask("two", headers=SESSION)
    assert (turn.status, turn.code, sdk.sends, upstream.generations) == (400, "local_budget_exceeded", 2, 1)


async def test_an_account_goes_on_in_its_conversation_and_a_refusal_pauses_it(connect, account, site):
    sdk = connect(account)
    site.script(
        sites.reply(dsml(("read", {"path": "a.py"})), reasoning="Look."), sites.refuse("muted"), "Done."
    )
    first = await sdk.ask("go", tools=TOOLS, extra_body={"thinking": {"type": "enabled"}})
    assert first.calls == [("read", {"path": "a.py"})]
    history = [user("go"), *first.with_results("the file")]
    refused, paused = await sdk.ask(history, tools=TOOLS), await sdk.ask("other")
    assert (paused.status, paused.code, sdk.sends, len(site.generations)) == (400, refused.code, 3, 2)
    assert (await account.cli(*commands_in(paused.message)[-1], "--yes")).code == 0
    assert (await sdk.ask(history, tools=TOOLS)).text == "Done."
    assert len({each.conversation for each in site.generations}) == 1


async def test_the_guard_and_the_router_answer_in_the_dialect_of_the_route(connect, world, upstream):
    refused, unknown = await connect(world, token="wrong").ask(), await connect(world).ask(model="none")
    assert (refused.status, refused.code) == (401, "authentication_error")
    assert (unknown.status, unknown.code, upstream.generations) == (404, "model_not_found", 0)
