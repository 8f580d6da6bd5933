"""The loop itself."""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from onceway._core import limits, wording
from onceway._core.messages import Call
from onceway._loop import bridge, client
from onceway._loop.client import Answer, Bounds, Failure
from onceway._loop.results import Denied, LoopError, LoopResult
from onceway._loop.tools import BadArguments, Function, as_text, by_name
from onceway._loop.transcript import Transcript
from onceway._wire.chat.write_request import wire_tool

_OWN_FIELDS = frozenset({"model", "messages", "tools", "stream", "stream_options", "n"})


async def run_loop(
    prompt: str | Sequence[Mapping[str, Any]],
    tools: Iterable[Callable[..., object]],
    *,
    model: str,
    base_url: str | None = None,
    token: str | None = None,
    options: Mapping[str, Any] | None = None,
    until: Callable[[], object] | None = None,
    max_requests: int = 8,
    max_calls: int = 16,
    max_request_bytes: int = limits.MIB,
    max_reply_bytes: int = 256 * limits.KIB,
    silence: float = 300,
) -> LoopResult:
    """Let a model call `tools` until it gives its final answer. Raises LoopError at any other end.

    Args:
        prompt: The user's message, or a history in the form of Chat Completions.
        tools: Typed functions, sync or async. A docstring is the tool's description.
        model: An id that the bridge offers.
        base_url: The bridge's address, with /v1. By default, the one that runs on the user's home.
        token: The bridge's API token. It is needed with `base_url`.
        options: More fields for each request, such as `max_tokens`.
        until: Asked after each batch of calls. Once it is true, the loop ends without a final answer.
        max_requests: The most requests to make.
        max_calls: The most calls to answer, denied ones included.
        max_request_bytes: A larger request is not sent.
        max_reply_bytes: A larger reply is not read.
        silence: Seconds to wait for the next byte of a reply.
    """
    functions = by_name(tools)
    if min(max_requests, max_request_bytes, max_reply_bytes) < 1 or max_calls < 0 or not silence > 0:
        raise ValueError("each limit must be above 0; only `max_calls` may be 0")
    if taken := _OWN_FIELDS.intersection(options or ()):
        raise ValueError(f"`options` must leave {', '.join(sorted(taken))} to the loop")
    bounds = Bounds(request_bytes=max_request_bytes, reply_bytes=max_reply_bytes, silence=silence)
    transcript = Transcript([{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt)
    offered = {"tools": [wire_tool(function.tool) for function in functions.values()]} if functions else {}
    request = {"model": model, "messages": transcript.messages, **offered, **(options or {})}
    try:
        address = bridge.locate(base_url, token, os.environ)
        while True:
            answer = await transcript.record(client.complete(*address, request, bounds))
            _check_answer(answer)
            if not answer.calls:
                return transcript.result(answer.text)
            _check_batch(answer.calls, functions, transcript, max_requests, max_calls)
            for call in answer.calls:
                await _run(call, functions[call.name], transcript)
            if until and until():
                return transcript.result(answer.text)
    except Failure as failure:
        transcript.decline_the_rest()
        raise LoopError(failure.code, str(failure), transcript.result("")) from failure.__cause__


def _check_answer(answer: Answer) -> None:
    if answer.finish not in ("stop", "tool_calls"):
        why = "was cut by the output limit" if answer.finish == "length" else "did not end normally"
        raise Failure("incomplete_reply", f"The model's reply {why}. None of it was run.")
    if not answer.calls and not answer.text.strip():
        raise Failure("incomplete_reply", "The model's reply is blank.")


def _check_batch(
    calls: Sequence[Call],
    functions: Mapping[str, Function],
    transcript: Transcript,
    max_requests: int,
    max_calls: int,
) -> None:
    """A batch runs only if all of it may, and a request is left to carry its results."""
    none_ran = "No call of that reply was run."
    if not transcript.can_match():
        raise Failure("unmatched_results", f"The model's calls lack ids of their own. {none_ran}")
    for call in calls:
        if call.name not in functions:
            name = wording.printable(call.name[:64])
            raise Failure("unknown_tool", f"The model called `{name}`, which is not a tool. {none_ran}")
    if len(transcript.calls) + len(calls) > max_calls:
        raise Failure("call_limit", f"The model went past the limit of {max_calls} calls. {none_ran}")
    if transcript.requests >= max_requests:
        raise Failure("request_limit", f"The model was not done within {max_requests} requests. {none_ran}")


async def _run(call: Call, function: Function, transcript: Transcript) -> None:
    try:
        value = function.bind(call.arguments)()
        text = as_text(await value if inspect.isawaitable(value) else value)
    except BadArguments as error:
        transcript.answer("bad_arguments", f"Bad arguments, so nothing was run: {error}")
    except Denied as denial:
        transcript.answer("denied", f"Denied: {denial}")
    except Exception as error:  # a fault of the program: its text is not for the model
        transcript.answer("failed", "The tool failed. It may have had an effect.")
        raise Failure("tool_failed", f"Tool {call.name} failed with {type(error).__name__}.") from error
    else:
        transcript.answer("ok", text)
