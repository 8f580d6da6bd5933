"""Strict JSON: no duplicate key, no NaN, bounded nesting, and every digit of an integer."""

import json
import math
from decimal import Decimal
from typing import Any, NoReturn

from onceway._core import jsonio, limits
from onceway._toolcalls.fault import TOO_DEEP, TWICE, Fault

BLANKS = " \t\r\n"
_INVALID = "a call holds invalid JSON"
_MOST_DIGITS = 20_000  # the validator's arithmetic is quadratic in the length of a number


def read(text: str, at: int, *, last_key_wins: bool = False) -> tuple[Any, int]:
    """The value that starts at `at`, and where it ends."""
    try:
        try:
            value, end = (_LAX_DECODER if last_key_wins else _DECODER).raw_decode(text, at)
        except json.JSONDecodeError:
            raise
        except ValueError:  # more digits than int() takes
            value, end = _LONG_DECODER.raw_decode(text, at)
    except json.JSONDecodeError as error:
        raise Fault(_INVALID, error.pos, error.msg.removesuffix(" at").removesuffix(" starting")) from None
    except RecursionError:
        raise Fault(TOO_DEEP, at) from None
    except Fault as fault:
        fault.offset = at
        raise
    if end - at > 2 * limits.NESTING and jsonio.deeper_than(value, limits.NESTING):
        raise Fault(TOO_DEEP, at)
    return value, end


def parse(text: str, offset: int | None, *, last_key_wins: bool = False) -> Any:
    """The value that is the whole of `text`, which lies at `offset` in the reply, if anywhere."""
    try:
        value, end = read(text, len(text) - len(text.lstrip(BLANKS)), last_key_wins=last_key_wins)
        if end < len(text) and text[end:].strip(BLANKS):
            raise Fault(_INVALID, end, "More follows the value")
    except Fault as fault:
        fault.offset = None if offset is None else offset + (fault.offset or 0)
        raise
    return value


def quote(text: str) -> str:
    return jsonio.dumps(text).decode()


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value = dict(pairs)
    if len(value) < len(pairs):
        repeated = next(key for (key, _), kept in zip(pairs, [*value, None], strict=False) if key != kept)
        raise Fault(TWICE, None, repeated)
    return value


def _constant(literal: str) -> NoReturn:
    raise Fault(_INVALID, None, f"{literal} is not JSON")


def _float(literal: str) -> float:
    number = float(literal)
    if math.isinf(number):
        raise Fault("a call holds a number that is out of range", None, literal)
    return number


def _long(literal: str) -> Decimal:
    if len(literal) > _MOST_DIGITS:
        raise Fault("a call holds a number that is out of range", None, literal)
    return Decimal(literal)


_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_constant=_constant, parse_float=_float)
_LAX_DECODER = json.JSONDecoder(parse_constant=_constant, parse_float=_float)
_LONG_DECODER = json.JSONDecoder(
    object_pairs_hook=_object, parse_constant=_constant, parse_float=_float, parse_int=_long
)
