"""JSON in and out.

msgspec does the work. It refuses a lone surrogate escape, which is legal JSON and turns up whenever a
JavaScript client clips a string inside an emoji, so those documents take the standard library's road.
"""

import gc
import json
import math
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")

_CONTAINERS = frozenset({dict, list})

_encoder = msgspec.json.Encoder()
_sorting_encoder = msgspec.json.Encoder(order="deterministic")
_decoder = msgspec.json.Decoder()


def dumps(value: object, *, sort: bool = False) -> bytes:
    """Compact JSON. With `sort`, equal values give equal bytes whatever the order of their keys."""
    try:
        return (_sorting_encoder if sort else _encoder).encode(value)
    except UnicodeEncodeError:
        plain = msgspec.to_builtins(value, builtin_types=(msgspec.Raw,))
        text = json.dumps(plain, ensure_ascii=False, separators=(",", ":"), sort_keys=sort, default=_from_raw)
        return text.encode(errors="backslashreplace")


def loads(data: bytes | str) -> Any:
    """Raises ValueError for anything but strict JSON."""
    try:
        try:
            return _decoder.decode(data)
        except (msgspec.DecodeError, UnicodeError):
            text = data if isinstance(data, str) else data.decode()
            return json.loads(text, parse_constant=_finite, parse_float=_finite)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def load(data: bytes | str, kind: type[T]) -> T:
    """Read back a typed value that `dumps` wrote."""
    return msgspec.convert(loads(data), kind)


def deeper_than(value: object, limit: int) -> bool:
    """Whether decoded JSON has more than `limit` levels of arrays and objects."""
    level: list[Any] = [value] if isinstance(value, dict | list) else []
    for _ in range(limit):
        if not level:
            return False
        level = [member for member in gc.get_referents(*level) if type(member) in _CONTAINERS]
    return bool(level)


def raw(text: str) -> msgspec.Raw:
    """JSON text that `dumps` sets in as it is, so that no number is rounded."""
    return msgspec.Raw(text.encode(errors="backslashreplace"))


def written(value: object) -> object:
    """For a value without dicts that `dumps` will be given again and again."""
    try:
        return msgspec.Raw(_encoder.encode(value))
    except UnicodeEncodeError:
        return value


def _from_raw(value: msgspec.Raw) -> Any:
    return loads(bytes(value))


def _finite(literal: str) -> float:
    number = float(literal)
    if not math.isfinite(number):
        raise ValueError("it holds a number that JSON cannot express")
    return number
