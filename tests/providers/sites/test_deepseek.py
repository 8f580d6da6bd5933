"""What only DeepSeek's adapter does: its side calls, and the look-up in the site's history."""

import pytest
from msgspec.structs import replace

from onceway._core import keys
from onceway._core.events import Located, Lost
from onceway._core.prompts import Cursor
from onceway._providers.account import EXACT_OVERFLOW, HasHistory, Sent
from tests.support.sites import DeepSeekSite, cut, drop, full, refuse, reply, sign_in, status
from tests.support.sites.deepseek import envelope
from tests.support.sites.driver import NAME, FakeGate, driving, outcome_of


@pytest.fixture
async def driver(tmp_path):
    async with DeepSeekSite() as site, driving(site, tmp_path) as driver:
        sign_in(tmp_path, NAME, site)
        yield driver
    assert site.violations == []


@pytest.fixture(params=[True, False], ids=["with parents", "without parents"])
def any_history(request, driver):
    driver.site.names_parents = request.param


async def test_a_new_conversation_spends_a_chat_and_only_its_first_message_names_the_model(driver):
    first = await driver.ask(model="deepseek-expert")
    second = await driver.ask("More", first.cursor, model="deepseek-expert")
    assert [call for call, _ in first.gate.calls + second.gate.calls] == [
        "chat",
        "http",
        "send",
        "http",
        "send",
    ]
    assert b'"model_type":"expert"' in first.gate.body
    assert b"model_type" not in second.gate.body


async def test_a_full_conversation_is_the_exact_refusal_whatever_the_prompt(driver):
    driver.site.script(full())
    assert (await driver.ask("the")).outcome.detail == EXACT_OVERFLOW


async def test_two_different_ids_for_a_new_conversation_are_refused(driver):
    driver.site.script_side(envelope({"id": "a", "chat_session": {"id": "b"}}))
    turn = await driver.ask()
    assert (turn.outcome.code, turn.cursor) == ("upstream_failure", None)


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({}, "pow_rejected"),
        ({"algorithm": "V2"}, "upstream_failure"),
        ({"difficulty": 10**9}, "upstream_failure"),
    ],
)
async def test_a_challenge_that_cannot_be_met_sends_nothing(driver, change, code):
    challenge = {"algorithm": "DeepSeekHashV1", "challenge": "0" * 64, "salt": "s", "signature": "s"}
    challenge |= {"difficulty": 5, "expire_at": 1, "target_path": "/", **change}
    driver.site.script_side(None, envelope({"challenge": challenge}))
    assert (await driver.ask()).outcome.code == code
    assert len(driver.site.requests) == 2


@pytest.mark.parametrize("at", [0, 0.5])
async def test_a_cut_reply_is_found_with_one_counted_call_and_the_conversation_goes_on(
    driver, any_history, at
):
    site = driver.site
    site.script("First", cut("The whole reply.", "Hm", at=at))
    lost = await driver.ask("Two", (await driver.ask("One")).cursor)
    site.requests.clear()
    events = await driver.provider.look_up(lost.sent, gate := FakeGate(site))
    assert (outcome_of(events).text, outcome_of(events).reasoning) == ("The whole reply.", "Hm")
    assert (gate.calls, [each.method for each in site.requests]) == ([("http", 0)], ["GET"])
    assert events[0] == Located(Cursor(site.chats[0].id, "4"))
    await driver.ask("Three", events[0].cursor)
    assert site.generations[-1].thread == ["One", "First", "Two", "The whole reply.", "Three"]


async def test_the_first_reply_of_a_conversation_is_found_too(driver, any_history):
    driver.site.script(cut("Whole.", at=0))
    assert outcome_of(await driver.provider.look_up((await driver.ask()).sent, FakeGate())).text == "Whole."


async def test_a_look_up_takes_only_the_same_prompt_and_parent(driver, any_history):
    driver.site.script("First", cut())
    sent = (await driver.ask("Two", (await driver.ask("One")).cursor)).sent
    elsewhere = {"parent": Cursor(sent.parent.conversation), "located": None}
    for change in ({"prompt": keys.digest_of("Two ")}, elsewhere):
        with pytest.raises(Lost, match="no reply"):
            await driver.provider.look_up(replace(sent, **change), FakeGate())


@pytest.mark.parametrize(
    "behaviour", [drop(), cut(reply("Half", end="length")), cut(reply("No", end="filter"))]
)
async def test_a_look_up_takes_only_a_finished_reply(driver, behaviour):
    driver.site.script(behaviour)
    with pytest.raises(Lost):
        await driver.provider.look_up((await driver.ask()).sent, FakeGate())


async def test_of_two_replies_to_one_prompt_only_a_known_id_picks_one(driver):
    driver.site.script("First", cut("Second"), cut("Third", at=0))
    cursor = (await driver.ask()).cursor
    located, unlocated = await driver.ask("Again", cursor), await driver.ask("Again", cursor)
    assert outcome_of(await driver.provider.look_up(located.sent, FakeGate())).text == "Second"
    with pytest.raises(Lost, match="more than one"):
        await driver.provider.look_up(unlocated.sent, FakeGate())


async def test_a_reply_that_answers_another_attempt_is_never_taken(driver, any_history):
    driver.site.script("First", "Second", drop())
    cursor = (await driver.ask()).cursor
    other, lost = await driver.ask("Again", cursor), await driver.ask("Again", cursor)
    with pytest.raises(Lost, match="no reply"):
        await driver.provider.look_up(replace(lost.sent, taken=frozenset({other.cursor.message})), FakeGate())


async def test_of_two_replies_to_one_prompt_the_one_that_is_not_taken_is_found(driver):
    driver.site.script("First", "Second", cut("Third", at=0))
    cursor = (await driver.ask()).cursor
    await driver.ask("Again", cursor)
    sent = replace((await driver.ask("Again", cursor)).sent, taken=frozenset({"2", "4"}))
    assert outcome_of(await driver.provider.look_up(sent, FakeGate())).text == "Third"


async def test_without_parents_a_branch_is_found_only_by_its_id(driver):
    driver.site.names_parents = False
    driver.site.script("First", "Second", cut("Third"))
    cursor = (await driver.ask()).cursor
    await driver.ask("One way", cursor)
    sent = (await driver.ask("Another way", cursor)).sent
    assert outcome_of(await driver.provider.look_up(sent, FakeGate())).text == "Third"
    with pytest.raises(Lost, match="no reply"):
        await driver.provider.look_up(replace(sent, located=None), FakeGate())


async def test_a_finished_reply_that_was_taken_back_is_not_recovered(driver):
    driver.site.script(cut())
    sent = (await driver.ask()).sent
    asked = {"message_id": 1, "role": "USER", "fragments": [{"type": "REQUEST", "content": "Hello"}]}
    said = [{"type": "RESPONSE", "content": "Secret"}, {"type": "TEMPLATE_RESPONSE", "content": "Sorry."}]
    answer = {"message_id": 2, "role": "ASSISTANT", "status": "FINISHED", "fragments": said}
    driver.site.script_side(envelope({"chat_messages": [asked, answer]}))
    with pytest.raises(Lost, match="taken back"):
        await driver.provider.look_up(sent, FakeGate())


async def test_a_look_up_that_the_site_refuses_gives_the_refusal(driver):
    assert isinstance(driver.provider, HasHistory)
    driver.site.script(cut())
    sent = (await driver.ask()).sent
    for name in driver.site.SIDE_REFUSALS:
        driver.site.script_side(refuse(name))
        assert outcome_of(await driver.provider.look_up(sent, FakeGate())).code == driver.site.REFUSALS[name]


async def test_a_look_up_that_never_connects_is_unreachable(tmp_path):
    async with DeepSeekSite() as site:
        sign_in(tmp_path, NAME, site)
        origin = site.origin
    async with driving(site, tmp_path, base_url=origin) as driver:
        sent = Sent(site.model, keys.digest_of("Hello"), Cursor("c"), None)
        assert outcome_of(await driver.provider.look_up(sent, FakeGate())).code == "unreachable"


@pytest.mark.parametrize("failure", [drop(), status(502)], ids=["dropped", "failed"])
async def test_a_look_up_that_breaks_is_no_refusal_and_is_not_repeated(driver, failure):
    driver.site.script(cut())
    sent = (await driver.ask()).sent
    driver.site.requests.clear()
    driver.site.script_side(failure)
    with pytest.raises(Lost, match="did not arrive"):
        await driver.provider.look_up(sent, FakeGate())
    assert len(driver.site.requests) == 1
