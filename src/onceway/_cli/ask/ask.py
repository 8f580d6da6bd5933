"""`onceway ask`: one text request."""

import json as stdlib_json
from collections.abc import Coroutine
from typing import Any

import msgspec
from msgspec import Struct

from onceway._app import on_demand
from onceway._app.context import Context
from onceway._cli.ask import shared
from onceway._cli.ask.shared import Count, Key, Seconds, Thinking
from onceway._cli.output import emit, say, warn
from onceway._cli.parameters import Given, Json
from onceway._core.errors import Problem, Stop
from onceway._core.limits import KIB
from onceway._core.replies import Usage
from onceway._ledger.bookings import bookings
from onceway._loop import client
from onceway._loop.client import Answer, Bounds, Failure
from onceway._pricing.billing import Tokens
from onceway._store import attempts
from onceway._wire import errors

_NO_THINKING_FIELD = "If the server does not take the field `thinking`, add --thinking unset."


class Error(Struct, frozen=True):
    code: str
    message: str
    detail: str | None = None  # the provider's own words


class Report(Struct, frozen=True, kw_only=True):
    text: str | None = None
    usage: Tokens | None = None
    attempt: str | None = None
    error: Error | None = None


def ask(
    question: str,
    /,
    *,
    model: str | None = None,
    thinking: Thinking = "off",
    max_tokens: Count = 128,
    max_request_bytes: Count = 32 * KIB,
    max_reply_bytes: Count = 256 * KIB,
    silence: Seconds = 30,
    json: Json = False,
    context: Given,
) -> Coroutine[Any, Any, int] | int:
    """Make exactly one text request. The answer goes to stdout, and its usage to stderr.

    Example: `onceway ask "Say hello in French."`

    Args:
        question: What to ask.
        model: The model to ask, if not the default one.
        thinking: Whether the model reasons first. With unset, the request does not say.
        max_tokens: The most tokens in the answer.
        max_request_bytes: A larger request is not sent.
        max_reply_bytes: A larger reply is not read.
        silence: Seconds to wait for the next byte.
    """
    bounds = Bounds(request_bytes=max_request_bytes, reply_bytes=max_reply_bytes, silence=silence)
    request = {"messages": [{"role": "user", "content": question}], **shared.options(max_tokens, thinking)}
    try:
        if not question.strip():
            raise Problem("The question is blank, so nothing was sent.")
        client.encode(request, max_request_bytes)  # before a key is typed or a model is downloaded
        key = shared.typed_key(context, model)
    except (Failure, Problem) as failure:
        return _show(Report(error=_error(failure)), json)
    return _ask(context, model, key, request, bounds, json)


async def _ask(
    context: Context, model: str | None, key: Key | None, request: dict[str, Any], bounds: Bounds, json: bool
) -> int:
    try:
        async with on_demand.reach(context, model, key) as bridge:
            named = {"model": bridge.model, **request}
            answer = await client.complete(bridge.base_url, bridge.token, named, bounds)
    except Failure as failure:
        return _show(_failed(context, failure), json)
    except (Problem, Stop) as problem:
        return _show(Report(error=_error(problem)), json)
    usage = _tokens(answer.usage)
    return _show(Report(text=answer.text, usage=usage, attempt=answer.attempt, error=_fault(answer)), json)


def _fault(answer: Answer) -> Error | None:
    if answer.calls:
        return Error("tool_call", "The model called a tool, though none was offered. Nothing was run.")
    if answer.finish == "length":
        return Error("length", shared.with_remedy("length", "The answer was cut by the output limit."))
    if answer.finish != "stop" or not answer.text.strip():
        return Error("incomplete_reply", "The answer is blank, or did not end normally.")
    return None


def _failed(context: Context, failure: Failure) -> Report:
    """A stop carries neither usage nor all of the provider's words, but the journal has both."""
    if failure.attempt is None:
        return Report(error=_error(failure))
    try:
        with context.database() as database, database.transaction(write=False) as tx:
            attempt = attempts.find(tx, failure.attempt)
            booking = bookings(tx, [failure.attempt]).get(failure.attempt)
    except Problem:
        attempt = booking = None
    detail = errors.safe(attempt.detail, ()) if attempt and attempt.detail else None
    return Report(
        usage=booking.usage if booking else None, attempt=failure.attempt, error=_error(failure, detail)
    )


def _error(failure: Failure | Problem | Stop, detail: str | None = None) -> Error:
    code = "not_sent" if isinstance(failure, Problem) else failure.code
    message = shared.with_remedy(code, str(failure))
    if code in ("upstream_failure", "invalid_tool_response") and "thinking" in f"{message} {detail}":
        message = f"{message} {_NO_THINKING_FIELD}"
    return Error(code, message, detail)


def _tokens(usage: Usage | None) -> Tokens | None:
    return msgspec.convert(usage, Tokens, from_attributes=True) if usage else None


def _show(report: Report, json: bool) -> int:
    if json:
        emit(report)
    elif report.text and report.text.strip():
        say(report.text.replace("\r\n", "\n"))
    if error := report.error:
        warn(f"onceway: {error.message}")
        if error.detail and error.detail not in error.message:
            warn(f"The provider said: {error.detail}")
    if not json:
        warn(f"usage: {stdlib_json.dumps(msgspec.to_builtins(report.usage))}")
    return 1 if report.error else 0
