"""Write docs/reference.md from the code. To change its words, change the docstring or table that it reads."""

import re
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))  # this is run as a file

from scripts.sections import codes, commands, http, markups, providers, python, settings
from scripts.sections.writing import ROOT

PAGE = ROOT / "docs" / "reference.md"


def page():
    parts = (commands, settings, providers, codes, http, markups, python)
    body = "\n\n".join(section for part in parts for section in part.sections())
    titles = re.findall(r"^## (.*)", body, re.MULTILINE)
    contents = " · ".join(f"[{title}](#{anchor(title)})" for title in titles)
    return f"# Reference\n\n`scripts/reference` writes this page from the code.\n\n{contents}\n\n{body}\n"


def anchor(heading):
    return re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
