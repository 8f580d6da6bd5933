"""The launches that run on a home. Each has a private folder, and holds a lock there while it lives."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from onceway._core.ids import new_id
from onceway._system.files import private_folder
from onceway._system.home import Home

_HELD = "held"


class Launches:
    def __init__(self, home: Home) -> None:
        self._root = private_folder(home.path / "launches")
        # Held to begin a launch, and to decide that none is left, so that the two cannot cross.
        self.turn = _lock(self._root / "turn.lock")
        self.bridge = _lock(self._root / "bridge.lock")  # held by a bridge that lasts only as long as they do

    @contextmanager
    def one(self) -> Iterator[Path]:
        """The folder's name is the launch's id."""
        with self.turn:
            folder = private_folder(self._root / new_id())
            (held := _lock(folder / _HELD)).acquire()
        try:
            yield folder
        finally:
            with self.turn:
                held.release()
                shutil.rmtree(folder, ignore_errors=True)

    def any_alive(self) -> bool:
        """Clears away the folders of those that were killed."""
        with self.turn:
            folders = [each for each in self._root.iterdir() if each.is_dir()]
            dead = [each for each in folders if not _is_held(_lock(each / _HELD))]
            for folder in dead:
                shutil.rmtree(folder, ignore_errors=True)
        return len(folders) > len(dead)

    def have_a_bridge(self) -> bool:
        """Whether one that a launch started is running."""
        return _is_held(self.bridge)


def _lock(path: Path) -> filelock.BaseFileLock:
    return filelock.FileLock(path, mode=0o600, thread_local=False)


def _is_held(lock: filelock.BaseFileLock) -> bool:
    try:
        with lock.acquire(timeout=0):
            return False
    except filelock.Timeout:
        return True
