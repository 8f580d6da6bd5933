"""The two tools of `excerpt`. They hold one file's bytes, and can reach nothing else."""

import codecs
import re
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from onceway._core.errors import Problem
from onceway._loop import Denied
from onceway._loop.excerpt import ranking

# The model is told this name, since a small one garbles the names of files.
SOURCE_ID = "source"

_LINE_END = re.compile(r"\r\n?")


class Card(Struct, frozen=True):
    title: str
    excerpt: str
    source: str
    line: int
    offset: int  # of the excerpt's first byte in the file


class Source:
    def __init__(self, path: Path, limit: int) -> None:
        try:
            with path.open("rb") as file:
                self.data = file.read(limit + 1)
            if len(self.data) > limit:
                raise Problem(f"{path} has more than {limit} bytes. --max-source-bytes raises that limit.")
            self.text = self.data.decode("utf-8-sig")
        except OSError as error:
            raise Problem(f"{path} cannot be read: {error.strerror}.") from None
        except UnicodeError:
            raise Problem(f"{path} is not UTF-8 text. Save it again with the encoding UTF-8.") from None
        if not self.text.strip():
            raise Problem(f"{path} has no text in it.")
        self.path = path

    def card(self, title: str, quotation: str) -> Card | None:
        """The card holds the file's own bytes, so a model need not copy how the file wraps its lines."""
        if (found := self._find(quotation.strip())) is None:
            return None
        before = self.text[: found.start()]
        mark = len(codecs.BOM_UTF8) if self.data.startswith(codecs.BOM_UTF8) else 0
        line = _LINE_END.sub("\n", before).count("\n") + 1
        return Card(title, found[0], str(self.path), line, mark + len(before.encode()))

    def holds(self, card: Card) -> bool:
        return bool(card.excerpt) and self.data.startswith(card.excerpt.encode(), card.offset)

    def _find(self, quotation: str) -> re.Match[str] | None:
        if not quotation or len(quotation) > 2 * len(self.text):
            return None
        exact = re.search(re.escape(quotation), self.text)
        return exact or re.search(r"\s++".join(map(re.escape, quotation.split())), self.text)


class Toolbox:
    """`tools` are for the model, and `card` is what they made."""

    def __init__(self, source: Source) -> None:
        self.card: Card | None = None
        self.was_read = False
        self.tools: list[Callable[..., str]] = [self.read_source, self.create_card]
        self._source = source

    def read_source(self, source_id: str) -> str:
        """Read the text of a source."""
        path = self._source.path
        if Path(source_id) not in (Path(SOURCE_ID), Path(path.name), path, path.absolute()):
            raise Denied(f'only "{SOURCE_ID}" may be read.')
        self.was_read = True
        return _LINE_END.sub("\n", self._source.text)

    def create_card(self, excerpt: str, title: str) -> str:
        """Save the sentence with the answer, copied exactly from the source. Do this once, at the end."""
        if self.card is not None:
            raise Denied("the card has been created already. Give your final answer.")
        self.card = self._source.card(title.strip(), excerpt)
        if self.card is None:
            raise Denied(
                f"that excerpt is not in the source, so no card was created. {self._advice(excerpt)}"
            )
        return "The card was created."

    def _advice(self, excerpt: str) -> str:
        if not self.was_read:
            return "Call read_source first."
        near = ranking.nearest(self._source.text, excerpt, count=1)
        return "Copy it exactly." + (f" The nearest passage is: {near[0]}" if near else "")
