"""CSV for a spreadsheet, in which text stays text."""

import csv
import re
from collections.abc import Iterable, Sequence
from typing import TextIO

from onceway._core.wording import printable

# Where a formula could begin: at the start, or after what other locales take for the separator.
_FORMULA = re.compile(r"""(^|;)(?=[\s"]*[=+\-@＝＋－＠])""")
_NUMBER = re.compile(r"\s*[\d.($][\d\s.,:/%()eE+-]*")


def as_text(name: str | None) -> str | None:
    """A name that a spreadsheet would run, or turn into a number, gets an apostrophe."""
    if name is None:
        return None
    shown = printable(name)
    return f"'{shown}" if _NUMBER.fullmatch(shown) else _FORMULA.sub(r"\1'", shown)


def write(file: TextIO, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """None is an empty cell."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(rows)
