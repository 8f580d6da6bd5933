"""The exported scripts in a real Chromium, on simulated pages, through a real bridge."""

import asyncio
import shutil
from contextlib import AsyncExitStack

import pytest
import pytest_asyncio

from onceway._core.wording import is_neutral
from onceway._providers.sites.line import TRAILER_SECONDS
from onceway._providers.tabs import job
from onceway._providers.tabs.pages import PAGES as TABLE
from tests.support.accounts import Chat, table
from tests.support.clock import until
from tests.support.harness import Harness, rows_by_hand
from tests.support.markup import GOOD, READ, dsml
from tests.support.sites import ANSWER, held, refuse, reply
from tests.support.tabs import PAGES, QwenPage
from tests.support.tabs.browser import chromium, install
from tests.support.world import API_TOKEN, World

pytestmark = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.xdist_group("tabs")]

# Of an agent's size, with what an editor might mangle.
SYSTEM = "\n".join(f"  {n}.  <b>Keep</b> &amp; `this` 行 😀\t{'x' * 60}\n\tend" for n in range(240))


class Rig:
    """One browser serves every test. Each gets a new home, with the key and port that the scripts hold."""

    async def open(self, name, *, press=True, **quirks):
        self.site, self.world.model = self.sites[name], f"{name}-web"
        self.site.quirks.update(quirks)
        page = await self.browser.new_page()
        page.on("pageerror", self.errors.append)
        await page.goto(self.site.origin + self.site.home)
        if press:
            await page.get_by_role("button", name="connect").click()
            await shows(page, "in use")
        return page

    @property
    def hub(self):
        return self.world.bridge.engine.router.providers[self.site.name].adapter.hub

    def ask(self, text="hello"):
        return asyncio.create_task(self.world.chat(text))

    async def stuck_at(self, hitch):
        await until(lambda: self.hub.job and self.hub.job.hitch == hitch, patience=30)

    async def pauses(self):
        return [each["code"] for each in (await self.world.admin("GET", "/status")).json["pauses"]]


async def shows(page, words):
    await page.wait_for_selector(f'onceway-tab[title*="{words}"]')


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def shared(tmp_path_factory):
    rig, root = Rig(), tmp_path_factory.mktemp("tabs")
    async with AsyncExitStack() as stack:
        rig.sites = {site.name: site for site in [await stack.enter_async_context(page()) for page in PAGES]}
        rig.providers = {name: table(site) for name, site in rig.sites.items()}
        async with World(root / "home", rig.providers) as first:
            assert (await first.cli("userscript", "--output", str(root / "scripts"))).code == 0
        rig.port, rig.key_file = int(first.origin.rpartition(":")[2]), first.home / "pairing-key"
        rig.scripts = root / "scripts"
        install(rig.scripts, ["tab-controller.user.js", "tab-observer.user.js"])
        rig.browser = await stack.enter_async_context(chromium(root / "profile", rig.scripts))
        yield rig


@pytest_asyncio.fixture(loop_scope="module")
async def rig(shared, tmp_path):
    shared.world, shared.errors = World(tmp_path / "home", shared.providers), []
    shutil.copy(shared.key_file, shared.world.home)
    await shared.world.start(shared.port)
    yield shared
    for page in shared.browser.pages[1:]:
        await page.close()
    await shared.world.stop()
    for site in shared.sites.values():
        site.reset()
    assert shared.errors == []


@pytest.mark.parametrize(
    ("name", "quirks"),
    [
        ("glm", {}),
        pytest.param("grok", {}, marks=pytest.mark.soak),
        ("grok", {"socket": True}),
        ("mistral", {"request": True}),
        ("kimi", {"controlled": True}),
        ("qwen", {"xhr": True}),
    ],
    ids=str,
)
async def test_a_tool_task_of_two_turns(rig, name, quirks):
    await rig.open(name, **quirks)
    rig.site.script(reply(GOOD, "First read it."), "It is 空.")
    chat = Chat(rig.world, system=SYSTEM)

    async def say(*text, **fields):
        asking = asyncio.create_task(chat.say(*text, **fields))
        if "socket" in quirks:  # it stays open after the reply
            await until(lambda: rig.world.clock.waiting_for(TRAILER_SECONDS), patience=30)
            rig.world.clock.advance(TRAILER_SECONDS)
        return await asking

    assert (await say("Read a.py.")).calls == [READ]
    assert (await say(stream=True)).text == "It is 空."
    first, second = rig.site.generations
    assert len(first.prompt.encode()) > 24_000
    assert SYSTEM.strip() in first.prompt
    assert (second.conversation, "RESULT" in second.prompt) == (first.conversation, True)


@pytest.mark.soak
async def test_the_real_harness_finishes_a_task(rig, tmp_path):
    await rig.open("glm")
    harness = Harness(tmp_path, rows_by_hand(rig.world.base_url, "glm-web"), token=API_TOKEN)
    (harness.workspace / "note.txt").write_text("The word is MARMALADE.\n")
    rig.site.script(dsml(("read", {"file_path": "note.txt"})), "The word was found.")
    run = await harness.run("Read note.txt.")
    assert (run.code, "The word was found." in run.out) == (0, True), run
    first, second = rig.site.generations
    assert (second.conversation, "MARMALADE" in second.prompt) == (first.conversation, True)


async def test_no_call_waits_behind_a_poll_in_a_manager_that_makes_one_request_at_a_time(rig):
    for _ in range(2):
        await rig.open("glm")
    await until(lambda: len(rig.hub.waiting) == 2, patience=30)  # the clock stands, so no poll times out
    assert ((await rig.ask()).text, len(rig.site.generations)) == (ANSWER, 1)


@pytest.mark.soak
async def test_two_tabs_send_each_prompt_once_and_go_to_its_chat(rig):
    for _ in range(2):
        await rig.open("glm")
    one, other = Chat(rig.world, "one"), Chat(rig.world, "other")
    for chat, text in [(one, "a"), (other, "b"), (Chat(rig.world, "third"), "c"), (one, "d"), (other, "e")]:
        assert (await chat.say(text)).text == ANSWER
    chats = [each.conversation for each in rig.site.generations]
    assert (len(set(chats)), chats[3:]) == (3, chats[:2])


@pytest.mark.soak
async def test_a_chat_that_is_gone_is_not_replaced_by_a_new_one(rig):
    page, chat = await rig.open("glm"), Chat(rig.world)
    await chat.say("one")
    rig.site.chats.clear()
    await page.reload()
    stop = await chat.say("two")
    assert (stop.code, len(rig.site.generations), await rig.pauses()) == ("unknown_history", 1, [])
    assert "onceway history import" in stop.error["message"]


async def test_a_reload_before_the_grant_sends_once(rig):
    page = await rig.open("qwen", asleep=True, keeps=True)
    asking = rig.ask()
    await rig.stuck_at("button")
    await page.keyboard.type("not now")
    rig.site.quirks["asleep"] = False
    await page.reload()
    assert (await asking).text == ANSWER
    assert ["not now" in each.prompt for each in rig.site.generations] == [False]


@pytest.mark.parametrize("act", ["reload", "close", pytest.param("press", marks=pytest.mark.soak)])
async def test_losing_the_tab_after_the_send_is_unknown_and_pauses(rig, act):
    page = await rig.open("glm")
    rig.site.script(hold := held())
    asking = rig.ask()
    await hold.reached.wait()
    await (page.click("onceway-tab") if act == "press" else getattr(page, act)())
    while not (await asyncio.wait([asking], timeout=0.5))[0]:  # a page's last word may not get out
        rig.world.clock.advance(job.SILENCE_SECONDS)
    hold.release()
    assert ((await asking).code, await rig.pauses()) == ("outcome_unknown", ["outcome_unknown"])
    assert ((await rig.ask()).code, len(rig.site.generations)) == ("outcome_unknown", 1)


@pytest.mark.soak
async def test_a_restart_never_sends_again_and_the_tab_comes_back(rig):
    page = await rig.open("glm")
    rig.site.script(hold := held())
    asking = rig.ask()
    await hold.reached.wait()
    await rig.world.stop()
    await asyncio.gather(asking, return_exceptions=True)
    await shows(page, "cannot be reached")
    await rig.world.start(rig.port)
    hold.release()
    await shows(page, "in use")
    assert ((await rig.ask()).code, len(rig.site.generations)) == ("outcome_unknown", 1)
    assert (await rig.world.cli("continue", "--yes")).code == 0
    assert ((await rig.ask()).text, len(rig.site.generations)) == (ANSWER, 2)


@pytest.mark.soak
async def test_a_draft_is_left_as_it_is_and_a_tab_without_one_serves(rig):
    page = await rig.open("mistral")
    await rig.ask("Now the tab is in a chat, and would have to leave it.")
    await page.focus(".ProseMirror")
    for text in ("my draft", " goes on"):
        await page.keyboard.type(text)
        stop = await rig.ask()
        assert (stop.code, await rig.pauses()) == ("tab_draft", [])
        await page.evaluate("history.pushState(null, '', '/work')")
    await rig.open("mistral")
    assert ((await rig.ask()).text, len(rig.site.generations)) == (ANSWER, 2)
    assert await page.text_content(".ProseMirror") == "my draft goes on"


@pytest.mark.soak
async def test_a_long_paste_that_becomes_an_attachment_is_not_sent(rig):
    page = await rig.open("kimi", pasteOnly=True)
    stop = await rig.ask(SYSTEM)
    assert (stop.code, is_neutral(stop.error["message"]), await rig.pauses()) == ("tab_attachment", True, [])
    assert ((await rig.ask()).code, rig.site.generations) == ("tab_draft", [])
    await page.evaluate("card.remove()")
    assert (await rig.ask("short\n\n  enough")).text == ANSWER
    assert "short\n\n  enough" in rig.site.generations[0].prompt


@pytest.mark.soak
async def test_a_card_is_an_attachment_however_it_is_worded(rig):
    await rig.open("kimi", pasteOnly=True, card="<div>Pasted content</div>")
    assert ((await rig.ask(SYSTEM)).code, rig.site.generations) == ("tab_attachment", [])


async def test_the_persons_file_is_a_draft_and_talk_of_files_is_not(rig):
    page = await rig.open("glm", body='<div id=beside></div><textarea id="chat-input"></textarea>')
    for markup, code in [
        ("<span>taxes.pdf</span>", "tab_draft"),
        ("<div class=file-card><p>my taxes.pdf</p></div>", "tab_draft"),
        ("<p>I have read note.txt</p><code>note.txt</code><p hidden>TXT</p>", None),
    ]:
        await page.evaluate("(markup) => (beside.innerHTML = markup)", markup)
        assert (await rig.ask()).code == code, markup
    assert len(rig.site.generations) == 1


async def test_a_draft_that_follows_a_late_editor_is_not_typed_over(rig):
    page = await rig.open("glm", body='<textarea id="chat-input" hidden></textarea>')
    asking = rig.ask()
    await rig.stuck_at("editor")
    await page.evaluate("editor.hidden = false; setTimeout(() => draft || put('my draft'), 400)")
    assert ((await asking).code, await page.input_value("textarea")) == ("tab_draft", "my draft")


@pytest.mark.parametrize(
    ("quirks", "hitch", "code", "pauses"),
    [
        ({"body": "<textarea id=renamed></textarea>"}, "editor", "tab_changed", []),
        (
            {"body": "<form id=challenge-form>Human?</form>"},
            "challenge",
            "gateway_challenge",
            ["gateway_challenge"],
        ),
        pytest.param(
            {"body": "<title>Just a moment...</title>"},
            "challenge",
            "gateway_challenge",
            ["gateway_challenge"],
            marks=pytest.mark.soak,
        ),
        (
            {"body": f"{QwenPage.editor}<div id=baxia-dialog-content>Slide</div>"},
            "challenge",
            "gateway_challenge",
            ["gateway_challenge"],
        ),
        ({"asleep": True}, "button", "tab_changed", []),
    ],
)
async def test_a_page_that_cannot_send_is_named_and_left_clean(rig, quirks, hitch, code, pauses):
    page = await rig.open("qwen", **quirks)
    asking = rig.ask()
    await rig.stuck_at(hitch)
    rig.world.clock.advance(job.PREPARE_SECONDS)
    assert ((await asking).code, await rig.pauses(), await rig.world.states()) == (code, pauses, ["dropped"])
    await page.wait_for_function("!draft")
    assert rig.site.generations == []


async def test_a_check_that_follows_the_press_is_named_and_the_prompt_is_taken_back(rig):
    page = await rig.open("grok", deaf=True)
    asking = rig.ask()
    await until(lambda: rig.hub.job and rig.hub.job.granted, patience=30)
    await page.evaluate("document.body.insertAdjacentHTML('beforeend', '<p id=challenge-stage>Human?</p>')")
    await rig.stuck_at("challenge")
    for _ in range(2):
        rig.world.clock.advance(TABLE["grok-web"].send_seconds / 2)
        await asyncio.sleep(0.1)
    stop = await asking
    assert (stop.code, "only a person" in stop.error["message"]) == ("outcome_unknown", True)
    await page.wait_for_function("!draft.trim()")


async def test_a_quota_notice_pauses_and_the_page_still_gets_its_reply(rig):
    page = await rig.open("qwen")
    rig.site.script(refuse("daily_limit"))
    assert ((await rig.ask()).code, await rig.pauses()) == ("quota_exceeded", ["quota_exceeded"])
    await page.wait_for_function("window.received?.includes('finished')")


async def test_a_reply_to_another_prompt_is_not_taken(rig):
    await rig.open("glm", swap="Something private.")
    stop = await rig.ask()
    assert (stop.code, "another prompt" in stop.error["message"]) == ("outcome_unknown", True)
    assert ANSWER[:8] not in (await rig.world.cli("show", stop.attempt, "--part", "evidence")).out


SPY = """
window.seen = [];
const spy = (holder, name) => {
  const original = holder[name];
  holder[name] = function (...given) {
    seen.push(...given.map((each) => (each && typeof each === "object" ? stringify(each) : String(each))));
    return original.apply(this, given);
  };
};
const { stringify } = JSON;
for (const [holder, name] of [[JSON, "stringify"], [JSON, "parse"], [window, "fetch"],
  [XMLHttpRequest.prototype, "setRequestHeader"], [Storage.prototype, "setItem"]]) spy(holder, name);
for (const name of ["onceway-arm", "onceway-copy"])
  document.addEventListener(name, (e) => seen.push(e.detail));
window.addEventListener("message", (event) => seen.push(stringify(event.data)));
"""


async def test_only_the_person_hands_a_tab_over_and_the_page_never_sees_the_key(rig):
    page = await rig.open("glm", press=False)
    await page.add_init_script(SPY)
    await page.evaluate("sessionStorage.setItem('onceway-tab-ticket', 'made.up')")
    await page.reload()
    await shows(page, "refused")
    await page.evaluate("document.querySelector('onceway-tab').shadowRoot.firstChild.click()")
    asking = rig.ask()
    await until(lambda: rig.hub.job)
    assert rig.hub.waiting == []
    rig.world.clock.advance(job.TAKE_SECONDS)
    assert (await asking).code == "tab_missing"

    await page.click("onceway-tab")
    assert (await rig.ask()).text == ANSWER
    visible = await page.evaluate(
        "JSON.stringify([seen, document.documentElement.outerHTML, {...sessionStorage}, {...localStorage},"
        " performance.getEntries(), String(fetch),"
        " document.querySelector('onceway-tab').shadowRoot.innerHTML, typeof GM])"
    )
    assert ("nonce" in visible, visible.endswith('"undefined"]')) == (True, True)
    assert rig.key_file.read_text().strip() not in visible
    assert f":{rig.port}" not in visible

    await page.click("onceway-tab")
    await page.reload()
    await shows(page, "connect this tab")


async def test_a_controller_in_the_pages_own_world_refuses_to_work(rig):
    page = await rig.open("glm", press=False)
    await page.evaluate((rig.scripts / "tab-controller.user.js").read_text(encoding="utf-8"))
    await shows(page, "isolated world")
