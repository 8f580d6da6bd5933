"""Read a request's JSON, naming the field whenever something is wrong with it."""

from collections.abc import Mapping, Sequence
from typing import Any

from onceway._core import jsonio, keys, limits
from onceway._core.errors import Stop
from onceway._core.wording import figure, neutral, printable

Json = dict[str, Any]
Place = tuple[str | int, ...]  # a path into the request, spelt out only if there is something to say

# The stops that a client should answer by compacting its history.
OVERFLOWS = frozenset({"context_length_exceeded", "local_prompt_too_large"})

_NAME_LENGTH = 200
_SHORT = 80
_SUBAGENT_HEADERS = ("x-claude-code-agent-id", "thread-id")
_SESSION_HEADERS = (
    "x-session-id",
    "x-opencode-session-id",
    "x-session-affinity",
    "session-id",
    "x-claude-code-session-id",
)


def invalid(place: Place, complaint: str) -> Stop:
    field = _spelt(place)
    subject = f"`{field}`" if field else "The request"
    return Stop(
        "invalid_request_error",
        f"{subject} {complaint}. Nothing was sent.",
        "Correct the request.",
        param=field or None,
    )


def relocated(stop: Stop, schemas: Sequence[Place]) -> Stop:
    """The engine names a bad schema as Chat Completions does. This names it as the client wrote it."""
    for index, place in enumerate(schemas):
        if stop.param == _spelt(("tools", index, "function", "parameters")):
            message = str(stop).replace(stop.param, _spelt(place), 1)
            return Stop(stop.code, message, param=_spelt(place))
    return stop


def _spelt(place: Place) -> str:
    return "".join(f"[{figure(step)}]" if isinstance(step, int) else f".{step}" for step in place)[1:]


def document(body: bytes) -> Json:
    try:
        value = jsonio.loads(body.removeprefix(b"\xef\xbb\xbf"))
    except ValueError as error:
        cause = "it is not UTF-8" if isinstance(error, UnicodeError) else neutral(str(error))
        raise invalid((), f"is not valid JSON{f' ({cause})' if cause else ''}") from None
    if not isinstance(value, dict):
        raise invalid((), "must be a JSON object")
    if jsonio.deeper_than(value, limits.NESTING):
        raise invalid((), f"is nested more than {limits.NESTING} levels deep")
    return value


def an_object(value: object, place: Place) -> Json:
    if not isinstance(value, dict):
        raise invalid(place, "must be an object")
    return value


def a_list(value: object, place: Place, at_most: int | None = None) -> list[Any]:
    """A list that is null or missing is empty."""
    if value is None:
        return []
    if not isinstance(value, list):
        raise invalid(place, "must be a list")
    if at_most is not None and len(value) > at_most:
        raise invalid(place, f"has more items than the bridge takes, which is {figure(at_most)}")
    return value


def a_name(value: object, place: Place) -> str:
    if not isinstance(value, str) or not value:
        raise invalid(place, "must be a string that is not empty")
    return value


def a_text(value: object, place: Place) -> str:
    if not isinstance(value, str):
        raise invalid(place, "must be a string")
    return value


def maybe_text(value: object, place: Place) -> str | None:
    if value is None or isinstance(value, str):
        return value
    raise invalid(place, "must be a string")


def maybe_flag(value: object, place: Place) -> bool | None:
    if value is None or isinstance(value, bool):
        return value
    raise invalid(place, "must be true or false")


def maybe_count(value: object, place: Place) -> int | None:
    if value is None or (type(value) is int and 1 <= value < 2**53):
        return value
    raise invalid(place, "must be a whole number of at least 1")


def one_reply(request: Json) -> None:
    if maybe_count(request.get("n"), ("n",)) not in (None, 1):
        raise invalid(("n",), "must be 1, since a step has one reply")


def session(cache_key: str | None, headers: Mapping[str, str]) -> str | None:
    """The client's own chat. A header comes first, since chats may share a cache. A subagent's is its own."""
    name = next(filter(None, map(headers.get, _SESSION_HEADERS)), cache_key)
    agent = next(filter(None, map(headers.get, _SUBAGENT_HEADERS)), None)
    if agent and agent != name:
        name = f"{name}/{agent}" if name else agent
    return label(name) if name else None


def shared_session(headers: Mapping[str, str]) -> str | None:
    """The chat that the headers name, which a subagent may share with its parent."""
    name = next(filter(None, map(headers.get, _SESSION_HEADERS)), None)
    return label(name) if name else None


def passed_on(headers: Mapping[str, str], *names: str) -> dict[str, str]:
    """Those of the client's headers that go to a provider of its wire. One may come more than once."""
    found = {name: [value for key, value in headers.items() if key.lower() == name] for name in names}
    return {
        name: text
        for name, values in found.items()
        if (text := ",".join(values)) and text.isascii() and text.isprintable()
    }


def label(name: str) -> str:
    """A client's name for something, fit to store and show. Different names stay different."""
    shown = printable(name[:_NAME_LENGTH])
    return name if shown == name else f"{shown}…{keys.digest_of(name)[-12:]}"


def outline(request: Json, plain: frozenset[str]) -> Json:
    """Each field that a request has. Only short values of `plain` fields are kept, so no prompt is."""
    return {
        name[:_SHORT]: value if _shown(value, name in plain) else f"<{type(value).__name__} of {len(value)}>"
        for name, value in request.items()
    }


def _shown(value: object, plain: bool) -> bool:
    return not isinstance(value, str | list | dict) or (plain and len(jsonio.dumps(value)) <= _SHORT)
