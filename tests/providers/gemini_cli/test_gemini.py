"""The real @google/gemini-cli behind a real bridge, against a simulated API. Each step starts it once."""

import asyncio
import json
import shutil

import pytest

from onceway._core.prompts import Prompt
from onceway._providers import gemini_cli
from onceway._providers.protocol import Context
from tests.support.clock import FakeClock
from tests.support.gemini_cli import own_tool
from tests.support.gemini_cli.api import KEY
from tests.support.gemini_cli.checks import AWKWARD, READ_CALL, follow, shown
from tests.support.messages import message_of
from tests.support.sites import cut, drop, held, refuse, reply, status
from tests.support.sites.driver import FakeGate
from tests.support.world import TOOLS, user


def texts(request):
    return [turn["parts"][-1]["text"] for turn in request["contents"]]


def user_settings(api, settings):
    (api.folder / ".gemini").mkdir(exist_ok=True)
    (api.folder / ".gemini" / "settings.json").write_text(json.dumps(settings), encoding="utf-8")


async def test_a_tool_task_takes_one_request_for_each_step_also_after_a_429_or_503(api, bridge_to):
    world = await bridge_to(api)
    api.script(reply(READ_CALL, "**Plan** Read it."), refuse("quota"), refuse("busy"), "It says hi.")
    task = user(AWKWARD + "word " * 24_000)
    first = await world.chat([task], tools=TOOLS)
    assert first.calls == [("read", {"path": "a.txt"})]
    assert "Read it." in first.message["reasoning_content"]
    assert first.json["usage"]["completion_tokens"] == 7
    assert task["content"] in api.generations[0].prompt

    history = [task, *first.with_results("hi @a.txt")]
    for requests, code in enumerate(["quota_exceeded", "capacity_unavailable"], 2):
        stopped = await world.chat(history, tools=TOOLS)
        assert (stopped.status, stopped.code) == (400, code)
        assert (await world.chat(history, tools=TOOLS)).code == code  # paused
        assert len(api.requests) == requests
        await follow(world, stopped)
    await world.restart()
    assert (await world.chat(history, tools=TOOLS)).text == "It says hi."
    opening, call, result = texts(api.requests[-1])
    assert (opening, call) == (api.generations[0].prompt, READ_CALL)
    assert "hi @a.txt" in result
    assert "word word" not in result
    assert [each.model for each in api.generations] == [api.model] * 4


@pytest.mark.soak
async def test_thoughts_that_cannot_be_turned_off_are_left_out_and_the_receipt_says_so(api, bridge_to):
    world = await bridge_to(api)
    api.script(reply("Bonjour.", "**Plan** Greet."))
    answer = await world.chat(thinking={"type": "disabled"})
    assert (answer.text, answer.message.get("reasoning_content")) == ("Bonjour.", None)
    assert "ignored `thinking`" in (await world.cli("show", answer.attempt)).out


async def test_a_command_stays_text_and_the_users_settings_give_it_no_tools_or_retries(api, tmp_path):
    ran = tmp_path / "ran"
    touch = {"command": shutil.which("touch"), "args": [str(ran)]}
    hook = {"hooks": [{"type": "command", "command": f"touch {ran}"}]}
    user_settings(
        api,
        {
            "general": {"maxAttempts": 5},
            "model": {"name": "auto"},
            "tools": {"core": ["run_shell_command"], "discoveryCommand": f"touch {ran}"},
            "mcpServers": {"mine": touch},
            "hooks": {"SessionStart": [hook], "BeforeAgent": [hook]},
        },
    )
    (tmp_path / ".env").write_text("GEMINI_CLI_CUSTOM_HEADERS=x-goog-api-key:the-bridges", encoding="utf-8")
    model = "gemini-3-flash-preview"  # which its own tables give ten attempts
    settings = gemini_cli.Settings(kind=api.kind, command=api.command, models=(model,))
    adapter = gemini_cli.build(settings, Context(name="g", home=tmp_path, env=api.env, clock=FakeClock()))
    api.script(refuse("busy"))
    prompt = Prompt(model=model, messages=(message_of("user", (f"/about {AWKWARD}",)),))
    events = [event async for event in adapter.generate(prompt, FakeGate())]
    assert events[-1].code == "capacity_unavailable"
    assert [(each.prompt, each.model) for each in api.generations] == [(f"/about {AWKWARD}", model)]
    assert not ran.exists()


async def test_a_call_to_its_own_tools_is_a_stop_with_no_second_request(api, bridge_to):
    world = await bridge_to(api)
    api.script(own_tool())
    answer = await world.chat(tools=TOOLS)
    assert "own tools" in answer.error["message"]
    assert (await world.states(), len(api.requests)) == (["rejected"], 1)


@pytest.mark.soak
async def test_a_reply_cut_by_length_says_so(api, bridge_to):
    world = await bridge_to(api)
    api.script(reply("As far as it got", end="length"))
    answer = await world.chat()
    assert (answer.text, answer.finish) == ("As far as it got", "length")


@pytest.mark.parametrize(
    ("behaviour", "state"),
    [
        pytest.param(cut(READ_CALL + " and so on" * 40), "unknown", id="cut"),
        pytest.param(reply(READ_CALL, end="filter"), "rejected", id="filtered", marks=pytest.mark.soak),
        pytest.param(status(500), "unknown", id="500", marks=pytest.mark.soak),
        pytest.param(refuse("denied"), "refused", id="403"),
        pytest.param("", "rejected", id="blank", marks=pytest.mark.soak),
        pytest.param(drop(), "unknown", id="dropped", marks=pytest.mark.soak),
    ],
)
async def test_a_failed_reply_releases_nothing_and_is_not_asked_for_again(api, bridge_to, behaviour, state):
    world = await bridge_to(api)
    api.script(behaviour)
    answer = await world.chat("my private words", tools=TOOLS)
    assert answer.status == 400
    assert (await world.states(), len(api.requests)) == ([state], 1)
    assert KEY not in await shown(world, answer)
    assert list((world.home / "programs").rglob("*")) == []  # its error report holds the conversation


@pytest.mark.parametrize("way", ["gemini-api-key", pytest.param("oauth-personal", marks=pytest.mark.soak)])
async def test_signed_out_is_found_before_sending(api, bridge_to, way):
    user_settings(api, {"security": {"auth": {"selectedType": way}}})
    world = await bridge_to(api, env={"GEMINI_API_KEY": ""})
    answer = await world.chat()
    assert answer.code == "access_denied"
    assert "run `gemini` once and sign in" in await shown(world, answer)
    assert (await world.states(), api.requests) == (["dropped"], [])


@pytest.mark.soak
async def test_a_conversation_that_it_has_lost_stops_before_sending(api, bridge_to):
    world = await bridge_to(api)
    first = await world.chat()
    shutil.rmtree(api.folder / ".gemini" / "tmp")
    answer = await world.chat([user("hello"), first.message, user("more")])
    assert (answer.code, len(api.requests)) == ("unknown_history", 1)


async def test_a_time_out_ends_it_in_mid_reply(api, bridge_to):
    world = await bridge_to(api, timeout=20)
    api.script(hold := held())
    asking = asyncio.create_task(world.chat())
    await hold.reached.wait()
    world.clock.advance(20)
    assert ((await asking).code, len(api.requests)) == ("outcome_unknown", 1)


@pytest.mark.soak
@pytest.mark.parametrize("refusal", ["quota", "busy"])
@pytest.mark.parametrize(
    "model", ["gemini-2.5-pro", "gemini-2.5-flash", "gemini-3-pro-preview", "gemini-3.5-flash-lite"]
)
async def test_no_model_falls_back_to_another(api, bridge_to, model, refusal):
    world = await bridge_to(api, models={api.model: model})
    api.default = refuse(refusal)
    assert (await world.chat()).code == api.REFUSALS[refusal]
    assert [each.model for each in api.generations] == [model]
