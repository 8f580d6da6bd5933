"""A schema's regular expressions, which clients write for JavaScript, checked in linear time.

One with lookaround or a back-reference is run on a bounded number of short strings, and the rest is left to
the client, as is one that cannot be translated. Under `not`, `oneOf`, `if` or `maxContains` a skipped check
could reject a good call, so there the whole call is left to the client.
"""

import re

import jsonschema_rs

LINEAR = jsonschema_rs.RegexOptions()

# Lookaround and back-references need an engine that backtracks, which gets only so much work.
_BACKTRACKING = jsonschema_rs.FancyRegexOptions(backtrack_limit=10_000)
_LONGEST_TEXT = 1024
_MOST_TEXTS = 256

_TOKEN = re.compile(
    r"(?P<set>\[(?:[^\]\\]|\\.)*+\])|(?P<group>\((?:\?(?:<?[=!]|P?<\w+>|[a-z-]*:))?)"
    r"|(?P<syntax>\{\d+(?:,\d*)?\}|[)|*+?^$])"
    r"|(?P<atom>\\[pPu]\{[^{}]*+\}|\\.|\{,\d+\}|[^\[\\])|(?P<broken>.)",
    re.DOTALL,
)
_FLAGS = re.compile(r"\(\?(?:[a-z]+|P=\w+)\)")
_CHARACTER = r"\\[pPu]\{[^{}]*+\}|\\u[0-9a-fA-F]{4}|\\x[0-9a-fA-F]{2}|\\.|."
_MEMBER = re.compile(rf"({_CHARACTER})(?:-({_CHARACTER}))?", re.DOTALL)
_CLASS = re.compile(r"\\[dDwWsSpP]")
_SPELLINGS = {"[^]": r"[\s\S]", "[]": r"[^\s\S]", "{": r"\{", "}": r"\}"}


def translated(pattern: str) -> str:
    """The same expression, without the liberties that JavaScript allows and the validator does not."""
    return "".join(
        _SPELLINGS.get(token[0]) or (_set(token[0]) if token["set"] else token[0])
        for token in _TOKEN.finditer(pattern)
    )


def is_well_formed(pattern: str) -> bool:
    """Whether its brackets, ranges and repeats make sense, whatever its escapes mean."""
    outline = []
    for token in _TOKEN.finditer(_FLAGS.sub("a", pattern)):
        ranges = _MEMBER.findall(token[0][1:-1].removeprefix("^")) if token["set"] else ()
        if token["broken"] or any(len(low) == len(high) == 1 and low > high for low, high in ranges):
            return False
        outline.append(token["syntax"] or ("(" if token["group"] else "a"))
    try:
        re.compile("".join(outline))
    except (re.error, OverflowError, RecursionError, ValueError):
        return False
    return True


def matcher(pattern: str, *, linear: bool) -> jsonschema_rs.Validator | None:
    try:
        return jsonschema_rs.validator_for(
            {"pattern": pattern}, pattern_options=LINEAR if linear else _BACKTRACKING
        )
    except ValueError:
        return None


def _set(token: str) -> str:
    opener = "[^" if token.startswith("[^") else "["
    return f"{opener}{_MEMBER.sub(_member, token[len(opener) : -1])}]"


def _member(found: re.Match[str]) -> str:
    """A hyphen next to a class, as in [\\w-.], is a hyphen."""
    ends = [f"\\{end}" if end in "-[&~^" else end for end in found.groups() if end]
    return (r"\-" if any(map(_CLASS.match, ends)) else "-").join(ends)


class Rationed:
    """The patterns that the linear engine cannot run, as a keyword of our own. One passes if in doubt."""

    KEYWORD = "x-onceway-pattern"  # holds a pattern, or true for a check that was taken out

    def __init__(self) -> None:
        self.in_doubt = False
        self._left = _MOST_TEXTS

    def begin(self) -> None:
        self.in_doubt, self._left = False, _MOST_TEXTS

    def keyword(self) -> type:
        rationed = self

        class Keyword:
            def __init__(self, _schema: object, pattern: object, _path: object) -> None:
                self._everywhere = pattern is True
                self._matcher = matcher(pattern, linear=False) if isinstance(pattern, str) else None

            def validate(self, value: object) -> None:
                if self._everywhere or isinstance(value, str):
                    rationed._check(self._matcher, str(value) if self._matcher else "")

        return Keyword

    def _check(self, matcher: jsonschema_rs.Validator | None, text: str) -> None:
        if matcher is None or len(text) > _LONGEST_TEXT or not self._left:
            self.in_doubt = True
            return
        self._left -= 1
        for error in matcher.iter_errors(text):
            if isinstance(error.kind, jsonschema_rs.ValidationErrorKind.Pattern):
                raise ValueError(error.message)
            self.in_doubt = True  # the engine gave up
