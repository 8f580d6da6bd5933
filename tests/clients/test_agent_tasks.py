"""The real OpenCode, Codex and Claude Code, after `setup` alone."""

import json

import pytest

from tests.clients.agent_helpers import CLAUDE_CODE, CLIENTS, CODEX, OPENCODE, User, dead_proxy
from tests.support import sites
from tests.support.accounts import on_account
from tests.support.markup import dsml
from tests.support.upstream import ANSWER, Upstream, say, status
from tests.support.world import API_TOKEN, World, openai

TASK, DONE = "Mend the greeting in app.py.", "The greeting is mended."
BEFORE, AFTER = 'print("Helo, wörld")', 'print("Hello, wörld")'
PATCH = f"*** Begin Patch\n*** Update File: app.py\n@@\n-{BEFORE}\n+{AFTER}\n*** End Patch\n"
SUMMARY = "<summary>So far: app.py was read.</summary>"
SLOW_OPENCODE = pytest.param(
    OPENCODE, marks=pytest.mark.soak
)  # it takes ten times as long to start as the others


def each(*clients):
    return pytest.mark.parametrize("client", clients, ids=lambda client: client.name)


def calls(client, agent):
    """One that reads app.py, and one that edits it."""
    (file := agent.workspace / "app.py").write_text(f"{BEFORE}\n", encoding="utf-8")
    path = str(file)
    return {
        OPENCODE: [
            ("read", {"filePath": path}),
            ("edit", {"filePath": path, "oldString": BEFORE, "newString": AFTER}),
        ],
        CODEX: [("exec_command", {"cmd": "cat app.py"}), ("apply_patch", {"input": PATCH})],
        CLAUDE_CODE: [
            ("Read", {"file_path": path}),
            ("Edit", {"file_path": path, "old_string": BEFORE, "new_string": AFTER}),
        ],
    }[client]


def start(user, *, titles=False):
    """As a user starts it: OpenCode with its plugins. A title request would take a reply of the script."""
    agent = user.start()
    if user.client is OPENCODE:
        del agent.env["OPENCODE_PURE"]
    if user.client is OPENCODE and titles:
        agent.arguments = lambda resume: ["run", "--format", "json", *(["--continue"] if resume else [])]
    return agent


def mended(agent):
    return (agent.workspace / "app.py").read_text(encoding="utf-8") == f"{AFTER}\n"


@each(*CLIENTS)
async def test_it_does_a_task_on_a_native_provider_past_a_dead_proxy(client, tmp_path, upstream):
    async with World(tmp_path / "the bridge's hôme $HOME", {"work": openai(upstream)}) as world:
        agent = start(user := User(client, world, tmp_path))
        agent.env |= {"NO_PROXY": "corp.example", "ANTHROPIC_API_KEY": "mine", "ANTHROPIC_MODEL": "opus-9"}
        read, edit = calls(client, agent)
        upstream.script(say("Let me look.", [read], "Read first."), say(calls=[edit]), say(DONE))
        async with dead_proxy(agent.env) as proxied:
            await user.setup()
            run = await agent.run(TASK)
        assert (run.code, run.answer, mended(agent)) == (0, DONE, True), run
        assert (upstream.generations, proxied) == (3, [])
        assert "Helo, wörld" in json.dumps(upstream.requests[1]["messages"], ensure_ascii=False)
        assert user.check() is None
        assert client is CLAUDE_CODE or "reasoning_effort" not in upstream.requests[0]
        assert "WebSearch" not in json.dumps(upstream.requests[0])


@each(CODEX, CLAUDE_CODE, SLOW_OPENCODE)
async def test_it_does_a_task_in_one_conversation_of_an_account(client, tmp_path):
    async with on_account(tmp_path / "home") as world:
        agent, site = start(user := User(client, world, tmp_path), titles=True), world.site
        read, edit = calls(client, agent)
        site.script(sites.reply(dsml(read, text="Let me look."), "Read first."), dsml(edit), DONE, "Welcome.")
        await user.setup()
        run = await agent.run(TASK)
        assert (run.code, run.answer, mended(agent), len(site.generations)) == (0, DONE, True, 3), run
        assert (await agent.run("Thank you.", resume=True)).answer == "Welcome."
        assert (len(site.generations), len(site.chats), site.violations) == (4, 1, [])
        first, *later = site.generations
        assert [each.parent for each in later] == [each.id for each in site.generations[:-1]]
        assert "Helo, wörld" in later[0].prompt
        assert max(len(each.prompt) for each in later) < len(first.prompt) / 4


@each(CODEX, CLAUDE_CODE, SLOW_OPENCODE)
async def test_it_compacts_before_the_window_is_full(client, tmp_path, new_world, upstream):
    user = User(client, await new_world(context_window=64_000), tmp_path)
    read, _ = calls(client, agent := start(user))
    roomy, full = (
        {"prompt_tokens": tokens, "completion_tokens": 5, "total_tokens": tokens + 5}
        for tokens in (30_000, 58_000)
    )
    upstream.script(say("An early reply.", [read], usage=roomy), say(calls=[read], usage=full), say(SUMMARY))
    await user.setup()
    run = await agent.run(TASK)
    assert (run.answer, upstream.generations) == (ANSWER, 4), run
    last = json.dumps(upstream.requests[-1]["messages"])
    assert "So far: app.py was read." in last
    assert "An early reply." not in last


@each(CODEX, CLAUDE_CODE)
@pytest.mark.parametrize("retries", [0, 1])
async def test_it_resends_only_as_often_as_asked(client, retries, tmp_path, world, upstream):
    agent = start(user := User(client, world, tmp_path))
    upstream.default = status(503)
    await user.setup("--retries", retries)
    run = await agent.run(TASK)
    assert (run.code, upstream.generations) == (1, 1 + retries), run


@each(CODEX)
async def test_without_retries_it_ends_when_no_bridge_runs(client, tmp_path):
    async with Upstream() as upstream, World(tmp_path / "home", {"work": openai(upstream)}) as world:
        agent = start(user := User(client, world, tmp_path))
        await user.setup("--retries", 0)
    assert "Connection failed" in (await agent.run(TASK, patience=30)).error


@each(CODEX, CLAUDE_CODE)
async def test_its_tools_get_the_users_exemptions_and_no_token(client, tmp_path, world, upstream):
    agent = start(user := User(client, world, tmp_path))
    agent.env["no_proxy"] = "corp.example"
    call = ("exec_command", {"cmd": "env"}) if client is CODEX else ("Bash", {"command": "env"})
    upstream.script(say(calls=[call]))
    await user.setup()
    await agent.run(TASK, *(["--allowedTools", "Bash"] if client is CLAUDE_CODE else []))
    shown = next(each["content"] for each in upstream.requests[1]["messages"] if each["role"] == "tool")
    exempt = next(line for line in shown.splitlines() if line.startswith("NO_PROXY="))
    assert {"corp.example", "127.0.0.1"} <= set(exempt.removeprefix("NO_PROXY=").split(","))
    assert API_TOKEN not in shown


@each(CLAUDE_CODE)
async def test_its_own_names_for_models_lead_to_ours(client, tmp_path, world, upstream):
    agent = start(user := User(client, world, tmp_path))
    await user.setup()
    for name in ("haiku", "default"):
        run = await agent.run(name, "--model", name)
        windows = {model: used["contextWindow"] for model, used in run.events[-1]["modelUsage"].items()}
        assert (run.answer, windows) == (ANSWER, {"m1": 65_536})


@each(CLAUDE_CODE)
async def test_it_starts_in_a_mode_that_asks_its_user(client, tmp_path, world):
    agent = start(user := User(client, world, tmp_path))
    agent.arguments = lambda resume: ["--print", "--output-format", "stream-json", "--verbose"]
    user.write({"permissions": {"defaultMode": "auto"}})
    await user.setup()
    run = await agent.run(TASK)
    assert (run.answer, run.events[0]["permissionMode"]) == (ANSWER, "default")
