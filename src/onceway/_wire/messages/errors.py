"""Errors in the form of Messages."""

from onceway._core import agents
from onceway._core.agents import Agent
from onceway._core.errors import Stop
from onceway._core.jsonio import dumps
from onceway._wire.fields import OVERFLOWS, Json
from onceway._wire.protocol import Headers

_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    503: "overloaded_error",
}


def error(stop: Stop, headers: Headers) -> bytes:
    return dumps({"type": "error", "error": details(stop, agents.caller(headers))})


def details(stop: Stop, agent: Agent) -> Json:
    """Trying again with fewer features can mend a malformed request, but any other stop must end there."""
    kind = _TYPES.get(stop.status, "invalid_request_error")
    mendable = stop.code == "invalid_request_error" or stop.code in OVERFLOWS
    if stop.status == 400 and not mendable:
        kind = agent.stop_type or kind
    given = {"type": kind, "message": agent.message(stop), "code": stop.code, "retryable": stop.retryable}
    return {**given, "param": stop.param} if stop.param else given
