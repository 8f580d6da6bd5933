"""`onceway decode`."""

import sys
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter
from msgspec import structs
from rich.cells import cell_len

from onceway._cli.output import emit, masked, say
from onceway._cli.parameters import Given, Json
from onceway._core import jsonio, limits
from onceway._core.errors import Problem, Stop
from onceway._core.messages import Tool, ToolChoice
from onceway._core.replies import RawReply
from onceway._core.wording import printable
from onceway._engine.toolsets import Toolsets
from onceway._system.files import read_text
from onceway._toolcalls.fault import NOT_OFFERED, line_and_column
from onceway._toolcalls.judge import Accepted, Contract, Rejected, judge
from onceway._wire import chat

_AROUND = 60  # characters shown on each side of a fault
_ANY_REPLY = Contract(decode_text=True, split_reasoning=True)
_TERMS = ("tools", "tool_choice", "parallel_tool_calls", "response_format")


def decode(
    file: Annotated[Path | None, Parameter(allow_leading_hyphen=True)] = None,
    /,
    *,
    tools: Path | None = None,
    finish: str = "stop",
    json: Json = False,
    context: Given,
) -> int:
    """Judge a model's reply as the bridge would, and show its calls, or where and why it fails.

    Example: `onceway decode reply.txt --tools tools.json`

    Parameters
    ----------
    file
        The reply's text. By default, or with "-", standard input.
    tools
        A JSON file with the tools on offer: a list of them, or a whole request, whose `tool_choice` then
        counts too. Without it, only the markup is judged, and a call that has no marker is text.
    finish
        How the reply ended, such as "length".
    """
    context.learn_credentials()
    raw = RawReply.of(finish=finish, text=_reply(file))
    found = _judged(raw, *_terms(tools)) if tools else _judged_with_any_tool(raw)
    if json:
        emit(_report(found, raw.text))
    elif isinstance(found, Accepted):
        _show_accepted(found)
    else:
        _show_rejected(found, raw.text)
    return int(isinstance(found, Rejected))


def _judged(raw: RawReply, tools: Sequence[Tool], contract: Contract = _ANY_REPLY) -> Accepted | Rejected:
    toolset = Toolsets().compile(tools)
    if stop := toolset.objection():
        raise stop
    return judge(raw, contract, toolset.catalogue, seed="decode")


def _judged_with_any_tool(raw: RawReply) -> Accepted | Rejected:
    """Offers, without a schema, each tool that the reply turns out to call."""
    tools: list[Tool] = []
    while isinstance(found := _judged(raw, tools), Rejected) and found.reason == NOT_OFFERED:
        if len(tools) == limits.TOOLS or Tool(found.detail) in tools:
            break
        tools.append(Tool(found.detail))
    return found


def _reply(file: Path | None) -> str:
    """Line ends stay as they are, since they may be part of a value."""
    with file.open("rb") if file and file != Path("-") else nullcontext(sys.stdin.buffer) as source:
        data = source.read(limits.REPLY_BYTES + 1)
    if len(data) > limits.REPLY_BYTES:
        raise Problem(f"The reply is over the limit of {limits.REPLY_BYTES // limits.MIB} MiB.")
    try:
        return data.decode("utf-8-sig")
    except UnicodeError:
        raise Problem("The reply is not UTF-8 text. Save it again with the encoding UTF-8.") from None


def _terms(path: Path) -> tuple[Sequence[Tool], Contract]:
    try:
        found = jsonio.loads(read_text(path))
        given = found if isinstance(found, dict) and "tools" in found else {"tools": found}
        terms = {name: given[name] for name in _TERMS if name in given}
        document = {"model": "any", "messages": [{"role": "user", "content": "."}], **terms}
        request = chat.WIRE.read(jsonio.dumps(document), {}).request
    except (ValueError, Stop) as error:
        raise Problem(
            f"{path} does not hold a list of tools in the form of Chat Completions: {error}"
        ) from None
    return request.tools, structs.replace(
        _ANY_REPLY,
        choice=request.tool_choice or ToolChoice(),
        parallel=request.parallel_calls is not False,
        wants_json=request.options.format is not None,
    )


def _report(found: Accepted | Rejected, text: str) -> dict[str, Any]:
    if isinstance(found, Accepted):
        reply = found.reply
        return {
            "accepted": True,
            "text": reply.text,
            "reasoning": reply.reasoning,
            "calls": [call.plain for call in reply.calls],
            "finish": reply.finish,
            "rules": found.rules,
        }
    line, column = line_and_column(text, found.offset)
    told = {
        name: value
        for name, value in structs.asdict(found).items()
        if name in ("code", "reason", "detail", "offset")
    }
    return {"accepted": False, **told, "line": line, "column": column}


def _show_accepted(found: Accepted) -> None:
    calls = found.reply.calls
    say(f"Accepted, with {len(calls)} call{'' if len(calls) == 1 else 's'}.")
    for call in calls:
        say(f"  {printable(call.name)} {printable(call.arguments)}")
    if found.rules:
        say(f"Rules used: {', '.join(found.rules)}")
    if found.reply.reasoning:
        say(f"Reasoning:\n{found.reply.reasoning}")
    if found.reply.text:
        say(f"Text:\n{found.reply.text}")


def _show_rejected(found: Rejected, text: str) -> None:
    say(f"Rejected ({found.code}): {found.reason}." + (f"\n{found.detail}" if found.detail else ""))
    if (at := found.offset) is not None:
        before = printable(masked(text[:at])[-_AROUND:].rpartition("\n")[2])
        after = printable(masked(text[at:])[:_AROUND].partition("\n")[0])
        say("At line {}, column {}:".format(*line_and_column(text, at)))
        say(f"  {before}{after}\n  {' ' * cell_len(before)}^")
