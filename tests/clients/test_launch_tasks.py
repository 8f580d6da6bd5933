"""The real clients under `onceway launch` alone."""

import asyncio
import json
import sys

import pytest
import tomlkit

from tests.clients.launching import (
    FRESH,
    KEY,
    ONCEWAY,
    Terminal,
    bridge_ends,
    configured,
    eventually,
    finished,
)
from tests.support.agents import ClaudeCode, Codex, OpenCode
from tests.support.cli import cli
from tests.support.harness import Harness
from tests.support.upstream import Upstream, say, status
from tests.support.world import openai

TASK, DONE = "Save the environment, please.", "It is saved now."
COMMAND = "env > env.txt"
SHELLS = {
    "Bash": {"command": COMMAND},
    "exec_command": {"cmd": COMMAND},
    "bash": {"command": COMMAND, "description": "Save it"},
}
AGENTS = {"claude": ClaudeCode, "codex": Codex, "opencode": OpenCode, "harness": Harness}


def step(request):
    """One shell command and then the answer, whichever side requests come between."""
    shell = next(
        (name for each in request.get("tools", ()) if (name := each["function"]["name"]) in SHELLS), None
    )
    if not shell:
        return say('{"title": "A title"}')
    ran = any(message["role"] == "tool" for message in request["messages"])
    return say(DONE) if ran else say(calls=[(shell, SHELLS[shell])])


class User:
    """Has the client set up for a provider of their own, `theirs`, which must get nothing."""

    def __init__(self, name, root, theirs):
        self.name, self.root, self.agent = name, root, AGENTS[name](root)
        self.env, self.workspace = self.agent.env, self.agent.workspace
        url, home = theirs.base_url, root / "user"
        if name == "claude":
            variables = {
                "ANTHROPIC_BASE_URL": theirs.origin,
                "ANTHROPIC_AUTH_TOKEN": "mine",
                "ANTHROPIC_MODEL": "big",
            }
            settings = {"env": variables, "availableModels": ["big"], "advisorModel": "big", "model": "big"}
            self.file, text = home / ".claude" / "settings.json", json.dumps(settings)
            trusted = {str(self.workspace): {"hasTrustDialogAccepted": True}}
            (home / ".claude.json").write_text(
                json.dumps({"hasCompletedOnboarding": True, "projects": trusted})
            )
        elif name == "codex":
            self.agent.by_hand(url, "mine", "big", model_context_window=9000, model_reasoning_effort="xhigh")
            self.file = home / ".codex" / "config.toml"
            settings = tomlkit.parse(self.file.read_text().replace("onceway", "mine"))
            settings["projects"] = {str(self.workspace): {"trust_level": "trusted"}}
            settings["tui"] = {"screen_reader_detection_done": True}  # as any first run writes it
            text = tomlkit.dumps(settings)
        elif name == "opencode":
            self.agent.by_hand(url, "mine", "big", **{"$schema": "https://opencode.ai/config.json"})
            self.file = self.agent.config_home / "opencode.json"
            text = self.file.read_text().replace("onceway", "mine")
        else:
            mine = {
                "api": "openai-completions",
                "baseURL": url,
                "apiKeyEnv": "HOME",
                "models": [{"id": "big"}],
            }
            rows = [
                {"id": "llm-pi-ai", "config": {"providers": {"mine": mine}}},
                {"id": "agent-default-model", "config": {"provider": "mine", "model": "big"}},
                *({"id": row, "disabled": True} for row in ("session-telemetry-otel", "tool-web")),
            ]
            self.file, text = self.agent.home / "profiles" / "headless" / "cordis.patch.yml", json.dumps(rows)
        self.file.parent.mkdir(parents=True, exist_ok=True)
        self.file.write_text(text)
        self.settings = text

    def headless(self):
        if self.name == "harness":
            return ["-"]
        more = ["--allowedTools", "Bash"] if self.name == "claude" else []
        return ["run"] if self.name == "opencode" else [*self.agent.arguments(resume=False), *more]

    def interactive(self):
        settings = (*Codex.OFF, 'sandbox_mode="workspace-write"', 'approval_policy="never"')
        codex = [word for each in settings for word in ("-c", each)]
        return {"claude": ["--allowedTools", "Bash"], "codex": codex, "opencode": [], "harness": [TASK]}[
            self.name
        ]

    async def check(self, upstream, theirs):
        await bridge_ends(self.root)
        saved = (self.workspace / "env.txt").read_text()
        token = (self.root / "home" / "api-token").read_text().strip()
        assert (KEY in saved, token in saved, "HOME=" in saved) == (False, False, True)
        assert (theirs.generations, self.file.read_text()) == (0, self.settings)
        (task,) = (await cli("tasks", "--json", home=self.root / "home")).json
        assert (task["title"], task["folder"]) == (TASK, str(self.workspace))
        assert task["client"] == {"claude": "claude-code"}.get(self.name, self.name)
        assert task["steps"] >= len({json.dumps(request) for request in upstream.requests})
        assert [each for each in (self.root / "home" / "launches").iterdir() if each.is_dir()] == []


@pytest.fixture
async def theirs():
    async with Upstream() as server:
        yield server


def soaked(*names):
    return [pytest.param(name, marks=pytest.mark.soak) for name in names]


@pytest.mark.parametrize("name", ["claude", *soaked("codex", "opencode", "harness")])
async def test_on_a_fresh_home_it_finishes_a_task_past_a_fault(name, tmp_path, upstream, theirs):
    user = User(name, tmp_path, theirs)
    (tmp_path / "env").write_text("PORT=0")
    upstream.default = step
    upstream.script(status(429, headers={"Retry-After": "0"}))
    command = (
        sys.executable,
        "-c",
        FRESH,
        upstream.port,
        "--env-file",
        tmp_path / "env",
        "launch",
        name,
        "--",
    )
    env = user.env | {"ONCEWAY_HOME": str(tmp_path / "home")}
    code, out, err = await finished([*command, *user.headless()], env, user.workspace, TASK)
    assert (code, DONE in out, "config.toml" in out) == (0, True, False), err
    assert err.splitlines()[-1].endswith("1 fault survived"), err
    await user.check(upstream, theirs)


@pytest.mark.parametrize("name", soaked(*AGENTS))
async def test_in_a_terminal_it_finishes_a_task_is_resized_and_ends_on_ctrl_c(
    name, tmp_path, upstream, theirs
):
    user, upstream.default = User(name, tmp_path, theirs), step
    env = user.env | configured(tmp_path, openai(upstream, models=["m1", "m2"]), small_model="m2")
    command = [*ONCEWAY, "launch", name, "--", *user.interactive()]
    async with Terminal(tmp_path, command, env, user.workspace) as terminal:
        if name != "harness":
            await terminal.shows("m1")
            await asyncio.sleep(2)
            await terminal.type(TASK)
        await terminal.shows(DONE)
        if name == "claude":
            await terminal.shows("cost unknown")  # the status line
            await terminal.tmux("resize-window", "-x", 170)
            await terminal.shows("─" * 160)

        async def ended():
            await terminal.tmux("send-keys", "C-c")
            await asyncio.sleep(0.3)
            return "0 faults survived" in await terminal.screen()

        await (terminal.shows("0 faults survived") if name == "harness" else eventually(ended))
        assert await terminal.status() == 0
    assert {each["model"] for each in upstream.requests if each.get("tools")} == {"m1"}
    assert name == "codex" or {each["model"] for each in upstream.requests if not each.get("tools")} <= {"m2"}
    await user.check(upstream, theirs)
