"""`agy`, the Antigravity CLI: it says that it is ready, takes one line, and answers in JSON lines.

It gets no prompt if it did not load our agent, or if its tool permission is `always-proceed`. Only its log
shows the first for certain, so a version that rejects `--log-file` is started again without it and taken at
its word. Others report that versions before 1.2.11 ignore that agent, and that it sends each prompt to a
second model for a title.
"""

import math
import re

from onceway._core import jsonio, limits
from onceway._core.errors import Problem
from onceway._providers.gemini_cli.agy_events import AgyReader, error_of, meaning, status_in
from onceway._providers.gemini_cli.child import Child
from onceway._providers.gemini_cli.program import (
    INSTRUCTIONS,
    Launch,
    Message,
    Run,
    UnknownFlag,
    forgotten,
    quit_early,
)
from onceway._providers.gemini_cli.reader import Ending, Fields, Reader, parse, table, word
from onceway._providers.gemini_cli.surroundings import tail
from onceway._providers.sites.refusals import Refusal

_AGENT = "onceway-text"
_AGENT_FILE = f"""---
name: {_AGENT}
description: Answers in text, with no tools.
mainAgent: true
subagent: false
tools: []
mcpServers: []
skills: []
plugins: []
inheritMcp: false
inheritCustomizations: false
excludeDefaultComponents: true
commandExecutionPolicy: off
---
# Instructions
{INSTRUCTIONS}"""
_LOG = "agy.log"
# `init` repeats the agent's name whether or not it was found, and lists every tool that exists. Only the log
# shows that the default agent, with its tools, took over.
_FELL_BACK = re.compile(rf'Agent "{_AGENT}" not found|Starting new conversation \(agent=false\)')
_FAILED_CALL = re.compile(r"AGY_ERROR:.*|attempt \d+ failed.*")
_CONVERSATION = re.compile(r"[A-Za-z0-9][\w-]{0,127}", re.ASCII)
_BAD_FLAGS = 2  # as an exit status
_NO_SUCH_MODEL = 404
_BEFORE_SENDING = {
    401: "access_denied",
    403: "access_denied",
    429: "quota_exceeded",
    503: "capacity_unavailable",
}


class Agy:
    def launch(self, run: Run) -> Launch:
        arguments = [
            *("--agent", _AGENT, "--model", run.slug, "--disable-slash-commands", "--mode", "plan"),
            *("--input-format", "stream-json", "--output-format", "stream-json"),
            *("--print-timeout", f"{math.ceil(run.seconds)}s"),
            *(() if run.plain else ("--log-file", str(run.scratch / _LOG))),
            *(("--conversation", run.conversation) if run.conversation else ()),
        ]
        agents = run.work / ".agents" / "agents"  # versions differ on where they look
        files = dict.fromkeys((agents / f"{_AGENT}.md", agents / _AGENT / "agent.md"), _AGENT_FILE)
        return Launch(arguments, {"AGY_CLI_DISABLE_AUTO_UPDATE": "true"}, files)

    async def open(self, child: Child, run: Run) -> str:
        while (line := await child.line()) is not None:
            fields = parse(line) or {}
            if fields.get("event") == "init":
                return _checked(fields, run)
            if fields.get("event") == "result":
                raise _not_ready(error_of(table(fields, "result")), child)
        raise UnknownFlag if child.status == _BAD_FLAGS and not run.plain else _not_ready(None, child)

    def message(self, conversation: str, text: str) -> Message:
        return Message(jsonio.dumps({"event": "user", "message": {"content": text}}) + b"\n", last=True)

    def reader(self, slug: str, conversation: str | None, *, first: bool) -> Reader:
        return AgyReader(slug, conversation, first=first)

    def ending(self, child: Child, run: Run) -> Ending:
        failures = _FAILED_CALL.findall(f"{_log(run)}\n{child.stderr.decode(errors='replace')}")
        return Ending(exit=child.status, status=status_in(failures[-1]) if failures else None)


def _checked(fields: Fields, run: Run) -> str:
    init, conversation = table(fields, "init"), word(fields, "conversation_id")
    if not _CONVERSATION.fullmatch(conversation):
        raise Problem("agy did not name its conversation")
    if run.conversation not in (None, conversation):  # it only warns, and starts a new one
        raise forgotten()
    if init.get("model", run.slug) != run.slug:
        raise Problem("agy chose another model: `agy models` lists its slugs")
    if init.get("agent", _AGENT) != _AGENT or _FELL_BACK.search(_log(run)):
        raise Problem("agy did not load the agent that has no tools: run `agy update`")
    if init.get("permission_mode", "strict") not in ("request-review", "strict"):
        raise Problem("agy is set to run tools unasked: set its tool permission to request-review")
    return conversation


def _not_ready(error: str | None, child: Child) -> Refusal | Problem:
    """`error` is None if it gave no result. One in unknown words may be about the account, so it pauses."""
    status = status_in(error or "") or status_in(child.stderr.decode(errors="replace"))
    if status in _BEFORE_SENDING:
        return Refusal(_BEFORE_SENDING[status], meaning(status))
    if status == _NO_SUCH_MODEL or (status or 0) >= 500:
        return Problem(meaning(status))
    return (
        Refusal("upstream_failure", meaning(status))
        if status or error is not None
        else quit_early("agy", child)
    )


def _log(run: Run) -> str:
    return tail(run.scratch / _LOG, limits.MIB)
