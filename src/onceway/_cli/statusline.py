"""`onceway statusline`. `main` calls it without loading the parser of arguments."""

import json
import sys
from collections.abc import Mapping
from contextlib import suppress

from onceway._app import status_line
from onceway._core.errors import Problem
from onceway._system.home import Home

_SECONDS = 1


def show(environ: Mapping[str, str]) -> None:
    """Whatever is wrong, a status bar gets a line and no error."""
    line = None
    with suppress(Problem):
        home = Home.named(environ)
        line = status_line.fetch(
            home, {**home.saved_variables(), **environ}, {"session": _session()}, _SECONDS
        )
    print(f"onceway: {line or 'no bridge answers'}", flush=True)


def _session() -> str:
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        return "" if sys.stdin.isatty() else str(json.loads(sys.stdin.buffer.read())["session_id"])
    return ""
