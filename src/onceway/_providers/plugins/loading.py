"""Find plug-ins by their entry points, and import them. Whatever goes wrong becomes a `Broken`."""

import asyncio
import importlib
import inspect
import sys
import traceback
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stdout
from importlib import metadata
from pathlib import Path

from onceway._providers.plugins.protocol import Provider
from onceway._providers.protocol import PLUGINS
from onceway._system import entry_points, threads

_IMPORT_SECONDS = 20


class Broken(Exception):
    """What a plug-in did wrong, as a sentence about it."""


def installed() -> dict[str, list[metadata.EntryPoint]]:
    return entry_points.in_group(PLUGINS)


def packages(entries: list[metadata.EntryPoint]) -> list[str]:
    return sorted(entry.dist.name if entry.dist else entry.value for entry in entries)


async def load(entries: list[metadata.EntryPoint]) -> type[Provider]:
    """`entries` are those of one kind."""
    if not entries:
        raise Broken("It is no longer installed.")
    if len(entries) > 1:
        raise Broken("Several packages give that kind, so none of them is used.")
    importlib.invalidate_caches()
    try:
        with printing_aside():
            return await asyncio.wait_for(threads.detached(lambda: _imported(entries[0])), _IMPORT_SECONDS)
    except TimeoutError:
        raise Broken(f"Its import did not end within {_IMPORT_SECONDS} seconds.") from None


def printing_aside() -> AbstractContextManager[object]:
    """What a plug-in prints is no part of a command's output. Two of these may overlap."""
    return nullcontext() if sys.stdout is sys.stderr else redirect_stdout(sys.stderr)


@contextmanager
def contained(doing: str, *, quote: bool = True) -> Iterator[None]:
    """Round a plug-in's code. An error's words are left out where they may hold a prompt."""
    try:
        yield
    except (Broken, GeneratorExit):
        raise
    except BaseException as error:
        if isinstance(error, asyncio.CancelledError) and _is_being_cancelled():
            raise
        last = traceback.extract_tb(error.__traceback__)[-1]
        place = "" if last.filename.startswith("<") else f" at {Path(last.filename).name}:{last.lineno}"
        words = f": {str(error)[:300].rstrip('.')}" if quote and str(error) else ""
        raise Broken(f"{doing} raised {type(error).__name__}{place}{words}.") from None


def _is_being_cancelled() -> bool:
    try:
        return bool((task := asyncio.current_task()) and task.cancelling())
    except RuntimeError:  # in the thread that imports
        return False


def _imported(entry: metadata.EntryPoint) -> type[Provider]:
    with contained("Its import"):
        found = entry.load()
    if not (isinstance(found, type) and issubclass(found, Provider)):
        raise Broken(f"`{entry.value}` is no subclass of `onceway.providers.Provider`.")
    if inspect.isabstract(found):
        raise Broken(f"`{entry.value}` lacks {' and '.join(sorted(found.__abstractmethods__))}.")
    if inspect.iscoroutinefunction(found.generate) or inspect.isgeneratorfunction(found.generate):
        raise Broken("Its `generate` is no async generator.")
    return found
