"""The ledger's report as CSV for a spreadsheet, in which text stays text."""

import csv
import re
from datetime import UTC, datetime
from typing import TextIO

from msgspec import structs

from onceway._core.wording import printable
from onceway._ledger.usage import NAMES, Grouping, Report
from onceway._pricing.report import Figures

# Where a formula could begin: at the start, or after what other locales take for the separator.
_FORMULA = re.compile(r"""(^|;)(?=[\s"]*[=+\-@＝＋－＠])""")
_NUMBER = re.compile(r"\s*[\d.($][\d\s.,:/%()eE+-]*")


def as_text(name: str | None) -> str | None:
    """A name that a spreadsheet would run, or turn into a number, gets an apostrophe."""
    if name is None:
        return None
    shown = printable(name)
    return f"'{shown}" if _NUMBER.fullmatch(shown) else _FORMULA.sub(r"\1'", shown)


def write(file: TextIO, by: Grouping, report: Report) -> None:
    """What is unknown is an empty cell."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow((*NAMES[by], "began", *Figures.__struct_fields__))
    for group in report.groups:
        names = group.names if by == "day" else map(as_text, group.names)
        writer.writerow((*names, instant(group.began), *structs.astuple(group.figures)))


def instant(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
