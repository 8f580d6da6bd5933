"""What both sides of Gemini's wire go by. A client may spell a field in camelCase or in snake_case."""

import re
from functools import lru_cache
from typing import Any

from onceway._core import jsonio
from onceway._wire import fields, signatures
from onceway._wire.fields import Json, Place

WIRE = "gemini"
HISTORY = "contents"
SIGNATURE_KEYS = frozenset({"thoughtSignature", "thought_signature"})
UNSIGNED = "skip_thought_signature_validator"  # Google's stand-in, for a call that no Gemini model made

_STAND_INS = frozenset(
    spelling.rstrip("=")
    for word in (UNSIGNED, "context_engineering_is_the_way_to_go")
    for spelling in (word.replace("_", "/"), jsonio.dumps(word.encode()).decode().strip('"'))
)
_SNAKE = re.compile(r"(?<=[a-z])_([a-z])")
_LONGEST_KEY = 64


def camel(given: Json) -> Json:
    """The fields that are set, under their camelCase names."""
    return {
        _camel(key) if "_" in key and len(key) < _LONGEST_KEY else key: value
        for key, value in given.items()
        if value is not None
    }


def section(value: object, place: Place) -> Json:
    """An object's fields. One that is missing has none."""
    return {} if value is None else camel(fields.an_object(value, place))


def repeated(value: object, place: Place, at_most: int | None = None) -> list[Any]:
    """One item may stand for a list of one."""
    return [value] if isinstance(value, dict | str) else fields.a_list(value, place, at_most)


def member(value: object, *names: str) -> str:
    """Of an enumeration with these names from 1 on, in capitals. Google's older SDKs send its number."""
    if type(value) is int and 0 <= value <= len(names):
        return names[value - 1] if value else ""
    return "" if value is None or str(value).upper().endswith("UNSPECIFIED") else str(value).upper()


def standard_base64(text: str) -> str:
    """Google takes either alphabet, padded or not, and its Python SDK writes the one for addresses."""
    return text.replace("-", "+").replace("_", "/") + "=" * (-len(text) % 4)


def signature_ends(part: Json) -> tuple[str, ...]:
    given = part.get("thoughtSignature") or part.get("thought_signature")
    signature = standard_base64(given).rstrip("=") if isinstance(given, str) else ""
    return () if signature in _STAND_INS else signatures.ends(signature)


@lru_cache(maxsize=256)
def _camel(key: str) -> str:
    return _SNAKE.sub(lambda found: found[1].upper(), key)
