"""Whether a frame of a type that the bridge does not know can be skipped without losing anything."""

import re
from typing import Any

# A field whose one-word value says which thing or state is meant. Any other string may be the model's text.
_LABEL = re.compile(
    r"(?:.*[_./])?(?:ids?|type|kind|event|op|mask|action|role|status|state|stage|phase|mode|model|version"
    r"|index|offset|at|time|timestamp)"
)
_ONE_WORD = re.compile(r"[\w.:+/=-]{1,128}", re.ASCII)
_TROUBLE = re.compile(r"error|fail|exception|abort|cancel|filter|refus|denied|reject|retract|revok|blocked")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_NAME = re.compile(r"[A-Za-z_.:/-]{1,48}")
_NOTHING: tuple[object, ...] = (None, False, "", [])
_SUCCESS = (0, 200, "0")


def says_nothing(name: str, frame: Any, known_text: str = "") -> bool:
    """True if it holds no sign of an error, and no text but `known_text`."""
    if _TROUBLE.search(name.lower()):
        return False
    fields = [(_snake(name), frame)]
    while fields:
        key, value = fields.pop()
        if _is_trouble(key, value):
            return False
        if isinstance(value, dict):
            fields += [(_snake(inner), each) for inner, each in value.items()]
        elif isinstance(value, list):
            fields += [(key, each) for each in value]
        elif isinstance(value, str) and value not in ("", known_text) and not _is_label(key, value):
            return False
    return True


def shown(name: str) -> str:
    """The site chose the name, and it goes into the journal."""
    return name if _NAME.fullmatch(name) else "unnamed"


def _snake(key: str) -> str:
    return _HUMP.sub("_", key[-64:]).lower()


def _is_label(key: str, value: str) -> bool:
    return bool(_LABEL.fullmatch(key) and _ONE_WORD.fullmatch(value)) and not _TROUBLE.search(value.lower())


def _is_trouble(key: str, value: object) -> bool:
    if key in ("success", "ok"):
        return value is False
    if key in ("code", "biz_code"):
        return value not in (*_NOTHING, *_SUCCESS)
    return value not in _NOTHING and bool(_TROUBLE.search(key) or key == "clear_response")
