"""The `onceway` command. Each subcommand's module is imported only when it is run."""

import asyncio
import inspect
import io
import os
import sys
from collections.abc import Callable, Coroutine, Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, CycloptsError, Parameter

from onceway._cli.context import Context
from onceway._cli.output import warn
from onceway._core.clock import Clock
from onceway._core.errors import Problem, Stop
from onceway._system.clock import SystemClock

_COMMANDS = {
    "serve": ("serve:serve", "Run the bridge."),
    "ask": ("ask:ask", "Make one text request."),
    "excerpt": ("excerpt:excerpt", "Have a model find a passage in a file, and check what it found."),
    "setup": ("setup:app", "Connect a client to the bridge."),
    "login": ("login:login", "Save a sign-in for a chat site."),
    "logout": ("login:logout", "Remove a sign-in."),
    "userscript": ("userscript:userscript", "Write the scripts for your browser."),
    "status": ("status:status", "Show pauses and held steps."),
    "usage": ("usage:usage", "Show tokens and cost."),
    "dashboard": ("dashboard:dashboard", "Open the same in a browser."),
    "budget": ("budget:app", "Show, change or reset limits."),
    "attempts": ("journal:attempts", "List the journal."),
    "show": ("journal:show", "Show one attempt and its receipt."),
    "decode": ("decode:decode", "Judge a reply from a file."),
    "prune": ("prune:prune", "Remove evidence and archives."),
    "continue": ("ways:continue_", "Show the latest stop, and take its way on."),
    "resume": ("ways:resume", "Lift a provider's pause."),
    "release": ("ways:release", "Let a held step be sent again."),
    "recheck": ("ways:recheck", "Judge a stored reply again."),
    "history": ("history:app", "Permit the rebuild of a stopped history."),
}
_HELP = """A local bridge between coding agents and the models that you can reach.

Example: `onceway serve`
"""
_USAGE_ERROR, _INTERRUPTED = 2, 130

Finish = Callable[[Coroutine[Any, Any, Any]], Any]


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    sys.exit(run(sys.argv[1:], os.environ, SystemClock()))


def run(
    arguments: Sequence[str], environ: Mapping[str, str], clock: Clock, finish: Finish = asyncio.run
) -> int:
    """Returns the exit status. `finish` runs an async command to its end."""
    app = App(name="onceway", help=_HELP, version=lambda: metadata.version("onceway"))
    for place, (name, (target, summary)) in enumerate(_COMMANDS.items()):
        asked_for = name in arguments  # its own help, with the example, then takes the summary's place
        app.command(f"onceway._cli.{target}", name=name, sort_key=place, help=None if asked_for else summary)

    @app.meta.default
    def launch(
        *words: Annotated[str, Parameter(show=False, allow_leading_hyphen=True)],
        env_file: Annotated[Path | None, Parameter(help="Read variables from this file too.")] = None,
    ) -> object:
        command, bound, wanted = app.parse_args(words, exit_on_error=False)
        given = {name: Context(environ, clock, env_file) for name in wanted}
        return command(*bound.args, **bound.kwargs, **given)

    try:
        command, bound, _ = app.meta.parse_args(arguments, exit_on_error=False)
        result = command(*bound.args, **bound.kwargs)
        status = finish(result) if inspect.iscoroutine(result) else result
    except CycloptsError:
        return _USAGE_ERROR
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (Problem, Stop) as problem:
        warn(f"onceway: {problem}")
        return 1
    except OSError as error:
        warn(f"onceway: {error.strerror or error}" + (f": {error.filename}" if error.filename else ""))
        return 1
    return status if isinstance(status, int) else 0
