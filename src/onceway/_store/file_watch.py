"""Notices when the file under a bridge is no longer the one that it opened.

SQLite goes on writing to a file that was deleted or moved, and trusts its cache over one that was copied
onto. The first two show in the path's inode. For the third, the file's header holds a random stamp, which is
renewed after each checkpoint, so that no earlier copy has it.
"""

import os
import secrets
import sqlite3
from pathlib import Path

from onceway._store.connection import replaced

_STAMP_AT = 60  # where the header holds `user_version`


class FileWatch:
    def __init__(self, link: sqlite3.Connection, path: Path) -> None:
        self._link, self._path, self._log = link, str(path), f"{path}-wal"
        # Closing any descriptor of the file drops this process's locks on it, so this one outlives `link`.
        self._file = path.open("rb", buffering=0)
        self._stamps = [self._stamp_on_disk()]  # the file's, then those still in the log
        self._stamp()
        link.execute("PRAGMA wal_checkpoint(PASSIVE)")
        self._opened, self._written_at = self._found(), 0

    def check(self) -> int:
        """Raises StoreError if it is another file. Returns the size of the log."""
        if not (found := self._in_place()):
            self.empty_the_log()
            raise replaced(self._path, "the path leads to another file, or to none")
        file, log = found
        if file.st_mtime_ns != self._written_at:
            if (stamp := self._stamp_on_disk()) not in self._stamps:
                raise replaced(self._path, "another file was copied onto it")
            del self._stamps[: self._stamps.index(stamp)]
            if len(self._stamps) == 1:
                self._stamp()
            self._written_at = file.st_mtime_ns
        return log.st_size

    def empty_the_log(self) -> None:
        """Into a file that was moved. Else that lacks its last commits, and its successor is given them."""
        if not self._in_place():
            self._link.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._file.close()

    def _in_place(self) -> tuple[os.stat_result, os.stat_result] | None:
        try:
            found = self._found()
        except OSError:
            return None
        return found if all(map(os.path.samestat, found, self._opened)) else None

    def _found(self) -> tuple[os.stat_result, os.stat_result]:
        return os.stat(self._path), os.stat(self._log)  # noqa: PTH116 - a Path takes twice as long

    def _stamp(self) -> None:
        self._link.execute(f"PRAGMA user_version = {(stamp := secrets.randbits(31))}")
        self._stamps.append(stamp)

    def _stamp_on_disk(self) -> int:
        self._file.seek(_STAMP_AT)
        return int.from_bytes(self._file.read(4))
