"""Every example in the manual works, in its page's order, and prints what the page shows."""

from contextlib import AsyncExitStack

import pytest

from onceway._core.errors import Problem
from tests.manual import scenes
from tests.manual.pages import PAGES, README, ROOT, Block, blocks_of
from tests.manual.reader import Reader, matches
from tests.support.agents import ClaudeCode
from tests.support.apis import KEY, MessagesApi
from tests.support.deepseek_api import DeepSeekApi
from tests.support.sites import SITES
from tests.support.upstream import ANSWER, status


@pytest.fixture
async def reader(tmp_path, upstream, monkeypatch):
    async with AsyncExitStack() as stack:
        own = {"deepseek-api": DeepSeekApi(key=KEY), "anthropic": MessagesApi()}
        own |= {site.kind: site() for site in SITES}
        simulators = {name: await stack.enter_async_context(each) for name, each in own.items()}
        reader = Reader(tmp_path, simulators | {None: upstream})
        stack.push_async_callback(reader.stop_serving)
        monkeypatch.chdir(reader.folder)
        for name, value in {**reader.env, "no_proxy": "*"}.items():  # for examples in Python
            monkeypatch.setenv(name, value)
        yield reader


@pytest.mark.parametrize("page", [page for page in PAGES if blocks_of(page)], ids=lambda page: page.name)
async def test_a_page_can_be_followed(page, reader, request):
    await scenes.SCENES.get(page.name, scenes.a_provider)(reader, request)
    for block in blocks_of(page):
        await reader.follow(block)


@pytest.mark.soak
@pytest.mark.parametrize("name", ["README.md", "docs/agents.md", "docs/sites.md"])
async def test_a_page_can_be_followed_in_a_shell_alone(name, reader, request):
    reader.quick = False
    await test_a_page_can_be_followed(ROOT / name, reader, request)


@pytest.mark.soak
@pytest.mark.parametrize(
    ("name", "simulator", "tasks"), [("harness.md", "deepseek-api", 2), ("accounts.md", "deepseek-web", 1)]
)
async def test_the_real_harness_does_a_pages_tasks(name, simulator, tasks, reader, request):
    await scenes.the_real_harness(reader, request)
    await test_a_page_can_be_followed(ROOT / "docs" / name, reader, request)
    sent = reader.simulators[simulator].generations
    assert (sent if isinstance(sent, int) else len(sent)) == tasks


class OpenRouter(MessagesApi):
    prefix = "/api"
    base_url = property(lambda self: f"{self.origin}/api/v1")


@pytest.mark.soak
async def test_the_readmes_fallback_and_cap_serve_the_real_claude_code(reader, request, tmp_path):
    claude = ClaudeCode(tmp_path)
    async with OpenRouter() as second:
        reader.simulators["openrouter"] = second
        await test_a_page_can_be_followed(README, reader, request)
        reader.use_real("claude", claude.executable)
        reader.env |= claude.quiet()
        reader.simulators["anthropic"].default = status(529)
        printed = await reader.type('onceway launch claude --model smart -- --print "Say hello."')
    assert (ANSWER in printed, second.generations) == (True, 1)
    assert matches("… 1 … USD Say hello. …", await reader.type("onceway tasks"))


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("sh", "onceway statu"),
        ("sh", "onceway show  # no id"),
        ("sh", "false | cat"),
        ("sh", "scripts/none"),
        ("console", "$ echo one\ntwo"),
        ("console", "$ echo one two\n… one"),
        ("toml", "prot = 1"),
        ("pycon", ">>> 1\n2"),
        ("ruby", "puts 1"),
    ],
)
async def test_a_wrong_example_would_be_caught(language, text, reader):
    with pytest.raises((AssertionError, Problem)):
        await reader.follow(Block(language, text))
