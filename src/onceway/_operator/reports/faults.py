"""Where in its native calls a rejected reply is at fault. The journal has the place only in a text."""

import json
import re
from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from onceway._core.messages import Call
from onceway._core.replies import RawReply
from onceway._engine import receipts, toolsets
from onceway._engine.verdicts import StoredReply, verdict
from onceway._store import bodies
from onceway._store.attempts import Attempt
from onceway._store.database import Tx
from onceway._toolcalls import strict
from onceway._toolcalls.fault import BREAKS_SCHEMA, TWICE, Fault
from onceway._toolcalls.judge import Rejected

_BETWEEN = re.compile(r"[\s:,]*")
_ANY_JSON = json.JSONDecoder(parse_int=str, parse_float=str)
_UNWANTED = re.compile(r"\('(.+?)'(?:, '.*')? (?:was|were) unexpected\)$")  # in the validator's words


class Spot(NamedTuple):
    call: int  # counting from one
    offset: int | None  # in its arguments. None: the call as such, as for a tool that was not offered


class _Member(NamedTuple):
    key: str
    start: int
    value: int


def in_calls(tx: Tx, attempt: Attempt, raw: RawReply) -> Spot | None:
    if attempt.code != "invalid_tool_response" or attempt.fault_at is not None or not (calls := raw.calls):
        return None
    if raw.finish == "length":
        return Spot(len(calls), len(calls[-1].arguments))
    try:
        sent = receipts.of(attempt)
        catalogue = toolsets.stored(bodies.catalogue(tx, sent.catalogue) or b"")
    except ValueError:
        return None

    def fails_alike(last: int) -> bool:
        some = StoredReply(RawReply.of(finish="tool_calls", calls=calls[: last + 1]))
        found = verdict(some, sent.contract, catalogue, attempt.id)
        return isinstance(found, Rejected) and found.reason == attempt.reason

    place = bisect_left(range(len(calls)), True, key=fails_alike)
    return Spot(place + 1, _offset(calls[place], attempt)) if place < len(calls) else None


def _offset(call: Call, attempt: Attempt) -> int | None:
    text = call.arguments
    start = len(text) - len(text.lstrip())
    if attempt.reason == BREAKS_SCHEMA:
        return _named(text, start, (attempt.detail or "").removeprefix(call.name))
    try:
        return None if isinstance(strict.parse(text.rstrip() or "{}", 0), dict) else start
    except Fault as fault:
        if fault.reason == TWICE:
            return _repeated(text, start) or start
        # A constant or a number that JSON lacks is named, and not placed.
        literal = fault.detail.removesuffix(" is not JSON")
        found = fault.offset == start and re.search(rf"[:,\[]\s*({re.escape(literal)})", text)
        return found.start(1) if found else fault.offset


def _named(text: str, at: int, path: str) -> int:
    """`path` is what the validator says: `.key.0.key: words`."""
    start = at
    while True:
        unwanted = _UNWANTED.search(path) if path.startswith(":") else None
        for key, member, value in _members(text, at):
            if unwanted and key == unwanted[1]:
                return member
            if path.startswith((f".{key}.", f".{key}:")):
                start, at, path = member, value, path[len(key) + 1 :]
                break
        else:
            return start


def _repeated(text: str, at: int) -> int | None:
    seen = set()
    for key, member, value in _members(text, at):
        if key in seen:
            return member
        if inner := _repeated(text, value):
            return inner
        seen.add(key)
    return None


def _members(text: str, at: int) -> Iterator[_Member]:
    """Of the object or array that starts there, as far as it can be read."""
    if (opening := text[at : at + 1]) not in ("{", "["):
        return
    end, index = at + 1, 0
    try:
        while True:
            key, start = str(index), _after_blanks(text, end)
            value = start
            if opening == "{":
                key, end = _ANY_JSON.raw_decode(text, start)
                value = _after_blanks(text, end)
            _, end = _ANY_JSON.raw_decode(text, value)
            yield _Member(str(key), start, value)
            index += 1
    except (ValueError, RecursionError):
        return


def _after_blanks(text: str, at: int) -> int:
    return found.end() if (found := _BETWEEN.match(text, at)) else at
