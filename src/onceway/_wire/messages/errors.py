"""Errors in the form of Messages."""

from onceway._core import agents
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
    """Trying again with fewer features can mend a malformed request, but any other stop must end there."""
    given = details(stop)
    mendable = stop.code == "invalid_request_error" or stop.code in OVERFLOWS
    if stop.status == 400 and not mendable and (stop_type := agents.caller(headers).stop_type):
        given["type"] = stop_type
    return dumps({"type": "error", "error": given})


def details(stop: Stop) -> Json:
    kind = _TYPES.get(stop.status, "invalid_request_error")
    given = {"type": kind, "message": str(stop), "code": stop.code, "retryable": stop.retryable}
    return {**given, "param": stop.param} if stop.param else given
