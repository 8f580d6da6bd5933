"""One behaviour suite for the adapters of all sites."""

import asyncio
import logging

import pytest

from onceway._core.errors import Stop
from onceway._core.events import Located, Lost, Refused
from onceway._core.messages import Reasoning
from onceway._core.prompts import Cursor
from onceway._core.wording import is_neutral
from onceway._providers.sites import codes, signins
from tests.support.sites import ANSWER, SITES, cut, drop, held, refuse, reply, sign_in, status, wire
from tests.support.sites.base import document
from tests.support.sites.driver import NAME, FakeGate, driving, outcome_of, parse, settings_of

AWKWARD = ' \n<a b="c">\\n 漢字 🙂 \u2028 \x00 data: x\r\n\r\n '


@pytest.fixture(params=SITES, ids=lambda site: site.kind)
async def site(request):
    async with request.param() as site:
        yield site
    assert site.violations == []


@pytest.fixture
async def driver(site, tmp_path):
    sign_in(tmp_path, NAME, site)
    async with driving(site, tmp_path) as driver:
        yield driver


def test_every_cause_is_neutral_and_every_code_has_one():
    assert [code for code, cause in codes.CAUSES.items() if not is_neutral(cause)] == []
    assert {code for site in SITES for code in site.REFUSALS.values()} | codes.SIGN_IN <= set(codes.CAUSES)


async def test_prompt_and_reply_cross_unchanged(driver, site):
    site.script(reply(AWKWARD, reasoning="Hm, well.", piece=3))
    turn = await driver.ask(AWKWARD + "\ud83d")
    (generation,) = site.generations
    assert generation.prompt == AWKWARD + "\ud83d"
    assert (turn.outcome.finish, turn.outcome.text, turn.outcome.reasoning) == ("stop", AWKWARD, "Hm, well.")
    assert turn.standing == AWKWARD
    assert "".join(each.text for each in turn.events if isinstance(each, Reasoning)) == "Hm, well."
    assert [each.cursor for each in turn.events if isinstance(each, Located)] == [
        Cursor(generation.conversation),
        Cursor(generation.conversation, generation.id),
    ]
    assert turn.gate.body == site.requests[-1].body


async def test_a_character_cut_between_its_surrogates_is_whole_again(driver, site):
    site.script(reply("a\ud83d\ude42b", piece=2))
    assert (await driver.ask()).outcome.text == "a🙂b"


async def test_a_follow_up_goes_on_from_its_cursor_and_an_earlier_cursor_branches(driver, site):
    site.script("A", "B", "C")
    first = await driver.ask("1")
    await driver.ask("2", first.cursor)
    branch = await driver.ask("3", first.cursor)
    await driver.ask("4", branch.cursor)
    assert site.generations[-1].thread == ["1", "A", "3", "C", "4"]
    assert len(site.chats) == 1


async def test_an_empty_conversation_is_used_and_no_other_is_opened(driver, site):
    site.script(cut())
    conversation = (await driver.ask()).cursor.conversation
    assert (await driver.ask("Again", Cursor(conversation))).outcome.text == ANSWER
    assert [chat.id for chat in site.chats] == [conversation]


async def test_each_call_passes_the_gate_first_and_needs_foretells_them(driver, site):
    cursor = None
    for chats in (1, 0):
        needs, before = driver.provider.needs(driver.prompt(cursor=cursor)), len(site.requests)
        turn = await driver.ask("Hi", cursor)
        assert [seen for _, seen in turn.gate.calls] == list(range(before, len(site.requests)))
        assert (needs.http, needs.chats) == (len(turn.gate.calls), chats)
        assert turn.gate.calls[-1][0] == "send"
        cursor = turn.cursor


async def test_a_stop_at_the_gate_passes_and_nothing_more_is_called(driver, site):
    for place in range(driver.provider.needs(driver.prompt()).http):
        site.requests.clear()
        with pytest.raises(Stop):
            await driver.ask(gate=FakeGate(site, place, Stop("local_budget_exceeded", "No room.")))
        assert len(site.requests) == place
    assert site.generations == []


async def test_thinking_and_search_reach_the_site(driver, site):
    for options in ({}, {"thinking": {"type": "enabled"}}, {"reasoning_effort": "none", "search": True}):
        await driver.ask(**options)
    asked = [(each.thinking, each.search) for each in site.generations]
    assert asked == [(False, False), (True, False), (False, True)]


async def test_every_model_on_offer_answers(driver, site):
    models = await driver.provider.models()
    assert [(await driver.ask(model=model.id)).outcome.text for model in models] == [ANSWER] * len(models)
    assert len({each.model for each in site.generations}) == len(models) > 1


async def test_every_refusal_gives_its_code_after_one_send(driver, site):
    found = {}
    for name in site.REFUSALS:
        site.script(refuse(name))
        turn = await driver.ask()
        found[name] = getattr(turn.outcome, "code", turn.outcome)
        assert turn.standing == ""
        assert turn.gate.recorded
    assert found == site.REFUSALS
    assert len(site.generations) == len(found)


async def test_a_side_call_that_fails_is_a_refusal_and_generates_nothing(driver, site):
    cases = [(refuse(name), site.REFUSALS[name]) for name in site.SIDE_REFUSALS]
    broken = (drop(), status(500), status(408), document({}), wire(b'{"da', end="cut"))
    for place in range(driver.provider.needs(driver.prompt()).http - 1):
        for behaviour, code in [*cases, *((each, "upstream_failure") for each in broken)]:
            site.requests.clear()
            site.script_side(*[None] * place, behaviour)
            turn = await driver.ask()
            assert (turn.outcome.code, len(site.requests)) == (code, place + 1)
            assert turn.cursor == (Cursor(site.chats[-1].id) if place else None)
    assert site.generations == []


@pytest.mark.parametrize("busy", [503, 529])
async def test_a_site_that_says_it_is_busy_has_refused(driver, site, busy):
    site.script(status(busy))
    assert (await driver.ask()).outcome.code == "capacity_unavailable"


async def test_without_a_whole_reply_the_outcome_is_unknown(driver, site):
    nonsense = (wire(), wire(b'data: {"new": "shape"}\n\n'), wire(b"Hello"), document({"answer": "Hello"}))
    for behaviour in (cut(), cut(at=1), drop(), status(408), status(500), status(504), *nonsense):
        site.generations.clear()
        site.script(behaviour)
        turn = await driver.ask()
        assert isinstance(turn.outcome, Lost), behaviour
        assert is_neutral(str(turn.outcome))
        assert len(site.generations) == 1
        with pytest.raises(Lost):
            driver.provider.reread(turn.gate.recorded, turn.sent)


async def test_a_redirect_is_not_followed(driver, site):
    site.script(status(307, headers={"Location": f"{site.origin}/elsewhere"}))
    assert (await driver.ask()).outcome == Refused("upstream_failure", status=307)


async def test_text_that_the_site_takes_back_is_gone(driver, site):
    site.script(reply("Something forbidden, at length.", end="filter"))
    turn = await driver.ask()
    assert turn.standing == ""
    assert "forbidden" not in repr(turn.outcome)
    assert isinstance(turn.outcome, Refused) or turn.outcome.finish not in ("stop", "length")


async def test_a_reply_cut_by_length_says_so(driver, site):
    site.script(reply("Half a", end="length"))
    outcome = (await driver.ask()).outcome
    assert (outcome.finish, outcome.text) == ("length", "Half a")


async def test_a_stream_reads_the_same_again_however_it_is_split(driver, site):
    refusals = [refuse(name) for name in site.REFUSALS if name not in site.SIDE_REFUSALS]
    for behaviour in (reply(AWKWARD, "Hm"), reply("No.", end="filter"), cut(), *refusals):
        site.script(behaviour)
        turn = await driver.ask()
        data = turn.gate.recorded
        splits = [[data[n : n + size] for n in range(0, len(data), size)] for size in (1, 2, 7, len(data))]
        results = [parse(driver.provider._reader(turn.sent), *chunks) for chunks in splits]
        assert {(repr(each.events), repr(each.outcome)) for each in results} == {
            (repr(results[0].events), repr(turn.outcome))
        }
        if not isinstance(turn.outcome, Lost):
            assert outcome_of(driver.provider.reread(data, turn.sent)) == turn.outcome


async def test_no_start_of_a_stream_passes_for_a_shorter_reply(driver, site):
    site.script(reply("Good day to you", piece=4))
    turn = await driver.ask()
    data = turn.gate.recorded
    outcomes = [parse(driver.provider._reader(turn.sent), data[:end]).outcome for end in range(len(data))]
    assert {each.text for each in outcomes if not isinstance(each, Lost)} <= {"Good day to you"}


async def test_a_stream_past_the_size_limit_is_cut(driver, site):
    site.script(reply("x" * 9 * 2**20, piece=2**18))
    assert "larger" in str((await driver.ask()).outcome)


async def test_the_reply_is_located_while_it_is_still_coming(driver, site):
    site.script(hold := held())
    events = driver.provider.generate(driver.prompt(), FakeGate())
    async with asyncio.timeout(10):
        while not (isinstance(event := await anext(events), Located) and event.cursor.message):
            pass
    await events.aclose()
    assert event.cursor.message == site.generations[0].id
    assert not hold.released.is_set()


async def test_without_a_sign_in_nothing_is_called(driver, site, tmp_path):
    signins.remove(tmp_path, NAME)
    turn = await driver.ask()
    assert (turn.outcome.code, turn.gate.calls, site.requests) == ("login_required", [], [])
    assert driver.provider.owner() is None


async def test_a_new_sign_in_is_used_at_once(driver, site, tmp_path):
    first, owner = await driver.ask(), driver.provider.owner()
    site.expire()
    assert (await driver.ask("More", first.cursor)).outcome.code == "session_expired"
    sign_in(tmp_path, NAME, site, site.new_token(), yes=True)
    assert (await driver.ask("More", first.cursor)).outcome.text == ANSWER
    assert driver.provider.owner() == owner
    sign_in(tmp_path, NAME, site, site.new_token("bob"))
    assert driver.provider.owner() not in (owner, None)


async def test_a_site_that_is_down_is_unreachable(site, tmp_path):
    async with type(site)() as gone:
        sign_in(tmp_path, NAME, gone)
    async with driving(gone, tmp_path) as driver:
        assert (await driver.ask()).outcome.code == "unreachable"


async def test_no_secret_or_prompt_is_in_an_error_or_a_log(driver, site, caplog):
    caplog.set_level(logging.DEBUG)
    prompt = "My private question"
    echo = f"bad {site.token} for {prompt}"
    body = {"success": False, "code": "odd", "msg": echo, "message": echo, "data": {"details": echo}}
    site.script(document(body, 400), cut("A private reply, and more of it."), "A private reply")
    refused, lost, _ = [(await driver.ask(prompt)).outcome for _ in range(3)]
    assert "bad [redacted] for [redacted]" in refused.detail
    shown = f"{refused} {lost} {lost.detail} {caplog.text}"
    assert site.token not in shown
    assert "private" not in shown
    assert site.token in driver.provider.secrets()


@pytest.mark.parametrize("kind", [site.kind for site in SITES])
@pytest.mark.parametrize(
    ("table", "complaint"),
    [
        ({"base_url": "http://chat.example"}, "loopback"),
        ({"base_url": "https://chat.example/api/v0"}, "bare origin"),
        ({"client_version": "1\r\nX: y"}, "client_version"),
        ({"models": {}}, "models"),
    ],
)
def test_a_bad_setting_is_named(kind, table, complaint):
    with pytest.raises(ValueError, match=complaint):
        settings_of(kind, **table)
