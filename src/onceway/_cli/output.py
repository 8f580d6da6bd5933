"""What commands print and ask. Text from users and models is escaped, so it cannot drive the terminal.

Nothing is printed with a known credential in it.
"""

import getpass
import json
import sys
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from datetime import UTC, datetime

import msgspec

from onceway._core.errors import Problem
from onceway._core.wording import printable

_UNBOUNDED = 10_000

MASK: ContextVar[Callable[[str], str]] = ContextVar("mask", default=str)  # that of the command's context


def masked(text: str) -> str:
    return MASK.get()(text)


def say(text: str = "") -> None:
    print(printable(masked(text), keep="\n\t"), flush=True)


def warn(text: str) -> None:
    print(printable(masked(text), keep="\n\t"), file=sys.stderr, flush=True)


def emit(value: object) -> None:
    """Indented only for a person, since that takes ten times as long."""
    text = json.dumps(msgspec.to_builtins(value), indent=2 if sys.stdout.isatty() else None)
    print(masked(text), flush=True)


def table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Cells are never clipped, so that an id can always be copied. None shows as a dash."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    grid = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        grid.add_row(*(Text("-" if cell is None else printable(masked(str(cell)))) for cell in row))
    Console(width=_UNBOUNDED).print(grid)


def moment(seconds: float | None) -> str | None:
    """A time, in the user's own zone."""
    return (
        None if seconds is None else f"{datetime.fromtimestamp(seconds, UTC).astimezone():%Y-%m-%d %H:%M:%S}"
    )


def ask_secret(prompt: str) -> str:
    """Read at the terminal, without echo. Empty if nothing is typed."""
    try:
        return getpass.getpass(prompt).strip()
    except EOFError:
        return ""
    except UnicodeError:
        raise Problem("A key or token is printable ASCII, and that is not. Copy it again.") from None


def confirm(question: str, *, yes: bool) -> None:
    """Returns only if the user agrees."""
    if yes:
        return
    print(f"{printable(question)} [y/N] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    if not answer:
        raise Problem("There was nobody to ask, so nothing was changed. Add --yes to confirm.")
    if answer.strip().lower() not in ("y", "yes"):
        raise Problem("Not confirmed, so nothing was changed.")
