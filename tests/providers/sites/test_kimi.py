import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from onceway._core import keys
from onceway._core.events import Lost
from onceway._core.prompts import Cursor
from onceway._providers.account import Sent
from onceway._providers.protocol import Context
from onceway._providers.sites import kimi
from onceway._providers.sites.kimi.stream import Stream
from onceway._providers.sites.own_tools import OwnTools
from onceway._providers.sites.signins import Credentials
from tests.support.clock import FakeClock
from tests.support.sites import KimiSite, sign_in, wire
from tests.support.sites.driver import ANY_JSON, NAME, driving, read_both_ways, settings_of
from tests.support.sites.kimi import DONE, block, exhausted, frame, message, trailer

COMPLETED = "MESSAGE_STATUS_COMPLETED"
CHAT, ASSISTANT = frame({"op": "set", "chat": {"id": "c"}}), message(id="a", role="assistant")
HI, ENDING = block("set", "1", "text", "Hi"), message(id="a", status=COMPLETED) + DONE + trailer()


def user(text="Hello", **fields):
    return message(id="u", role="user", status=COMPLETED, blocks=[{"text": {"content": text}}], **fields)


def tool(**fields):
    return frame({"op": "set", "mask": "block.tool", "block": {"id": "9", "tool": fields}})


def read(*frames, parent=None, own_tools=None):
    sent = Sent("kimi-instant", keys.digest_of("Hello"), parent, parent)
    return read_both_ways(lambda: Stream(sent, "k28-instant", own_tools), b"".join(frames))


GOOD_DAY = {
    "set holds the first piece": [block("set", "1", "text", "Good"), block("append", "1", "text", " day")],
    "set replaces": [block("set", "1", "text", "Bad"), block("set", "1", "text", "Good day")],
    "blocks keep their order": [
        block("set", "1", "text", "Go"),
        block("set", "2", "text", " day"),
        block("append", "1", "text", "od"),
    ],
    "text within a stage is not the answer": [
        frame({"op": "set", "mask": "block.multiStage", "block": {"id": "1", "multiStage": {}}}),
        block("set", "2", "text", "Step one", parentId="1"),
        block("append", "2", "text", ", step two"),
        block("set", "3", "think", "Hm", parentId="1"),
        block("set", "4", "text", "Good day"),
    ],
    "the site's search is no call": [
        tool(name="web_search"),
        tool(args="{}"),
        frame({"ref": {}}) + frame({"usage": {}}) + frame({"op": "set", "chat": {"name": "A title"}}),
        block("set", "2", "text", "Good day"),
    ],
    "a new block without text": [
        frame({"op": "set", "block": {"id": "5", "timer": {"seconds": 2}}}),
        block("set", "1", "text", "Good day"),
    ],
    "a message with its blocks": [HI, message(id="a", blocks=[{"id": "1", "text": {"content": "Good day"}}])],
}


@pytest.mark.parametrize("frames", GOOD_DAY.values(), ids=GOOD_DAY)
def test_blocks_build_the_answer(frames):
    turn = read(CHAT, user(), ASSISTANT, *frames, ENDING)
    assert (turn.outcome.finish, turn.outcome.text, turn.standing) == ("stop", "Good day", "Good day")
    assert (turn.cursor, turn.outcome.calls) == (Cursor("c", "a"), ())


UNKNOWN = {
    "only the user's message is completed": [CHAT, user(), ASSISTANT, HI, DONE, trailer()],
    "no done": [CHAT, ASSISTANT, HI, message(id="a", status=COMPLETED), trailer()],
    "no trailer": [CHAT, ASSISTANT, HI, message(id="a", status=COMPLETED), DONE],
    "no chat": [ASSISTANT, HI, ENDING],
    "bytes after the trailer": [CHAT, ASSISTANT, HI, ENDING, b"\0"],
    "text after done": [CHAT, ASSISTANT, HI, DONE, block("append", "1", "text", "!"), ENDING],
    "another flag": [CHAT, ASSISTANT, frame({"heartbeat": {}}, 1), HI, ENDING],
    "another prompt": [CHAT, user("Goodbye"), ASSISTANT, HI, ENDING],
    "a second reply": [CHAT, ASSISTANT, HI, message(id="b", role="assistant"), ENDING],
    "a new frame": [CHAT, ASSISTANT, frame({"delta": {"text": "Hi"}}), ENDING],
    "a new block": [CHAT, ASSISTANT, block("set", "1", "markdown", "Hi"), ENDING],
    "a new operation": [CHAT, ASSISTANT, HI, block("splice", "1", "text", "o"), ENDING],
    "text in a new field": [CHAT, ASSISTANT, frame({"op": "set", "block": {"text": {"body": "Hi"}}}), ENDING],
}


@pytest.mark.parametrize("frames", UNKNOWN.values(), ids=UNKNOWN)
def test_what_is_not_understood_is_never_an_answer(frames):
    assert isinstance(read(*frames).outcome, Lost)


@pytest.mark.parametrize("parent", [Cursor("d", "p"), Cursor("c", "a"), Cursor("c", "other")])
def test_a_reply_in_another_place_is_not_ours(parent):
    frames = (CHAT, user(parentId="p"), ASSISTANT, HI, ENDING)
    assert read(*frames, parent=Cursor("c", "p")).outcome.text == "Hi"
    assert isinstance(read(*frames, parent=parent).outcome, Lost)


def test_an_error_trailer_undoes_a_completed_reply():
    turn = read(CHAT, ASSISTANT, HI, message(id="a", status=COMPLETED), DONE, trailer(exhausted(117)))
    assert exhausted(117)["details"][0]["value"] == "CHU"
    assert (turn.outcome.code, turn.standing) == ("capacity_unavailable", "")


def test_an_answer_from_another_model_is_not_passed_off():
    echo = frame({"op": "set", "chat": {"id": "c", "lastRequest": {"options": {"model": "k1"}}}})
    outcome = read(echo, ASSISTANT, HI, ENDING).outcome
    assert (outcome.finish, outcome.text, outcome.model) == ("other_model", "", "k1")


@pytest.mark.parametrize(
    "ran",
    [
        tool(name="ipython"),
        tool(),
        message(id="a", blocks=[{"tool": {"name": "shell"}}]),
        block("set", "9", "search", ""),
    ],
)
def test_a_reply_for_which_the_site_ran_a_tool_of_its_own_is_withdrawn(ran):
    turn = read(CHAT, ASSISTANT, ran, HI, ENDING, own_tools=OwnTools(client_has_tools=True))
    assert (turn.outcome.finish, turn.outcome.text, turn.standing) == ("site_tool", "", "")


@pytest.mark.parametrize(
    ("scenario", "ran", "search", "finish"),
    [
        ("SCENARIO_CHAT", b"", False, "stop"),
        ("SCENARIO_OK_COMPUTER", b"", False, "other_model"),
        ("SCENARIO_CHAT", tool(name="web_search"), True, "stop"),
        ("SCENARIO_CHAT", tool(name="web_search"), False, "site_tool"),
        ("SCENARIO_CHAT", tool(name="ipython"), True, "site_tool"),
    ],
)
async def test_only_the_scenario_and_tools_that_were_asked_for_count(tmp_path, scenario, ran, search, finish):
    echo = frame({"op": "set", "chat": {"id": "c", "lastRequest": {"scenario": scenario}}})
    async with KimiSite() as site, driving(site, tmp_path) as driver:
        sign_in(tmp_path, NAME, site)
        site.script(wire(echo, ASSISTANT, ran + HI, ENDING))
        turn = await driver.ask(search=search, tools=True)
    assert (turn.outcome.finish, turn.standing) == (finish, "Hi" if finish == "stop" else "")


async def test_the_models_are_those_of_the_sites_menu(tmp_path):
    async with KimiSite() as site, driving(site, tmp_path) as driver:
        sign_in(tmp_path, NAME, site)
        for model in ("kimi-instant", "kimi-k3", "kimi-k2.8"):
            assert (await driver.ask(model=model)).outcome.finish == "stop"
    assert [each.model for each in site.generations] == ["k28-instant", "k3d1-agent", "k28-agent-preview"]


FIELDS = st.sampled_from(["id", "role", "blocks", "text", "think", "parentId", "status", "details", "code"])
FRAMES = st.dictionaries(
    st.sampled_from(["chat", "message", "block", "error"]), st.dictionaries(FIELDS, ANY_JSON), max_size=1
)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(FRAMES, max_size=3))
def test_any_frame_ends_in_an_outcome_that_the_listener_agrees_with(frames):
    turn = read(CHAT, ASSISTANT, HI, *(frame({"op": "set", **each}) for each in frames), ENDING)
    assert isinstance(turn.outcome, Lost) or getattr(turn.outcome, "text", "") == turn.standing


@pytest.mark.parametrize(
    ("table", "signed_in_at", "host"),
    [
        ({}, None, "https://auth.kimi.com/"),
        ({}, "https://www.kimi.ai", "https://auth.kimi.ai/"),
        ({"base_url": "https://www.kimi.ai/"}, None, "https://auth.kimi.ai/"),
        ({"base_url": "http://127.0.0.1:9"}, "https://www.kimi.ai", "http://127.0.0.1:9/"),
    ],
)
def test_the_host_for_renewal_matches_where_the_person_signed_in(tmp_path, table, signed_in_at, host):
    context = Context(name="kimi", home=tmp_path, env={}, clock=FakeClock())
    unsent = kimi.build(settings_of("kimi-web", **table), context)._renewal(
        Credentials(token="t", origin=signed_in_at)
    )
    assert unsent.url.startswith(host)
