"""What `ask` and `excerpt` share: their flags, and a key that is typed for one call."""

import sys
from typing import Annotated, Any, Literal

from cyclopts import Parameter, validators

from onceway._app import on_demand
from onceway._app.context import Context
from onceway._cli.output import ask_secret
from onceway._core.errors import Problem
from onceway._core.scrub import is_credential
from onceway._providers.api.settings import shown_key_env
from onceway._toolcalls.judge import NO_ANSWER

Count = Annotated[int, Parameter(validator=validators.Number(gte=1))]
Seconds = Annotated[float, Parameter(validator=validators.Number(gt=0, lte=86_400))]
Thinking = Literal["off", "on", "unset"]
Key = tuple[str, str]

_THINKING = {"off": {"thinking": {"type": "disabled"}}, "on": {"thinking": {"type": "enabled"}}, "unset": {}}
_FLAGS = {
    "request_too_large": "--max-request-bytes",
    "reply_too_large": "--max-reply-bytes",
    "silence": "--silence",
    "length": "--max-tokens",
    "request_limit": "--max-requests",
    "call_limit": "--max-calls",
}


def options(max_tokens: int, thinking: Thinking) -> dict[str, Any]:
    return {"max_tokens": max_tokens, **_THINKING[thinking]}


def with_remedy(code: str, message: str) -> str:
    if code == "invalid_tool_response" and NO_ANSWER in message:
        code = "length"
    return f"{message} {_FLAGS[code]} raises that limit." if code in _FLAGS else message


def typed_key(context: Context, model: str | None) -> Key | None:
    """Call this before the event loop starts, which would hold back Ctrl-C at the prompt."""
    if not (sys.stdin and sys.stdin.isatty()) or (variable := on_demand.missing_key(context, model)) is None:
        return None
    key = ask_secret(
        f"No key is in {shown_key_env(variable)}. Key for this call only (not shown, not saved): "
    )
    if not key:
        raise Problem(f"No key was given, so nothing was sent. Type one, or set {variable}.")
    if not is_credential(key):
        raise Problem("A key is printable ASCII without spaces, and that is not. Nothing was sent.")
    return variable, key
