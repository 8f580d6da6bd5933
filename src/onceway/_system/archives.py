"""Private copies of whole requests, for a model to read after a hand-over. Only `prune` removes one."""

import re
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from onceway._core import keys
from onceway._core.errors import Problem
from onceway._core.limits import MIB
from onceway._system.files import write_private

ARCHIVE_BYTES = 16 * MIB
TOTAL_BYTES = 64 * MIB
FILES = 64

# Letters only, as in ids: a name that is quoted in a stop must not spell a status code.
_TO_LETTERS = str.maketrans("0123456789abcdef", "bcdfghjkmnpqrtvw")
_ARCHIVE = re.compile(r"onceway-history-[b-w]{32}\.json")
_HALF_WRITTEN = re.compile(rf"\.{_ARCHIVE.pattern}\.\w+")


class Archive(Struct, frozen=True):
    path: Path
    digest: str


class Archives(Struct, frozen=True):
    """`root` may be a folder of the user's, so its mode and its other files are left alone."""

    root: Path

    def write(self, data: bytes) -> Archive:
        """The same bytes give the same file, and take no more room."""
        if len(data) > ARCHIVE_BYTES:
            raise Problem(
                f"The history is larger than the {ARCHIVE_BYTES // MIB} MiB that one archive holds, which "
                "`onceway prune` cannot change. Compact it in the client."
            )
        digest = keys.digest(data)
        name = f"onceway-history-{digest.partition(':')[2].translate(_TO_LETTERS)}.json"
        path = self.root.absolute() / name
        if not self.verify(path, digest):
            try:
                self._add(path, data)
            except OSError as error:
                raise Problem(
                    f"An archive cannot be written in {self.root}: {error.strerror}. "
                    "Make room with `onceway prune`, or set the provider's `archive_root`."
                ) from None
        return Archive(path, digest)

    def verify(self, path: Path | str, digest: str) -> bool:
        """Whether the file is still there, and unchanged."""
        path = Path(path)
        try:
            readable = _is_plain_file(path) and path.stat().st_size <= ARCHIVE_BYTES
            return readable and keys.digest(path.read_bytes()) == digest
        except OSError:
            return False

    def prune(self) -> int:
        """Remove every archive, and what a crash left of one. Returns the number of archives."""
        try:
            archives = self._files(_ARCHIVE)
            for path in archives + self._files(_HALF_WRITTEN):
                path.unlink(missing_ok=True)
        except OSError as error:
            raise Problem(f"The archives in {self.root} cannot be removed: {error.strerror}.") from None
        return len(archives)

    def _add(self, path: Path, data: bytes) -> None:
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        if self._has_room(path, len(data)):
            write_private(path, data)
            # Look again, since another process may have taken the room. A lock would litter the folder.
            if self._has_room(path, len(data)):
                return
            path.unlink(missing_ok=True)
        raise Problem(
            f"The archives have reached their limit of {FILES} files or {TOTAL_BYTES // MIB} MiB. "
            "Run `onceway prune` to remove them."
        )

    def _has_room(self, path: Path, size: int) -> bool:
        sizes = [size]
        for other in self._files(_ARCHIVE):
            if other.name != path.name:
                with suppress(FileNotFoundError):
                    sizes.append(other.stat().st_size)
        return len(sizes) <= FILES and sum(sizes) <= TOTAL_BYTES

    def _files(self, name: re.Pattern[str]) -> list[Path]:
        if not self.root.is_dir():
            return []
        return [path for path in self.root.iterdir() if name.fullmatch(path.name) and _is_plain_file(path)]


def _is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()
