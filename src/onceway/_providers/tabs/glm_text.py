"""The one text in which GLM's page keeps reasoning, tools and answer, and the parts that it holds."""

import re
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from onceway._providers.sites.own_tools import UNNAMED
from onceway._providers.sites.refusals import unknown_shape
from onceway._wire.flow import rejoin

# How a piece came: as reasoning, as a delta of the answer, as a delta of a tool's, or in an edit.
Kind = Literal["thought", "said", "tool", "edit"]

TOOL_BLOCK = "<glm_block"

_DETAILS = "<details"
_OPENER = re.compile(r'\s*<details type="reasoning"')
_CLOSER = re.compile(r"^</details>\n?", re.MULTILINE)  # the reasoning's own lines are quoted
_CLOSER_IN_LINE = re.compile(r"</details>(?:\n|\Z)")
_CLOSER_NEXT = re.compile(r"\s*</details>\n?")
_LINE_MARKUP = re.compile(r"\A(?:<details[^>]*>\n?|<summary>.*</summary>\n?|</details>\n?|> ?)")
_LONGEST_MARKUP = 200
_UNITS_IN_A_PART = 256
_BLOCK = re.compile(
    rf'{TOOL_BLOCK}.*?(?:(</glm_block>)\s*|\Z)|<details type="reasoning".*?(?:(\n</details>)\n?|\Z)',
    re.DOTALL,
)
_TOOL_NAME = re.compile(r'(?:tool_call_name=|"name": ?)"([^"]{1,100})"')


@dataclass(frozen=True)
class Parts:
    answer: str
    reasoning: str
    whole: bool  # False while a block of the site's is still open


class PageText:
    def __init__(self) -> None:
        self.units = 0  # of UTF-16, in which an edit's index counts
        self.pieces: list[tuple[Kind, str]] = []

    @property
    def ends_in_thought(self) -> bool:
        return bool(self.pieces) and self.pieces[-1][0] == "thought"

    @property
    def cost(self) -> int:
        """Of reading it all, in parts. Tools' blocks count, which are in neither answer nor reasoning."""
        return len(self.pieces) + self.units // _UNITS_IN_A_PART

    def append(self, kind: Kind, text: str) -> None:
        if text:
            self.pieces.append((kind, text))
            self.units += len(_utf16(text)) // 2

    def keep(self, units: int) -> None:
        """The cut may fall between two surrogates."""
        if not 0 <= units <= self.units:
            raise unknown_shape("an edit of text that never came")
        while self.units > units:
            kind, text = self.pieces.pop()
            self.units -= len(data := _utf16(text)) // 2
            self.append(kind, data[: 2 * max(units - self.units, 0)].decode("utf-16-le", "surrogatepass"))

    def tools(self) -> list[str]:
        return [name or UNNAMED for name in tool_names("".join(text for _, text in self.pieces))]

    def parts(self, *, used_tool: bool) -> Parts:
        """Markup within the answer is the model's own, unless the site is known to have run a tool."""
        runs = groupby(self.pieces, key=lambda piece: piece[0])
        self.pieces = [(kind, "".join(text for _, text in run)) for kind, run in runs]
        marked = used_tool and any(TOOL_BLOCK in text for _, text in self.pieces)
        rounds: list[list[tuple[Kind, str]]] = [[]]
        for kind, text in self.pieces:
            if kind == "thought" and rounds[-1]:
                rounds.append([])
            if kind != "tool" or marked:
                rounds[-1].append((kind, text))
        found = [_split(each) for each in rounds]
        answer, whole = "".join(each.answer for each in found), all(each.whole for each in found)
        if used_tool:
            whole &= all(block.lastindex for block in _BLOCK.finditer(answer))
            answer = _BLOCK.sub("", answer.lstrip())
        return Parts(answer, "".join(each.reasoning for each in found), whole)


class Unquoter:
    """Takes the page's markup off reasoning that comes in pieces."""

    def __init__(self) -> None:
        self._marked: bool | None = None
        self._line: str | None = ""  # a line's start, held back while it may be markup. None: past that

    def feed(self, piece: str, *, last: bool = False) -> str:
        if self._marked is None:
            piece, self._line = (self._line or "") + piece, ""
            start = piece.lstrip()
            if _DETAILS.startswith(start) and len(piece) < _LONGEST_MARKUP and not last:
                self._line = piece
                return ""
            self._marked = start.startswith(_DETAILS)
        if not self._marked:
            return piece
        plain = []
        for part in re.findall(r"[^\n]*\n|[^\n]+", piece):
            line, ended = (self._line or "") + part, part.endswith("\n")
            undecided = line == ">" or (line.startswith("<") and len(line) < _LONGEST_MARKUP)
            if self._line is not None and undecided and not (ended or last):
                self._line = line
                continue
            plain.append(line if self._line is None else _LINE_MARKUP.sub("", line))
            self._line = "" if ended else None
        return "".join(plain)


def tool_names(text: str) -> list[str | None]:
    """One for each block that begins in it."""
    return [found and found[1] for found in map(_TOOL_NAME.search, text.split(TOOL_BLOCK)[1:])]


def _split(pieces: list[tuple[Kind, str]]) -> Parts:
    """Of any reasoning and what follows it."""
    thought = rejoin(text for kind, text in pieces if kind == "thought")
    rest = [piece for piece in pieces if piece[0] != "thought"]
    text, end = thought + rejoin(text for _, text in rest), len(thought)
    closer = _CLOSER_NEXT.match(text, end) if thought else None
    if closer is None and _OPENER.match(text):
        closer = next(reversed(list(_CLOSER.finditer(text, 0, end + 1))), None)
        if closer is None and not (thought and rest and rest[0][0] == "said"):
            closer = _CLOSER.search(text, end) or _CLOSER_IN_LINE.search(text, end)
            if closer is None:
                return Parts("", _unquoted(text), whole=not rest)
    start, end = closer.span() if closer else (end, end)
    return Parts(text[end:], _unquoted(text[:start].removesuffix("\n") if closer else thought), whole=True)


def _unquoted(reasoning: str) -> str:
    return Unquoter().feed(reasoning, last=True)


def _utf16(text: str) -> bytes:
    return text.encode("utf-16-le", "surrogatepass")
