"""The real Codex, OpenCode, Claude Code and Gemini CLI, headless, each in its own home, other traffic off.

    codex = Codex(tmp_path).by_hand(world.base_url, API_TOKEN, "m1")
    run = await codex.run("Read a.txt.")
    assert (run.code, run.answer) == (0, "Done.")

Without `by_hand` a client has no provider, so that a test can run `onceway setup` on `.config_home`, with
`.env`. `run(..., resume=True)` goes on in the session of the run before.
"""

import asyncio
import json
import os
import shutil
import signal
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby

import tomlkit

from tests.support.needs import need


@dataclass
class Run:
    code: int
    out: str
    err: str
    events: list  # the lines of `out` that are JSON
    answer: str  # the model's last text
    error: str  # what the client showed for a turn that failed


class Agent:
    program = package = ""

    def __init__(self, root):
        self.executable = need(shutil.which(self.program), f"{self.package}, from npm")
        self.workspace, self.home = root / "workspace", root / "user"
        for folder in (self.workspace, self.config_home, root / "tmp"):
            folder.mkdir(parents=True, exist_ok=True)
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "TMPDIR": str(root / "tmp"),
            "npm_config_offline": "true",
            **self.quiet(),
        }

    async def run(self, prompt, *more, resume=False, patience=120):
        """`more` are further arguments for the client."""
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(
            *(self.executable, *self.arguments(resume), *more),
            cwd=self.workspace,
            env={**self.env, "PWD": str(self.workspace)},
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            start_new_session=True,
        )
        try:
            out, err = await asyncio.wait_for(process.communicate(prompt.encode()), patience)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()
        events = [json.loads(line) for line in out.splitlines() if line.startswith(b"{")]
        answers, errors = self.read(events)
        return Run(process.returncode, out.decode(), err.decode(), events, *(_last(answers), _last(errors)))


class Codex(Agent):
    program, package = "codex", "@openai/codex"
    OFF = (
        "check_for_update_on_startup=false",
        "analytics.enabled=false",
        "feedback.enabled=false",
        *(f"features.{name}=false" for name in ("plugins", "remote_plugin", "apps")),
        *(f"features.{name}=false" for name in ("daemon_auto_start", "daemon_updates")),
    )

    @property
    def config_home(self):
        return self.home / ".codex"

    def quiet(self):
        return {}

    def by_hand(self, base_url, token, model, **settings):
        """Its retries stay at their defaults."""
        provider = {
            "name": "onceway",
            "base_url": base_url,
            "env_key": "ONCEWAY_KEY",
            "wire_api": "responses",
        }
        config = {"model": model, "model_provider": "onceway", **settings}
        config["model_providers"] = {"onceway": provider | config.pop("provider", {})}
        (self.config_home / "config.toml").write_text(tomlkit.dumps(config))
        self.env["ONCEWAY_KEY"] = token
        return self

    def arguments(self, resume):
        settings = (*self.OFF, 'sandbox_mode="workspace-write"', 'approval_policy="never"')
        flags = ["--skip-git-repo-check", "--json", *(part for each in settings for part in ("-c", each))]
        return ["exec", *(["resume", "--last"] if resume else []), *flags, "-"]

    def read(self, events):
        items = [event["item"] for event in events if event["type"] == "item.completed"]
        return (
            [item["text"] for item in items if item["type"] == "agent_message"],
            [event["error"]["message"] for event in events if event["type"] == "turn.failed"],
        )


class OpenCode(Agent):
    program, package = "opencode", "opencode-ai"
    OFF = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "CLAUDE_CODE", "EXTERNAL_SKILLS")

    @property
    def config_home(self):
        return self.home / ".config" / "opencode"

    def quiet(self):
        return {"OPENCODE_PURE": "1", **{f"OPENCODE_DISABLE_{name}": "1" for name in (*self.OFF, "SHARE")}}

    def by_hand(self, base_url, token, model, **settings):
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": base_url, "apiKey": token},
            "models": {model: {}},
        }
        config = {"enabled_providers": ["onceway"], "model": f"onceway/{model}", **settings}
        (self.config_home / "opencode.json").write_text(
            json.dumps(config | {"provider": {"onceway": provider}})
        )
        return self

    def arguments(self, resume):
        """With a title given, it sends no request for one."""
        return ["run", "--format", "json", *(["--continue"] if resume else ["--title", "test"])]

    def read(self, events):
        return (
            [event["part"]["text"] for event in events if event["type"] == "text"],
            [json.dumps(event["error"]) for event in events if event["type"] == "error"],
        )


class ClaudeCode(Agent):
    program, package = "claude", "@anthropic-ai/claude-code"
    OFF = (
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
        "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL",
        "DISABLE_AUTOUPDATER",
        "DISABLE_ERROR_REPORTING",
        "DISABLE_TELEMETRY",
    )

    @property
    def config_home(self):
        return self.home / ".claude"

    def quiet(self):
        return dict.fromkeys(self.OFF, "1")

    def by_hand(self, base_url, token, model, **variables):
        """Its retries stay at their defaults."""
        models = ("MODEL", "DEFAULT_HAIKU_MODEL", "DEFAULT_SONNET_MODEL", "DEFAULT_OPUS_MODEL")
        self.env |= {f"ANTHROPIC_{name}": model for name in models}
        self.env |= {"ANTHROPIC_BASE_URL": base_url.removesuffix("/v1"), "ANTHROPIC_AUTH_TOKEN": token}
        self.env |= variables
        return self

    def arguments(self, resume):
        output = ["--output-format", "stream-json", "--verbose"]
        return ["--print", *output, "--permission-mode", "acceptEdits", *(["--continue"] if resume else [])]

    def read(self, events):
        results = [event for event in events if event["type"] == "result"]
        return (
            [result.get("result", "") for result in results if not result["is_error"]],
            [result.get("result", "") for result in results if result["is_error"]],
        )


class GeminiCli(Agent):
    program, package = "gemini", "@google/gemini-cli"

    @property
    def config_home(self):
        return self.home / ".gemini"

    def quiet(self):
        settings = {
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
        }
        (self.config_home / "settings.json").write_text(json.dumps(settings))
        return {"GEMINI_CLI_NO_RELAUNCH": "true"}

    def by_hand(self, base_url, token, model):
        """Its retries stay at their defaults."""
        address = base_url.removesuffix("/v1")
        self.env |= {"GOOGLE_GEMINI_BASE_URL": address, "GEMINI_API_KEY": token, "GEMINI_MODEL": model}
        return self

    def arguments(self, resume):
        flags = ["--output-format", "stream-json", "--skip-trust", "--approval-mode", "yolo"]
        return [*flags, *(["--resume", "latest"] if resume else [])]

    def read(self, events):
        runs = groupby(events, lambda event: event.get("role") == "assistant")
        return (
            ["".join(event["content"] for event in run) for is_text, run in runs if is_text],
            [event["error"]["message"] for event in events if event["type"] == "result" and "error" in event],
        )


def _last(texts):
    return texts[-1] if texts else ""
