"""Every client's wire with every provider's, streamed and whole: the real SDKs, and strict simulators."""

import json
from contextlib import AsyncExitStack

import pytest

from tests.support.apis import APIS, KEY, KEY_VARIABLE, fails
from tests.support.sdks import SDKS
from tests.support.upstream import ANSWER, cut, drop, early_end, say, status
from tests.support.world import AGENT, TOOLS, World, user
from tests.wire.helpers import PIXEL_URL

CALLS = [("read", {"path": "é.py"}), ("write", {"path": "b", "content": 'say "hi"\n'})]
SCHEMA = {"type": "object", "properties": {"ok": {"type": "boolean"}}, "additionalProperties": False}
ONCE = {"x-onceway-recover": "off"}


@pytest.fixture(params=APIS)
async def pairs(request, tmp_path):
    """One provider, a rival of the same kind, and a client of every wire: whole, and streamed."""
    async with AsyncExitStack() as stack:
        api, rival = [await stack.enter_async_context(request.param([model])) for model in ("m1", "m2")]
        providers = {"work": api.table(on_unknown="resend"), "rival": rival.table()}
        world = await stack.enter_async_context(World(tmp_path, providers, env={KEY_VARIABLE: KEY}))
        kinds = [(kind, stream) for kind in SDKS for stream in (False, True)]
        sdks = [await stack.enter_async_context(kind(world, stream=stream)) for kind, stream in kinds]
        yield world, api, rival, sdks
        assert api.refused == rival.refused == []


def name(sdk):
    return f"{type(sdk).__name__}, {'streamed' if sdk.stream else 'whole'}"


def sent(api):
    return api.gist(api.requests[-1])


async def test_a_system_prompt_an_image_and_the_options_arrive(pairs):
    world, api, _, sdks = pairs
    for sdk in sdks:
        api.script(say('{"ok": true}'))
        turn = await sdk.ask(**sdk.with_everything("Be brief.", name(sdk), PIXEL_URL, SCHEMA, 4096))
        got = sent(api)
        assert (turn.text, turn.finish) == ('{"ok": true}', sdk.finishes[0]), name(sdk)
        assert (got.system, got.history, got.images) == ("Be brief.", [("user", name(sdk))], [PIXEL_URL])
        assert (got.schema, got.most_output, got.thinks) == (SCHEMA, 4096, True), name(sdk)
    counts = {
        (each["usage"]["input_tokens"], each["usage"]["output_tokens"]) for each in await world.attempts()
    }
    assert counts == {(10, 5)}


async def test_signed_calls_go_on_after_a_restart_and_never_reach_a_rival(pairs):
    world, api, rival, sdks = pairs
    tasks = []
    for sdk in sdks:
        history, signatures = [user(name(sdk))], []
        for step in ("One.", "Two."):
            api.script(say(step, CALLS, f"Think of {name(sdk)}."))
            turn = await sdk.ask(history, tools=TOOLS)
            assert (turn.text, turn.calls, turn.reasoning) == (step, CALLS, f"Think of {name(sdk)}."), name(
                sdk
            )
            assert (turn.finish, sent(api).signatures) == (sdk.finishes[1], signatures), name(sdk)
            history, signatures = [*history, *turn.with_results()], [*signatures, api.issued[-1]]
        tasks.append((sdk, history, signatures))
    await world.restart()
    calls, results = [("call", *call) for call in CALLS], [("result", "done")] * 2
    steps = [("assistant", "One."), *calls, *results, ("assistant", "Two."), *calls, *results]
    for sdk, history, signatures in tasks:
        for model, server, expected in (("m1", api, signatures), ("m2", rival, [])):
            assert (await sdk.ask(history, tools=TOOLS, model=model)).text == ANSWER, (
                name(sdk),
                server.refused,
            )
            got = sent(server)
            assert (got.history, got.signatures) == ([("user", name(sdk)), *steps], expected), name(sdk)


async def test_a_reply_that_was_cut_or_declined_keeps_its_text_and_loses_its_calls(pairs):
    _, api, _, sdks = pairs
    for sdk in sdks:
        for finish, word in (("length", sdk.finishes[2]), ("content_filter", sdk.declined)):
            for calls in ((), CALLS):
                api.script(say("So far", calls, "Hm.", finish))
                turn = await sdk.ask(f"{name(sdk)} {finish} {len(calls)}", tools=TOOLS)
                assert (turn.text, turn.calls, turn.finish) == ("So far", [], word), name(sdk)


async def test_a_known_agent_gets_its_slips_and_a_blank_answer_to_their_results(pairs):
    _, api, _, sdks = pairs
    slips = [("reed", {"path": "a"}), ("read", {"path": 5})]
    for sdk in sdks:
        api.script(say(calls=slips), say(""))
        first = await sdk.ask(name(sdk), tools=TOOLS, headers=AGENT)
        last = await sdk.ask([user(name(sdk)), *first.with_results()], tools=TOOLS, headers=AGENT)
        assert (first.calls, last.text, last.finish) == (slips, "", sdk.finishes[0]), name(sdk)
    assert api.generations == 2 * len(sdks)


async def test_a_replay_is_as_whole_in_either_form(pairs):
    _, api, _, sdks = pairs
    for sdk in sdks:
        api.script(say("Reading.", CALLS, "Look."))
        asked = {"history": name(sdk), "tools": TOOLS, "headers": {"Idempotency-Key": name(sdk)}}
        first, *again = [await sdk.ask(**asked, stream=stream) for stream in (sdk.stream, False, True)]
        for turn in again:
            said = (turn.replayed, turn.text, turn.reasoning, turn.calls, turn.ids, turn.finish)
            assert said == (True, "Reading.", "Look.", CALLS, first.ids, first.finish), name(sdk)
            as_it_came = "from_the_future" in turn.body and api.issued[-1] in turn.body
            assert as_it_came == sdk.path.endswith(api.route), name(sdk)
    assert api.generations == len(sdks)


async def test_no_fault_lets_a_call_out_or_passes_for_an_end(pairs):
    _, api, _, sdks = pairs
    faults = [
        (cut("Reading it."), "outcome_unknown"),
        (early_end("Reading it."), "outcome_unknown"),
        (drop(), "outcome_unknown"),
        (status(502), "outcome_unknown"),
        (fails("Reading it."), "upstream_failure"),
        (status(429), "provider_busy"),
        (say(calls=[CALLS[0], ("write", {})]), "invalid_tool_response"),
    ]
    for sdk in sdks:
        sdk.client.max_retries = 0
        for number, (behaviour, code) in enumerate(faults):
            api.script(behaviour)
            turn = await sdk.ask(f"{name(sdk)} {number}", tools=TOOLS, headers=ONCE)
            assert (turn.code, turn.calls, turn.final) == (code, [], None), (name(sdk), number)
    assert api.generations == len(sdks) * len(faults)


async def test_a_fault_before_any_output_and_a_bad_call_are_mended_unseen(pairs):
    _, api, _, sdks = pairs
    for sdk in sdks:
        api.script(cut(), say("Reading.", [("write", {})]), say("Reading.", CALLS))
        turn = await sdk.ask(name(sdk), tools=TOOLS)
        assert (turn.text, turn.calls, turn.finish, sdk.sends) == ("Reading.", CALLS, sdk.finishes[1], 1), (
            name(sdk)
        )
        assert (await sdk.ask([user(name(sdk)), *turn.with_results()], tools=TOOLS)).text == ANSWER, name(sdk)


async def test_the_same_wire_gets_the_clients_own_request(pairs):
    _, api, _, sdks = pairs
    for sdk in (each for each in sdks if each.path.endswith(api.route)):
        api.script(say("Reading.", CALLS, "Look."))
        turn = await sdk.ask(name(sdk), tools=TOOLS)
        await sdk.ask([user(name(sdk)), *turn.with_results()], tools=TOOLS, model="work/m1")
        given = json.loads(sdk.responses[-1].request.content)
        assert {**api.requests[-1], "stream_options": None} == {
            **given,
            **({"model": "m1"} if "model" in given else {}),
            "stream_options": None,
        }
