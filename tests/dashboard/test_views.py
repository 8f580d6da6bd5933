"""What each view says."""

import html
import re
import threading

import pytest

from onceway._core.clock import DAY
from onceway._engine.next_attempt import UNKNOWN_HOLD
from onceway._operator.reports import attempt_pages, overview, timeline
from onceway._server.dashboard import formats, views
from onceway._store import bodies
from onceway._store.attempts import lately_unsettled
from onceway._store.reader import read
from tests.dashboard.visitor import text_of, visit
from tests.support.accounts import Chat, on_account
from tests.support.deepseek_api import KEY, DeepSeekApi, usage
from tests.support.faults import older_decoder
from tests.support.markup import GOOD
from tests.support.sites import cut as site_cut
from tests.support.upstream import A_CALL, cut, say, status
from tests.support.world import HOLDING, TEXT, TOOLS, World, openai, tool

CHECK = usage(0, 100_000, 20_000)  # on Flash, off-peak: CNY 0.18, or USD 0.027


@pytest.fixture
async def priced(tmp_path, upstream):
    async with DeepSeekApi() as api:
        tables = {
            name: {"kind": "deepseek-api", "base_url": api.origin, **HOLDING, "currency": name.upper()}
            for name in ("cny", "usd")
        }
        tables["cny"]["budget"] = {"cost_per_day": "2.00"}
        async with World(
            tmp_path, {**tables, "work": openai(upstream)}, env={"DEEPSEEK_API_KEY": KEY}
        ) as world:
            world.api, api.default = api, say("Done.", usage=CHECK)
            yield world


def chart(page, title):
    return next(each for each in page.split("<figure")[1:] if f"<h3>{title}" in each).partition("</figure")[0]


def tips(figure):
    return [html.unescape(each) for each in re.findall("<title>(.*?)</title>", figure)]


@pytest.mark.both_stores
async def test_an_empty_store_says_what_to_do(visitor):
    for view, words in (
        ("overview", "onceway ask"),
        ("attempts", "onceway ask"),
        ("attempts?stops=true", "No attempt has failed"),
        ("tasks", "onceway setup"),
        ("usage", "Nothing was sent in this period"),
        ("stops", "No more stops"),
        ("tasks?search=%00&model=%00&since=0001-01-01&until=9999-12-31", "No task fits"),
        ("usage?since=9999-12-31&until=0001-01-01&by=task", "Jan 1, 1971 to Jan 1, 2999"),
    ):
        assert words in await visitor.text(view)


@pytest.mark.parametrize(
    "path",
    ["page", "usage?days=0", "attempts?before=x", f"tasks?before={2**70}", "attempt", "task?id=%ff", "way/x"],
)
async def test_a_wrong_address_gets_a_plain_message(visitor, path):
    answer = await visitor.call("GET", path)
    assert (answer.status, " has no " in answer.error["message"]) == (409, True)


async def test_currencies_stay_apart_and_what_is_unknown_says_so(priced, upstream):
    priced.api.script(say("Done.", usage=CHECK), say("Done.", usage=None))
    upstream.script(say("Done.", usage=None))
    for number, model in enumerate(("cny/deepseek-flash", "cny/deepseek-flash", "usd/deepseek-flash", "m1")):
        await priced.chat(f"request {number}", model=model, max_tokens=1000)
    visitor = await visit(priced)
    page = await visitor.html("usage?days=7")
    assert "Cost CNY 0.18 + USD 0.027 1 attempt unknown, 1 unpriced" in text_of(page)
    assert "work/m1 1 attempt 1 unknown unknown unknown unknown" in text_of(page)
    day = formats.moment(priced.clock.now(), 0).partition(",")[0]
    assert tips(chart(page, "Cost in CNY")) == [
        f"{day}, cny/deepseek-flash: 0.18",
        f"{day}: unknown for 1 attempt",
    ]
    assert tips(chart(page, "Cost in USD")) == [f"{day}, usd/deepseek-flash: 0.027"]
    page = await visitor.html("usage?chart=input_tokens")
    assert tips(chart(page, "Input tokens"))[-1] == f"{day}: unknown for 2 attempts"
    assert re.search(r"CNY 0.18 of 2.00 and 0.00\d+ reserved", await visitor.text("overview"))


async def test_a_chart_has_a_figure_for_each_day_and_model_and_none_for_a_day_without(priced):
    for hit, model in ((900, "flash"), (None, ""), (250, "flash"), (0, "v4-pro")):
        priced.clock.advance(DAY)
        if model:
            priced.api.script(say("Done.", usage=usage(hit, 1000 - hit, 10)))
            await priced.chat(model=f"usd/deepseek-{model}")
    visitor = await visit(priced)
    page = await visitor.html("usage?chart=input_tokens&by=day")
    bars = [tip.partition(", usd/deepseek-")[2] for tip in tips(chart(page, "Input tokens"))]
    assert bars == ["flash: 1,000", "flash: 1,000", "v4-pro: 1,000"]
    assert re.findall(r"([\d.]+%) cached", page) == ["0%", "25%", "90%"]
    assert "Cache hit rate 38.3%" in text_of(page)
    priced.clock.jump(40 * DAY)
    await priced.chat("later", model="usd/deepseek-flash")
    page = await (await visit(priced)).html("usage?days=365&chart=attempts")
    months = ["Nov 2026, usd/deepseek-flash: 2", "Nov 2026, usd/deepseek-v4-pro: 1"]
    assert tips(chart(page, "Attempts")) == [*months, "Dec 2026, usd/deepseek-flash: 1"]


@pytest.mark.parametrize("answer", [say("Done.", usage=None), say("Done.", usage=usage()), status(401)])
async def test_every_view_stands_when_no_attempt_has_a_count(world, upstream, visitor, answer):
    upstream.script(answer)
    only = (await world.chat(prompt_cache_key="s")).attempt
    for view in ("overview", "attempts", "tasks", "usage?days=90", f"task?id={only}", f"attempt?id={only}"):
        assert "None" not in await visitor.text(view)


async def test_the_fault_of_a_rejected_reply_is_marked_however_long_the_reply(new_world, upstream):
    world = await new_world(tools="dsml", repair=False)
    upstream.script(say("😀 and more\n" * 5000 + GOOD.replace('"read"', '"erase"'), piece=10_000))
    rejected = (await world.chat(tools=TOOLS)).attempt
    details = (await world.admin("GET", f"/attempts/{rejected}")).json
    page = await (await visit(world)).html(f"attempt?id={rejected}")
    whole = (await world.cli("show", rejected, "--part", "reply")).out
    marked = html.unescape(re.search("<mark>(.*?)</mark>", page)[1])
    assert (marked, "erase" in marked) == (whole[details["fault_at"] :].partition("\n")[0], True)
    assert "the fault is at line 5002" in text_of(page)
    assert f"onceway show {rejected} --part reply" in page
    assert details["receipt"]["sent_hash"] in page
    await world.cli("prune", "--yes")
    assert "no longer keeps" in await (await visit(world)).text(f"attempt?id={rejected}")


LONG = '{"content": "' + "x " * 3000 + '", '
FAULTS = [
    (("write", LONG + '"path": <i>'), "<i>"),
    (("write", LONG + '"path": 7}'), '"path": 7}'),
    (("write", LONG + '"path": NaN}'), "NaN}"),
    (("write", LONG + '"path": "a", "more": [{"k": 1, "k": 2}]}'), '"k": 2}]}'),
    (("edit", LONG + '"edits": [{"old.text": "a"}, {"old.text": 7}]}'), '"old.text": 7}]}'),
    (("edit", LONG + '"other": 1}'), '"other": 1}'),
    (("write", "[]"), "[]"),
    (("<erase>", LONG + '"path": "a"}'), "<erase>"),
]


async def test_the_fault_in_a_native_call_is_marked_however_long_the_call(new_world, upstream):
    world = await new_world(repair=False, validate="schema")
    edits = {"type": "array", "items": {"properties": {"old.text": TEXT}}}
    (edit := tool("edit", content=TEXT, edits=edits))["function"]["parameters"]["additionalProperties"] = (
        False
    )
    visitor, before = await visit(world), [A_CALL] * 22

    async def marks(number, calls, finish="tool_calls"):
        upstream.script(say(calls=calls, finish=finish, piece=10_000))
        page = await visitor.html(
            f"attempt?id={(await world.chat(str(number), tools=[*TOOLS, edit])).attempt}"
        )
        assert not re.search("<i>|<erase>", page)
        return re.findall(r"the fault is in call (\d+)", page), list(
            map(text_of, re.findall("<mark>(.*?)</mark>", page))
        )

    for number, (call, marked) in enumerate(FAULTS):
        assert await marks(number, [*before, call, A_CALL]) == (["23"], [marked])
    assert await marks("cut", [A_CALL, ("write", LONG)], "length") == (["2"], [""])
    assert await marks("sound", [A_CALL]) == ([], [])


async def test_a_timeline_has_every_attempt_of_a_step_and_only_its_own_task(new_world, upstream):
    world = await new_world(repair=True)
    upstream.script(say(calls=[("erase", {})]), say(calls=[A_CALL]), status(503))
    chat = Chat(world)
    await chat.say("one")
    await chat.say()
    last = (await chat.say()).attempt
    await Chat(world, "other").say("two")
    page = await (await visit(world)).html(f"task?id={last}")
    assert re.findall('(?:id="step-|class="badge )(\\w+)', page.partition('class="steps"')[2]) == [
        *("1", "rejected", "accepted"),
        *("2", "refused", "accepted"),
    ]
    assert ("Way on" in page, "read src/app.py" in text_of(page)) == (False, True)
    await world.bridge.engine.services.store.run(bodies.expire, world.clock.now() + 31 * DAY, 10)
    assert "1 tool call, no longer kept" in await (await visit(world)).text(f"task?id={last}")


async def test_a_subagent_has_a_page_of_its_own_and_its_stop_ends_when_its_task_goes_on(
    world, upstream, visitor
):
    main, sub = {"x-session-id": "main"}, {"x-session-id": "sub", "x-parent-session-id": "main"}
    await world.chat("Mend it", headers=main)
    upstream.script(status(400))
    stop = (await world.chat("Look around", headers=sub)).attempt
    assert "Mend it Subagent 1" in (alone := await visitor.text(f"task?id={stop}&alone=true"))
    assert ("Steps 1" in alone, "Waiting for you" in await visitor.text("overview")) == (True, True)
    await world.chat("Go on", headers=main)
    assert "Waiting for you" not in await visitor.text("overview")


@pytest.mark.both_stores
async def test_pages_lead_through_every_attempt_task_step_and_stop(world, upstream, visitor, monkeypatch):
    for module, name in ((attempt_pages, "PAGE"), (timeline, "PAGE"), (views, "_TASKS"), (overview, "STOPS")):
        monkeypatch.setattr(module, name, 2)
    upstream.default = status(400)
    for number in range(9):
        await world.chat(f"request {number}", prompt_cache_key=f"task {number % 2 * number}")
    known = [each["id"] for each in await world.attempts()]

    async def walk(address, pattern):
        page = await visitor.html(address)
        more = re.search('id="next(?:-below)?"[^>]* href="#(.*?)"', page)
        return re.findall(pattern, page) + (await walk(html.unescape(more[1]), pattern) if more else [])

    assert await walk("attempts", r'id="receipt-(\w+)"') == known[::-1]
    assert await walk("overview", r'id="waiting-(\w+)"') == known[::-1]
    assert await walk("tasks", r"<bdi>request (\d)</bdi>") == list("07531")
    assert await walk(f"task?id={known[0]}", r'id="receipt-(\w+)"') == known[::2]
    assert await walk(f"task?id={known[0]}", r'id="step-(\d+)') == list("12345")


@pytest.mark.both_stores
async def test_a_stop_waits_until_its_task_has_gone_on(world, upstream, visitor):
    upstream.script(status(401), cut())
    await Chat(world, "first").say("one")
    lost = (await (chat := Chat(world, "second")).say("two")).attempt
    await world.chat("another task")
    assert (await visitor.html("overview")).count('id="waiting-') == 2
    await Chat(world, "first").say("one")
    assert re.findall(r'id="waiting-(\w+)', await visitor.html("overview")) == [lost]
    await visitor.call("POST", "continue", await visitor.way(lost))
    assert "Waiting for you" not in await visitor.text("overview")
    assert (not (await chat.say()).code, upstream.generations) == (True, 5)


@pytest.mark.both_stores
async def test_an_apis_unknown_attempt_is_not_loaded_once_it_holds_nothing(world, upstream):
    upstream.script(cut())
    attempt = (await world.chat()).attempt
    for seconds, held in ((UNKNOWN_HOLD - 1, [attempt]), (2, [])):
        world.clock.advance(seconds)
        assert [each["attempt"] for each in (await world.admin("GET", "/status")).json["held"]] == held
        since = world.clock.now() - UNKNOWN_HOLD
        assert [each.id for each in await read(world.store, lately_unsettled, since)] == held


@pytest.mark.both_stores
async def test_recovered_calls_are_shown_before_they_are_confirmed(world, upstream, visitor):
    upstream.script(say("Reading.", calls=[A_CALL]))
    chat = Chat(world)
    with older_decoder():
        rejected = (await chat.say("one")).attempt
    assert 'Reading. read {"path": "src/app.py"}' in await visitor.text(f"way/{rejected}")
    assert await world.states() == ["rejected"]
    await visitor.call("POST", "continue", await visitor.way(rejected))
    assert ((await chat.say("continue")).calls, upstream.generations) == ([A_CALL], 1)


async def test_a_way_on_that_has_changed_since_it_was_shown_is_not_taken(tmp_path):
    async with on_account(tmp_path) as world:
        world.site.script(site_cut())
        lost, visitor = (await world.chat()).attempt, await visit(world)
        way = await visitor.way(lost)
        assert [each["verb"] for each in way["actions"]] == ["release", "resume"]
        await world.cli("release", lost)
        assert (await visitor.call("POST", "continue", way)).status == 409
        assert "site is paused" in await visitor.text("overview")


@pytest.mark.both_stores
async def test_views_and_metrics_need_no_turn_at_the_writer(world, visitor):
    only, free = (await world.chat(prompt_cache_key="s")).attempt, threading.Event()
    busy = world.bridge.engine.services.store.run(lambda tx: free.wait(30))
    try:
        for view in ("overview", "attempts", "tasks", "usage", f"task?id={only}", f"attempt?id={only}"):
            assert (await visitor.call("GET", view)).status == 200
        assert (await world.call("GET", "/metrics", token=world.env["ONCEWAY_ADMIN_TOKEN"])).status == 200
    finally:
        free.set()
    assert await busy


@pytest.mark.parametrize(
    ("write", "value", "text"),
    [
        (formats.amount, "0.00000002", "0.00000002"),
        (formats.amount, "0.0996", "0.10"),
        (formats.amount, "1234.567", "1,234.57"),
        (formats.amount, "0.00", "0.00"),
        (formats.short, 999_999, "1M"),
        (formats.short, 12_345, "12.3k"),
        (formats.short, 0, "0"),
        (formats.subject, '{"n": 1, "description": "List", "command": "ls\\n -l"}', "ls -l"),
        (formats.subject, "[]", ""),
        (formats.clipped, f"{'x ' * 38}a-whole-key and more", f"{'x ' * 38}a-whole-key…"),
        (formats.span, 9.97, "10 s"),
        *(
            (write, None, "unknown")
            for write in (formats.amount, formats.short, formats.number, formats.percent)
        ),
    ],
)
def test_a_figure_is_short_but_a_small_one_is_not_zero(write, value, text):
    assert write(value) == text
