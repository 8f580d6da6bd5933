"""A fake `agy`: a real process for each run, whose behaviour is scripted from the test's own."""

import argparse
import asyncio
import json
import marshal
import shlex
import sys
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from tests.support.gemini_cli.scripted import Lines, OwnTool, Scripted, lines
from tests.support.sites.base import Chat, encode, pieces
from tests.support.sites.behaviours import Held, Refuse, Reply, Wire

PRIVATE = "alice@example.com"  # in each of its errors, as private text may be
USAGE = {"input_tokens": 11, "output_tokens": 7, "thinking_tokens": 2, "total_tokens": 18}
_ERRORS = {
    "quota": ("quota_exceeded", "RESOURCE_EXHAUSTED (code 429): Individual quota reached"),
    "busy": ("capacity_unavailable", "Error 503, Message: No capacity, Status: UNAVAILABLE"),
    "signed_out": ("access_denied", "You are not logged into Antigravity"),
    "region": ("access_denied", "Eligibility check failed: not currently available in your location"),
}
_OFF = ("tools: []", "commandExecutionPolicy: off", "inheritMcp: false", "excludeDefaultComponents: true")


def step(kind, **fields):
    return {"event": "step_update", "step_update": {"state": "DONE", "step_type": kind, **fields}}


def result(status="SUCCESS", **fields):
    return {"event": "result", "result": {"status": status, **fields}}


@dataclass
class Process:
    """One run. `files` is what its working folder held, and `input` all that it was given."""

    pid: int
    folder: Path
    arguments: list
    env: dict
    files: list
    input: bytes = b""
    helper: int | None = None
    gone: asyncio.Event = field(default_factory=asyncio.Event)


class FakeAgy(Scripted):
    """It has no word for a reply that was cut by length or filtered, and none for a full conversation."""

    model = "gemini-3.8-flash-high"
    REFUSALS: ClassVar = {name: code for name, (code, _) in _ERRORS.items()}
    SIDE_REFUSALS = ("quota", "signed_out", "region")

    def __init__(self, clock=None):
        super().__init__(clock)
        self.runs = []
        self.init = {"tools": ["view_file", "run_command"]}  # laid over its `init` event
        self.finds_agent = True
        self.unknown_flags = set()
        self.has_helper = False  # a second process in its group
        self.stubborn = False  # it ignores SIGTERM
        self._side_script, self._tasks = [], set()

    @property
    def settings(self):
        return {"kind": self.kind, "command": str(self.command), "models": [self.model], "min_interval": 0}

    def script_side(self, *behaviours):
        """For the next starts, before `init`: a refusal, lines, a hold, or None for as usual."""
        self._side_script.extend(behaviours)

    def forget(self):
        """Every conversation so far is gone."""
        self.chats.clear()

    async def _start(self, stack):
        server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        stack.callback(server.close)
        stack.callback(lambda: [task.cancel() for task in self._tasks])
        port = str(server.sockets[0].getsockname()[1])
        puppet = shlex.join([sys.executable, "-IS", str(Path(__file__).with_name("puppet.py")), port])
        self.command = self.folder / "agy"
        self.command.write_text(f'#!/bin/sh\nexec {puppet} "$@"\n', encoding="utf-8")
        self.command.chmod(0o700)

    async def _serve(self, reader, writer):
        async def heard():
            return marshal.loads(await reader.readexactly(int.from_bytes(await reader.readexactly(4))))

        async def order(*words):
            writer.write(marshal.dumps(words))
            return await heard()

        self._tasks.add(asyncio.current_task())
        run = None
        with suppress(asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
            pid, folder, arguments, env = await heard()
            files = [path for path in Path(folder).rglob("*") if path.is_file()]
            self.runs.append(run := Process(pid, Path(folder), arguments, env, files))
            await self._run(run, order)
            await reader.read()
        writer.close()
        if run:
            run.gone.set()

    async def _run(self, run, order):
        if self.stubborn:
            await order("stubborn")
        if self.has_helper:
            run.helper = await order("spawn")
        if self.unknown_flags.intersection(run.arguments) or not (flags := self._flags(run)):
            return await order("exit", 2)
        early = self._side_script.pop(0) if self._side_script else None
        if isinstance(early, Held):
            self._holds.append(early)
            await early.wait()
            early = early.behaviour
        if isinstance(early, Refuse):
            early = lines(result("ERROR", error=f"{_ERRORS[early.name][1]} ({PRIVATE})"), exit=1)
        if isinstance(early, Lines):
            return await _play(early, None, flags, order)
        chat = await self._open(flags, order)
        run.input = await order("read")
        if not run.input:
            return await order("exit", 0)
        if chat not in self.chats:
            self.chats.append(chat)
        (event,) = map(json.loads, run.input.splitlines())
        behaviour, hold = self._generate(chat, event["message"]["content"], flags.model)
        return await _play(_as_lines(behaviour, chat), hold, flags, order)

    def _flags(self, run):
        parser = argparse.ArgumentParser(allow_abbrev=False, exit_on_error=False)
        parser.add_argument("--disable-slash-commands", action="store_true")
        for name in ("agent", "model", "mode", "print-timeout", "conversation", "log-file"):
            parser.add_argument(f"--{name}")
        for name in ("input-format", "output-format"):
            parser.add_argument(f"--{name}")
        flags, unknown = parser.parse_known_args(run.arguments)
        file = run.folder / ".agents" / "agents" / f"{flags.agent}" / "agent.md"
        agent = file.read_text(encoding="utf-8").splitlines() if file.exists() else []
        faults = {
            "unknown flags": unknown,
            "not JSON lines": {flags.input_format, flags.output_format} != {"stream-json"},
            "slash commands are on": not flags.disable_slash_commands,
            "no model": not flags.model,
            "its tools are on": not {f"name: {flags.agent}", *_OFF} <= set(agent),
        }
        self.violations += (found := [what for what, fault in faults.items() if fault])
        return None if found else flags

    async def _open(self, flags, order):
        chat = next((chat for chat in self.chats if chat.id == flags.conversation), None)
        if flags.conversation and not chat:
            await order("err", f'Warning: conversation "{flags.conversation}" not found.\n'.encode())
        chat = chat or Chat(str(uuid.uuid4()), "alice", flags.model)
        if not self.finds_agent:
            _log(flags, f'Agent "{flags.agent}" not found, falling back to default\n')
        init = {"model": flags.model, "agent": flags.agent, "permission_mode": "request-review", **self.init}
        await order("out", encode({"event": "init", "conversation_id": chat.id, "init": init}) + b"\n")
        return chat


def _as_lines(behaviour, chat):
    asked = step("user_input")
    match behaviour:
        case Lines():
            return behaviour
        case OwnTool():
            return lines(asked, step("tool", state="ACTIVE", tool_info={"name": "view_file"}), exit=None)
        case Refuse(name):
            failed = result("ERROR", response="", error=f"{_ERRORS[name][1]} ({PRIVATE})")
            return lines(asked, step("error_message"), failed, exit=3)
        case Wire(status=200):
            return lines(*behaviour.chunks, exit=None if behaviour.end == "open" else 1)
        case Wire(status=status):
            return lines(asked, result("ERROR", error=f"Error {status}, Message: {PRIVATE}"), exit=3)
        case Reply(text=text, piece=size, cut_at=part):
            deltas = [step("agent_response", state="ACTIVE", text_delta=each) for each in pieces(text, size)]
            if part is not None:
                return lines(asked, *deltas[: int(len(deltas) * part)], exit=1)
            total = {name: count * len(chat.generations) for name, count in USAGE.items()}
            done = result(conversation_id=chat.id, response=text, usage=total)
            return lines(asked, *deltas, step("agent_response", usage=USAGE), done)
    raise AssertionError(f"agy cannot do this: {behaviour}")


async def _play(played, hold, flags, order):
    chunks = [each if isinstance(each, bytes) else encode(each) + b"\n" for each in played.events]
    after = len(chunks) if hold is None else 1 if hold.after is None else hold.after
    _log(flags, played.log)
    await order("err", played.stderr.encode())
    await order("out", b"".join(chunks[:after]))
    if hold:
        await hold.wait()
        await order("out", b"".join(chunks[after:]))
    if played.exit is not None:
        await order("exit", played.exit)


def _log(flags, text):
    if flags.log_file and text:
        with Path(flags.log_file).open("a", encoding="utf-8") as file:
            file.write(text)
