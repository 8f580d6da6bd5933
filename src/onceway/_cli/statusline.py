"""`onceway statusline`. `main` calls it without loading the parser of arguments."""

import json
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from onceway._app import status_line

_SECONDS = 1


def show(environ: Mapping[str, str]) -> None:
    """Whatever is wrong, a status bar gets a line and no error."""
    line = status_line.fetch(_home(environ), {"session": _session()}, _SECONDS)
    print(f"onceway: {line or 'no bridge answers'}", flush=True)


def _home(environ: Mapping[str, str]) -> Path:
    """`launch` gives a plain path, and so spares it the slower import."""
    if (named := Path(environ.get("ONCEWAY_HOME", ""))).is_absolute():
        return named
    from onceway._core.errors import Problem
    from onceway._system.home import Home

    with suppress(Problem):
        return Home.named(environ).path
    return named


def _session() -> str:
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        return "" if sys.stdin.isatty() else str(json.loads(sys.stdin.buffer.read())["session_id"])
    return ""
