"""Disk space that a bridge holds back, since on a full disk even deleting rows has to write first."""

import os
from contextlib import suppress
from pathlib import Path

from onceway._core.limits import KIB, MIB

_FOR_DELETING = 512 * KIB
_STEP, _MOST = 256 * KIB, 16 * MIB


class Spare:
    def __init__(self, store: Path) -> None:
        self._path = store.with_name("spare-space")
        self._covered: int | None = None

    def cover(self, log_bytes: int) -> None:
        """The log's pages must fit into the store's file before the log can be used again."""
        if self._covered is None or abs(log_bytes - self._covered) > _STEP:
            self._covered = log_bytes
            with suppress(OSError):
                self._resize(min(_FOR_DELETING + log_bytes, _MOST))

    def release(self) -> None:
        self._covered = None
        self._path.unlink(missing_ok=True)

    def _resize(self, size: int) -> None:
        """It never takes the last of the disk. The bytes are random, since a file system may compress."""
        with os.fdopen(os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o600), "ab", buffering=0) as file:
            lacking = size - (held := file.seek(0, os.SEEK_END))
            if lacking <= 0:
                file.truncate(size)
            elif file.write(os.urandom(lacking)) < lacking:
                file.truncate(held)
