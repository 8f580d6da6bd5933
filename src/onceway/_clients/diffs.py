"""What `--dry-run` prints: the lines that change, and in them only words that are known to be no secret.

Any of the user's values may be a secret, whatever its name, and a file may be all one line. So a word is
shown only if set-up itself writes it.
"""

import difflib
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from onceway._clients.changes import Change

HIDDEN = "<hidden>"

_WORD = re.compile(r"""[^\s{}\[\],:="'\\]+""")
_TOKEN = re.compile(rf""""(?:[^"\\]|\\.)*+"|'[^']*+'|{_WORD.pattern}""")
_SYNTAX = frozenset({"true", "false", "null", "-", "id", "!!js"})


def words(value: Any) -> frozenset[str]:
    """Those in a value's names and texts."""
    if isinstance(value, Mapping):
        value = [*value, *value.values()]
    if isinstance(value, list | tuple):
        return frozenset().union(*map(words, value))
    return frozenset(_WORD.findall(str(value)) if isinstance(value, str | int | float) else ())


def shown(changes: Iterable[Change]) -> str:
    return "\n".join(line for change in changes if change.needed for line in _lines(change))


def _lines(change: Change) -> Iterator[str]:
    if change.public is None or change.before == change.after:
        yield f"{'remove' if change.after is None else 'write'} {change.path}"
        return
    old, new = (
        (data or b"").decode("utf-8-sig", "replace").splitlines() for data in (change.before, change.after)
    )
    # A line that only gains or loses its last comma has not changed.
    old_bare, new_bare = ([line.removesuffix(",") for line in lines] for lines in (old, new))
    public = change.public | _SYNTAX
    yield from (f"--- {change.path}", f"+++ {change.path}")
    for kind, start, end, new_start, new_end in difflib.SequenceMatcher(
        None, old_bare, new_bare
    ).get_opcodes():
        if kind != "equal":
            yield f"@@ -{_span(start, end)} +{_span(new_start, new_end)} @@"
            yield from (f"-{_masked(line, public)}" for line in old[start:end])
            yield from (f"+{_masked(line, public)}" for line in new[new_start:new_end])


def _span(start: int, end: int) -> str:
    return f"{start + (end > start)},{end - start}"


def _masked(line: str, public: frozenset[str]) -> str:
    """Hidden words with nothing but punctuation between them become one."""
    pieces: list[str] = []
    place = 0
    for token in _TOKEN.finditer(line):
        gap, place = line[place : token.start()], token.end()
        if all(word in public or public.issuperset(word.split(".")) for word in _WORD.findall(token[0])):
            pieces += [gap, token[0]]
        elif pieces[-1:] != [HIDDEN]:
            pieces += [gap, HIDDEN]
    return "".join(pieces) + line[place:]
