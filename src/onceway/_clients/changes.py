"""Changes to a client's files: planned in full, then shown as a diff or written."""

import itertools
import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from onceway._core.errors import Problem
from onceway._system.files import write_private


@dataclass(frozen=True)
class Change:
    """None stands for a file that is not there."""

    path: Path
    before: bytes | None
    after: bytes | None
    users: bool = False  # the user's own file, which is backed up
    secret: bool = False  # it holds a token, so only its owner may read it
    public: frozenset[str] | None = None  # the words that a diff may show; None: it only names the file

    @property
    def needed(self) -> bool:
        exposed = self.secret and self.after is not None and bool(_mode(self.path) & 0o077)
        return self.before != self.after or exposed


def read(path: Path) -> bytes | None:
    if path.exists() and not path.is_file():  # a pipe would never end, and a device would be replaced
        raise Problem(f"{path} is not an ordinary file, so nothing was written.")
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None


def own_file(path: Path, data: bytes | None) -> Change:
    """A file that is all ours. None removes it."""
    return Change(path, read(path), data)


def write(changes: Sequence[Change]) -> list[Path]:
    """Returns the backups. If one file cannot be written, those before it are put back."""
    needed = [change for change in changes if change.needed]
    for change in needed:
        if read(change.path) != change.before:
            raise Problem(f"{change.path} has just changed, so nothing was written. Run the command again.")
    backups = [_back_up(each.path, each.before) for each in needed if each.users and each.before is not None]
    for count, change in enumerate(needed):
        try:
            _put(change, change.after)
        except OSError as error:
            for written in reversed(needed[:count]):
                _put(written, written.before)
            raise Problem(f"{change.path} cannot be written: {error.strerror}. Nothing changed.") from None
    return backups


def _back_up(path: Path, data: bytes) -> Path:
    """No backup is ever overwritten."""
    names = (path.with_name(f"{path.name}.onceway-{number}.bak") for number in itertools.count(1))
    backup = next(name for name in names if read(name) in (None, data))
    write_private(backup, data)
    return backup


def _put(change: Change, data: bytes | None) -> None:
    path = change.path.resolve()  # a link, as from a folder of dotfiles, stays a link
    if data is None:
        path.unlink(missing_ok=True)
        if path.parent.name == "onceway":
            with suppress(OSError):
                path.parent.rmdir()
        return
    mode = 0 if change.secret else _mode(path)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_private(path, data)
    if mode:
        path.chmod(mode)


def _mode(path: Path) -> int:
    """0 where there is no file, or where modes do not say who may read it."""
    return stat.S_IMODE(path.stat().st_mode) if os.name == "posix" and path.exists() else 0
