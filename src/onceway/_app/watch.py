"""Notice that a person has saved a file."""

import asyncio
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

# Many editors empty or remove a file before they write it. So it must hold still for this long.
_STILL_SECONDS = 0.05


class Watch:
    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = [str(path) for path in paths]
        self._stamps, self._taken = self._stamp(), self._read()

    def touched(self) -> bool:
        """Since the last call. It is cheap enough for every request."""
        before, self._stamps = self._stamps, self._stamp()
        return before != self._stamps

    def changed(self) -> bool:
        """Since the last `take`. It also sees an edit that a coarse file time hides."""
        return self._read() != self._taken

    async def take(self, load: Callable[[], T]) -> T:
        """What `load` makes of the files, once they have held still from before it until after it."""
        while True:
            seen = self._read()
            await asyncio.sleep(_STILL_SECONDS)
            loaded = load()
            if self._read() == seen:
                self._taken = seen
                return loaded

    def _stamp(self) -> list[object]:
        return [_stamp(path) for path in self._paths]

    def _read(self) -> list[bytes | None]:
        return [_read(path) for path in self._paths]


def _stamp(path: str) -> object:
    try:
        status = os.stat(path)  # noqa: PTH116 - a Path takes twice as long
    except OSError:
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


def _read(path: str) -> bytes | None:
    with suppress(OSError):
        return Path(path).read_bytes() if Path(path).is_file() else None  # a pipe would be used up
    return None
