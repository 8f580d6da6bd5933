"""Files that only their owner may read, and files that a person wrote."""

import os
import tempfile
from pathlib import Path

from onceway._core.errors import Problem


def read_text(path: Path) -> str:
    """A file that a person saved, with or without a byte order mark."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeError:
        raise Problem(f"{path} is not UTF-8 text. Save it again with the encoding UTF-8.") from None
    except OSError as error:
        raise Problem(f"{path} cannot be read: {error.strerror}.") from None


def expanded(path: str | Path) -> Path:
    """A path that a person gave, with its `~` spelled out."""
    try:
        return Path(path).expanduser()
    except RuntimeError:
        raise Problem(f"The path {path} starts with the home folder of an unknown user.") from None


def private_folder(path: Path) -> Path:
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.chmod(0o700)
    return path


def write_private(path: Path, data: bytes) -> None:
    """Replace a file in one move, with mode 0600. After a crash it is the old one or the new one."""
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        Path(temporary).replace(path)
    finally:
        Path(temporary).unlink(missing_ok=True)
