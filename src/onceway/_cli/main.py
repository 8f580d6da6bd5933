"""The `onceway` command. So that help is quick, what a command needs is imported only when it is run."""

import inspect
import io
import os
import sys
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from onceway._app import tuning
from onceway._core.clock import Clock
from onceway._system import release

if TYPE_CHECKING:
    from cyclopts import App

_COMMANDS = {
    "launch": ("launch:launch", "Run a coding agent through the bridge."),
    "init": ("init:init", "Find what is there, and write a first config."),
    "serve": ("serve:serve", "Run the bridge."),
    "ask": ("ask.ask:ask", "Make one text request."),
    "excerpt": ("ask.excerpt:excerpt", "Have a model find a passage in a file, and check what it found."),
    "setup": ("setup:app", "Connect a client to the bridge."),
    "provider": ("provider:app", "Add, list or remove providers."),
    "models": ("models:models", "List the models on offer, with their windows and prices."),
    "probe": ("probe:probe", "Try a provider, stage by stage."),
    "login": ("login.commands:login", "Save a sign-in for a chat site."),
    "logout": ("login.commands:logout", "Remove a sign-in."),
    "userscript": ("login.userscript:userscript", "Write the scripts for your browser."),
    "status": ("status:status", "Show pauses and held steps."),
    "tasks": ("tasks:tasks", "List clients' sessions by title, with their cost."),
    "statusline": ("tasks:statusline", "Print one line for a client's status bar."),
    "usage": ("usage.commands:usage", "Show tokens and cost."),
    "dashboard": ("dashboard:dashboard", "Open the dashboard in a browser."),
    "budget": ("budget.commands:app", "Show, change or reset limits."),
    "token": ("token.commands:app", "Add, list or revoke client tokens."),
    "attempts": ("journal:attempts", "List the journal."),
    "show": ("journal:show", "Show one attempt, and the way on."),
    "decode": ("decode:decode", "Judge a reply from a file."),
    "prune": ("prune:prune", "Remove evidence and archives."),
    "copy-store": ("copy_store:copy_store", "Copy the home's store into PostgreSQL."),
    "continue": ("recovery:continue_", "Show the latest stop, and take its way on."),
    "cancel": ("recovery:cancel", "Close a running attempt."),
    "resume": ("recovery:resume", "Lift a provider's pause."),
    "release": ("recovery:release", "Let a held step be sent again."),
    "recheck": ("recovery:recheck", "Judge a stored reply again."),
    "history": ("history:app", "Permit the rebuild of a stopped history."),
    "doctor": ("doctor:doctor", "Check the set-up, and say how to mend it."),
    "service": ("service:app", "Start the bridge at login."),
    "completion": ("completion:completion", "Print the script that completes commands in a shell."),
}
_HELP = """A local bridge between coding agents and the models that you can reach.

Example: onceway launch claude
"""
_USAGE_ERROR, _INTERRUPTED = 2, 130

Finish = Callable[[Coroutine[Any, Any, Any]], Any]


def main() -> None:
    tuning.start_without_collecting()
    if sys.stdin is None:  # closed by whoever started us: there is nobody to ask
        sys.stdin = io.TextIOWrapper(io.BytesIO())
    elif isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="replace")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    if sys.argv[1:] == ["statusline"]:  # a status bar runs it after every message
        from onceway._cli.statusline import show

        return show(os.environ)
    try:
        sys.exit(run(sys.argv[1:], os.environ))
    except Exception as error:  # its own message may quote a prompt or a key
        from onceway._engine.logs import placed

        sys.exit(f"onceway: It met a fault of its own. Please report this: {placed(error)}")


def run(
    arguments: Sequence[str],
    environ: Mapping[str, str],
    clock: Clock | None = None,
    finish: Finish | None = None,
) -> int:
    """Returns the exit status. `finish` runs an async command to its end."""
    from cyclopts import CycloptsError

    arguments, passed_on = _parted(arguments)
    wants_help = not arguments or not {"--help", "-h"}.isdisjoint(arguments)
    overview = wants_help and _COMMANDS.keys().isdisjoint(arguments)
    names = _COMMANDS.keys() & arguments[:1] or _COMMANDS  # the parser walks through all that it is given
    app = application(environ, clock, passed_on, overview=overview, names=names)
    try:
        result = _dispatched(app, arguments, wants_help=wants_help)
        status = (finish or _finish)(result) if inspect.iscoroutine(result) else result
    except CycloptsError:
        return _USAGE_ERROR
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except _expected() as problem:
        return _failed(str(problem))
    except OSError as error:
        return _failed(f"{error.strerror or error}" + (f": {error.filename}" if error.filename else ""))
    return status if isinstance(status, int) else 0


def application(
    environ: Mapping[str, str],
    clock: Clock | None = None,
    passed_on: Sequence[str] = (),
    *,
    overview: bool = False,
    names: Iterable[str] = _COMMANDS,
) -> "App":
    """The overview lists summaries as plain text, so it imports no command and no Markdown reader."""
    from cyclopts import App, Parameter

    app = App(
        name="onceway",
        help=_HELP,
        help_format="plaintext" if overview else "markdown",
        version=release.version,
    )
    for place, name in enumerate(names):
        target, summary = _COMMANDS[name]
        app.command(f"onceway._cli.{target}", name=name, sort_key=place, help=summary if overview else None)

    @app.meta.default
    def dispatch(
        *words: Annotated[str, Parameter(show=False, allow_leading_hyphen=True)],
        env_file: Annotated[Path | None, Parameter(help="Read variables from this file too.")] = None,
    ) -> object:
        command, bound, wanted = app.parse_args(words, exit_on_error=False)
        plain = {"environ": environ, "passed_on": passed_on}
        given = {
            name: plain[name] if name in plain else _context(environ, clock, env_file) for name in wanted
        }
        return command(*bound.args, **bound.kwargs, **given)

    return app


def _dispatched(app: "App", arguments: Sequence[str], *, wants_help: bool) -> object:
    """The outer parser knows only --env-file, so most commands are spared its time."""
    if wants_help or any(word.startswith(("--env-file", "--env_file")) for word in arguments):
        command, bound, _ = app.meta.parse_args(arguments, exit_on_error=False)
        return command(*bound.args, **bound.kwargs)
    assert app.meta.default_command
    return app.meta.default_command(*arguments)


def _parted(arguments: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    """After `launch … --`, even --help is the client's."""
    end = arguments.index("--") if "--" in arguments else len(arguments)
    command = next((word for word in arguments[:end] if word in _COMMANDS), None)
    return (arguments[:end], arguments[end + 1 :]) if command == "launch" else (arguments, ())


def _context(environ: Mapping[str, str], clock: Clock | None, env_file: Path | None) -> object:
    from onceway._app.context import Context
    from onceway._cli.output import MASK, warn
    from onceway._system.clock import SystemClock

    context = Context(environ, clock or SystemClock(), env_file, warn=warn)
    MASK.set(context.mask)
    return context


def _finish(command: Coroutine[Any, Any, Any]) -> object:
    import asyncio

    serving = getattr(command, "__name__", "") == "serve"
    with asyncio.Runner(loop_factory=tuning.quicker_loop() if serving else None) as runner:
        return runner.run(command)


def _expected() -> tuple[type[Exception], ...]:
    from onceway._core.errors import Problem, Stop

    return Problem, Stop


def _failed(message: str) -> int:
    from onceway._cli.output import warn

    warn(f"onceway: {message}")
    return 1
