"""Errors in Google's form, where `code` is the HTTP status. A stop's own code is the `reason`."""

from onceway._core import agents
from onceway._core.errors import Stop
from onceway._core.jsonio import dumps
from onceway._wire.fields import Json
from onceway._wire.protocol import Headers

_TYPES = "type.googleapis.com/google.rpc."
_STATUSES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
}


def error(stop: Stop, headers: Headers) -> bytes:
    details: list[Json] = [{"@type": f"{_TYPES}ErrorInfo", "reason": stop.code, "domain": "onceway"}]
    if stop.param:
        details.append({"@type": f"{_TYPES}BadRequest", "fieldViolations": [{"field": stop.param}]})
    if stop.retry_after and stop.retry_after[0].isdigit():  # or else it is a date
        details.append({"@type": f"{_TYPES}RetryInfo", "retryDelay": f"{stop.retry_after}s"})
    given = {
        "code": stop.status,
        "message": agents.caller(headers).message(stop),
        "status": _STATUSES.get(stop.status, "INVALID_ARGUMENT"),
    }
    return dumps({"error": {**given, "details": details, "retryable": stop.retryable}})
