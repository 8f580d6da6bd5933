"""`gemini`, from @google/gemini-cli, spoken to in the Agent Client Protocol.

Its headless mode would not do: that reads each `@` as a file to include and rewrites the text around it,
and it has sent the prompt by the time that it shows whether it is signed in.

Its retries, fallback models, history compression, hooks, extensions and MCP servers are off, unless an
administrator's system settings bring them back. Its telemetry goes to a temporary file, which tells why the
reply ended. It puts the date, the system's name and a folder's path before the first prompt, and drops HTML
comments from the model's earlier replies when it loads a conversation.
"""

import re

from onceway._core import jsonio, limits
from onceway._core.errors import Problem
from onceway._providers.gemini_cli.acp_events import CUT, PROMPT_ID, SIGNED_OUT, AcpReader, words_of
from onceway._providers.gemini_cli.acp_settings import settings_for
from onceway._providers.gemini_cli.child import Child
from onceway._providers.gemini_cli.program import INSTRUCTIONS, Launch, Message, Run, forgotten, quit_early
from onceway._providers.gemini_cli.reader import Ending, Fields, Reader, parse, table, word
from onceway._providers.gemini_cli.surroundings import tail
from onceway._providers.sites.refusals import Refusal

_NO_SIGN_IN, _NO_SIGN_IN_EXIT = -32000, 41
_ASKS_FOR_SIGN_IN = b"Please visit the following URL"
_FORGOTTEN = re.compile(r"Invalid session identifier|No previous sessions|not found", re.IGNORECASE)
# It runs a prompt that starts so as a command, or leaves it out when it loads the conversation again.
_SPECIAL = re.compile(r"[\s\ufeff]*(?:[/$?]|<session_context>|<hook_context>)")
_LEAD_IN = "The message follows.\n"
# The reason for a reply's end shows only in its telemetry, which therefore goes to a scratch file.
_TELEMETRY = "telemetry.json"
_FINISH = re.compile(r'"finish_reasons": \[[^\]]*"(\w+)"\s*\]')  # one for each chunk, and the last counts
_NO_FINISH = '"NO_FINISH_REASON"'


class Acp:
    def launch(self, run: Run) -> Launch:
        arguments = [
            *("--acp", "--model", run.slug, "--approval-mode", "default"),
            *("--extensions", "none", "--allowed-mcp-server-names", "onceway-allows-none"),
        ]
        instructions = run.work / ".gemini" / "system.md"
        env = {
            "GEMINI_CLI_TRUST_WORKSPACE": "true",  # or the settings there would not count
            "GEMINI_CLI_NO_RELAUNCH": "true",
            "GEMINI_SYSTEM_MD": str(instructions),
            "NO_BROWSER": "true",
            "GEMINI_TELEMETRY_ENABLED": "true",
            "GEMINI_TELEMETRY_TARGET": "local",
            "GEMINI_TELEMETRY_LOG_PROMPTS": "false",
            "GEMINI_TELEMETRY_OUTFILE": str(run.scratch / _TELEMETRY),
        }
        settings = jsonio.dumps(settings_for(run.slug, run.env)).decode()
        files = {instructions: INSTRUCTIONS, instructions.with_name("settings.json"): settings}
        return Launch(arguments, env, files)

    async def open(self, child: Child, run: Run) -> str:
        child.write(b"\n")  # if it is signed out, it takes its first line for an authorization code
        await _call(child, 1, "initialize", {"protocolVersion": 1, "clientCapabilities": {}})
        place: Fields = {"cwd": str(run.work), "mcpServers": []}
        if run.conversation:
            await _call(child, 2, "session/load", {"sessionId": run.conversation, **place})
            return run.conversation
        if not (conversation := word(await _call(child, 2, "session/new", place), "sessionId")):
            raise Problem("gemini did not name its conversation")
        return conversation

    def message(self, conversation: str, text: str) -> Message:
        special = _SPECIAL.match(text)
        parts = [{"type": "text", "text": part} for part in ((_LEAD_IN, text) if special else (text,))]
        request = _request(PROMPT_ID, "session/prompt", {"sessionId": conversation, "prompt": parts})
        notes = ["put a line before the prompt, so that it is no command"] if special else []
        return Message(request, last=False, notes=notes)

    def reader(self, slug: str, conversation: str | None, *, first: bool) -> Reader:
        return AcpReader(slug)

    def ending(self, child: Child, run: Run) -> Ending:
        telemetry = tail(run.scratch / _TELEMETRY, limits.REPLY_BYTES)
        finishes = _FINISH.findall(telemetry)
        return Ending(finish=CUT if _NO_FINISH in telemetry else finishes[-1] if finishes else "")


async def _call(child: Child, id: int, method: str, params: Fields) -> Fields:
    child.write(_request(id, method, params))
    while (line := await child.line()) is not None:
        fields = parse(line)
        if fields is None and _ASKS_FOR_SIGN_IN in line:
            raise _signed_out()
        if fields and fields.get("id") == id and "method" not in fields:
            return _result(fields, method)
    raise _signed_out() if child.status == _NO_SIGN_IN_EXIT else quit_early("gemini", child)


def _result(response: Fields, method: str) -> Fields:
    if not (error := table(response, "error")):
        return table(response, "result")
    if error.get("code") == _NO_SIGN_IN:
        raise _signed_out(words_of(error))
    if method == "session/load" and _FORGOTTEN.search(words_of(error)):
        raise forgotten()
    raise Problem(f"gemini could not get ready: {words_of(error)}")


def _signed_out(words: str = "") -> Refusal:
    return Refusal("access_denied", f"{SIGNED_OUT} {words}".strip())


def _request(id: int, method: str, params: Fields) -> bytes:
    return jsonio.dumps({"jsonrpc": "2.0", "id": id, "method": method, "params": params}) + b"\n"
