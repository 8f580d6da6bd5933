"""The manual's pages, and the examples in them."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
README, REFERENCE, CHANGELOG = ROOT / "README.md", ROOT / "docs" / "reference.md", ROOT / "CHANGELOG.md"
PAGES = sorted({*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")} - {CHANGELOG})

_BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Block:
    language: str
    text: str

    def commands(self):
        """Each command of a shell's block, with the output that the page shows for it, or None."""
        text = self.text.replace("\\\n", " ")
        if self.language == "console":
            return [tuple(each.partition("\n")[::2]) for each in re.split(r"(?m)^\$ ", text)[1:]]
        return [(line, None) for line in text.splitlines() if line.strip() and not line.startswith("#")]


def text_of(page):
    return page.read_text(encoding="utf-8")


def prose_of(page):
    return _BLOCK.sub("", text_of(page))


def blocks_of(page):
    return [Block(language, textwrap.dedent(text)) for language, text in _BLOCK.findall(text_of(page))]
