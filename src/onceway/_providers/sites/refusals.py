"""How a site says no, as far as that is the same on all of them."""

from collections.abc import Callable, Mapping

from msgspec.structs import replace

from onceway._core.events import Cause, Lost, Refused

_BY_STATUS = {
    401: "session_expired",
    403: "access_denied",
    429: "quota_exceeded",
    503: "capacity_unavailable",
    529: "capacity_unavailable",
}


class Refusal(Exception):
    """Ends a generation as Refused. `detail` is the site's own words, not yet scrubbed."""

    def __init__(
        self, code: str, detail: str = "", status: int | None = None, cause: Cause | None = None
    ) -> None:
        super().__init__(code)
        self.event = Refused(code, detail, status, cause=cause)

    @classmethod
    def of(cls, event: Refused) -> "Refusal":
        refusal = cls(event.code)
        refusal.event = event
        return refusal


# The refusal that a body with this status holds, if it holds one.
Recognise = Callable[[bytes, int], Refused | None]


def of_response(status: int, headers: Mapping[str, str], body: bytes, recognise: Recognise) -> Refusal | None:
    """None if the site said yes. Raises Lost if it failed in a way that proves nothing."""
    if is_challenge(headers):
        return Refusal("gateway_challenge", status=status)
    if status == 408 or (status >= 500 and status not in _BY_STATUS):
        raise Lost("the site failed without saying what it had done", status=status)
    found = recognise(body, status)
    if found is None and status == 200:
        return None
    if found is None or found.code == "upstream_failure":
        return Refusal(_BY_STATUS.get(status, "upstream_failure"), found.detail if found else "", status)
    return Refusal.of(replace(found, status=status))


def is_challenge(headers: Mapping[str, str]) -> bool:
    return "x-amzn-waf-action" in headers or headers.get("cf-mitigated", "").lower() == "challenge"


def unknown_shape(what: str) -> Lost:
    """`what` is ours, never the site's: it may go into a log."""
    return Lost("the site answered in a form that the bridge does not know", detail=what)
