"""Mends what clients commonly send and the validator refuses. What is really wrong stays wrong."""

from collections.abc import Iterator

from onceway._toolcalls import patterns, schemas
from onceway._toolcalls.patterns import Rationed
from onceway._toolcalls.schemas import Schema

_MAY_BE_NULL = ("const", "default")
_ANNOTATIONS = {
    **dict.fromkeys(("title", "description", "$comment", "format"), str),
    **dict.fromkeys(("contentEncoding", "contentMediaType"), str),
    **dict.fromkeys(("deprecated", "readOnly", "writeOnly"), bool),
    "examples": list,
}
_NULL = "ignored a null keyword"
_MALFORMED = "ignored a malformed `{}`"
_TRANSLATED = "read a pattern as JavaScript does"
_LEFT = "left a pattern to the client"
_RATIONED = "left a pattern that backtracks to the client for long values"


def relax(root: Schema) -> list[str]:
    """Changes the schema in place, and says how."""
    changes: set[str] = set()
    for schema in schemas.every(root):
        changes.update(_annotations(schema), _pattern(schema), _name_patterns(schema))
    return sorted(changes)


def _annotations(schema: Schema) -> Iterator[str]:
    for word, value in list(schema.items()):
        if value is None and word not in _MAY_BE_NULL:
            del schema[word]
            yield _NULL
        elif not isinstance(value, _ANNOTATIONS.get(word, object)) or (
            word == "required" and isinstance(value, bool)
        ):
            del schema[word]
            yield _MALFORMED.format(word)


def _pattern(schema: Schema) -> Iterator[str]:
    given = schema.get("pattern")
    if not isinstance(given, str) or patterns.matcher(given, linear=True):
        return
    meant = patterns.translated(given)
    if patterns.matcher(meant, linear=True):
        schema["pattern"] = meant
        yield _TRANSLATED
    elif (runs := patterns.matcher(meant, linear=False)) or patterns.is_well_formed(given):
        del schema["pattern"]
        schema[Rationed.KEYWORD] = meant
        yield _RATIONED if runs else _LEFT


def _name_patterns(schema: Schema) -> Iterator[str]:
    by_pattern = schemas.named(schema, "patternProperties")
    for given in [given for given in by_pattern if not patterns.matcher(given, linear=True)]:
        meant = patterns.translated(given)
        if meant not in by_pattern and patterns.matcher(meant, linear=True):
            by_pattern[meant] = by_pattern.pop(given)
            yield _TRANSLATED
        elif patterns.is_well_formed(given):
            del by_pattern[given]
            # Nothing tells any more which members are the others.
            schema.pop("unevaluatedProperties", None)
            schema.update({"additionalProperties": True, Rationed.KEYWORD: True})
            yield _LEFT
