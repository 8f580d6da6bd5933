"""The four real agents behind one interface, connected by `onceway setup` or straight to a provider.

    agent = await through(world, "codex", tmp_path)
    upstream.script(say(calls=[agent.shell("echo hi")]))
    run = await agent.run("Say hi.")

Their retries and title requests are left as they come.
"""

import json

from tests.support import agents
from tests.support.agents import Run
from tests.support.cli import cli
from tests.support.harness import Harness as BareHarness
from tests.support.harness import rows_by_hand


class ClaudeCode(agents.ClaudeCode):
    def arguments(self, resume):
        return ["--allowedTools", "Bash", *super().arguments(resume)]

    def shell(self, command):
        return "Bash", {"command": command}


class Codex(agents.Codex):
    def shell(self, command):
        return "exec_command", {"cmd": command, "login": False}


class OpenCode(agents.OpenCode):
    def arguments(self, resume):
        return ["run", "--format", "json", *(["--continue"] if resume else [])]

    def shell(self, command):
        return "bash", {"command": command, "description": "Run"}


class GeminiCli(agents.GeminiCli):
    """`setup` does not know it, so it is connected `by_hand`."""

    def shell(self, command):
        return "run_shell_command", {"command": command}


class Harness(BareHarness):
    shell = OpenCode.shell

    def by_hand(self, base_url, token, model):
        self.rows, self.env["ONCEWAY_TOKEN"] = rows_by_hand(base_url, model), token
        del self.rows[0]["config"]["providers"]["onceway"]["retryPolicy"]
        return self

    async def run(self, prompt, *, patience=120):
        run = await super().run(prompt, off=["session-telemetry-otel"], patience=patience)
        events = [json.loads(line) for line in run.out.splitlines() if line.startswith("{")]
        answer = "".join(event["text"] for event in events if event["type"] == "final")
        return Run(run.code, run.out, run.err, events, answer, run.err if run.code else "")


AGENTS = {"claude-code": ClaudeCode, "codex": Codex, "harness": Harness, "opencode": OpenCode}


async def through(world, name, root):
    agent = AGENTS[name](root)
    profile = ("--profile", "headless") if name == "harness" else ()
    done = await cli("setup", name, *profile, home=world.home, env=world.env | agent.env)
    assert done.code == 0, done
    return agent


def direct(upstream, name, root):
    return AGENTS[name](root).by_hand(upstream.base_url, "a-key", "m1")


def is_step(body):
    """As opposed to a request for a title."""
    output_format = body.get("response_format") or body.get("text", {}).get("format")
    return bool(body.get("tools")) and not output_format
