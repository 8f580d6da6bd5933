"""The home: the one private folder that holds the config, the store, the tokens and the sign-ins."""

import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import filelock
import platformdirs

from onceway._core.errors import Problem
from onceway._core.scrub import is_credential
from onceway._system.files import expanded, private_folder, write_private

# Commands hold the lock for a moment when they look for a running bridge.
_PATIENCE_SECONDS = 1


class AlreadyRunning(Problem):
    pass


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def named(cls, env: Mapping[str, str]) -> "Home":
        """The home that `env` names, or the platform's own. It may not be there."""
        named = env.get("ONCEWAY_HOME")
        path = expanded(named) if named else platformdirs.user_data_path("onceway", appauthor=False)
        return cls(path.absolute())

    @classmethod
    def locate(cls, env: Mapping[str, str]) -> "Home":
        """The same, made if it is not there."""
        path = cls.named(env).path
        try:
            return cls(private_folder(path))
        except OSError as error:
            raise Problem(
                f"The home {path} cannot be used: {error.strerror}. Set ONCEWAY_HOME to a folder of yours."
            ) from error

    @property
    def config(self) -> Path:
        return self.path / "config.toml"

    @property
    def env(self) -> Path:
        return self.path / ".env"

    @property
    def store(self) -> Path:
        return self.path / "onceway.db"

    @property
    def store_note(self) -> Path:
        return self.path / "store.json"

    @property
    def bridge_state(self) -> Path:
        return self.path / "bridge.json"

    @property
    def archives(self) -> Path:
        return self.path / "archives"

    def token(self, kind: Literal["api", "admin"], env: Mapping[str, str]) -> str:
        """From the environment, or else from its file, which is made on first use."""
        variable = f"ONCEWAY_{kind.upper()}_TOKEN"
        if given := env.get(variable, "").strip():
            return _checked(given, variable)
        return self.secret(self.token_file(kind, env))

    def token_file(self, kind: Literal["api", "admin"], env: Mapping[str, str]) -> Path:
        elsewhere = kind == "admin" and env.get("BRIDGE_BUDGET_TOKEN_FILE")
        return self.path / (expanded(elsewhere) if elsewhere else f"{kind}-token")

    def secret(self, path: Path) -> str:
        """The word in a file, which is made on first use."""
        if not path.exists():
            with self._lock("tokens.lock"):
                if not path.exists():
                    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                    write_private(path, f"{secrets.token_urlsafe(32)}\n".encode())
        return _checked(path.read_text(encoding="utf-8-sig", errors="replace").strip(), str(path))

    def address(self) -> str | None:
        """The origin of the bridge that runs on this home, such as http://127.0.0.1:8000, if one does."""
        if not self._address.exists():
            return None
        try:
            with self.claim(patience=0):
                return None
        except AlreadyRunning:
            return self._advertised()

    @contextmanager
    def claim(self, patience: float = _PATIENCE_SECONDS) -> Iterator[None]:
        """Be the only bridge on this home. The system takes the claim back if the process dies."""
        lock = self._lock("bridge.lock")
        try:
            lock.acquire(timeout=patience)
        except filelock.Timeout:
            at = f", at {address}" if (address := self._advertised()) else ""
            raise AlreadyRunning(
                f"A bridge is already running on the home {self.path}{at}. "
                "Use that one, stop it, or set ONCEWAY_HOME to another folder."
            ) from None
        try:
            self.withdraw()
            yield
        finally:
            self.withdraw()
            lock.release()

    def advertise(self, origin: str) -> None:
        """Tell commands where the bridge that holds the claim can be reached."""
        write_private(self._address, origin.encode())

    def withdraw(self) -> None:
        """No command is to find the bridge any more."""
        self._address.unlink(missing_ok=True)
        self.bridge_state.unlink(missing_ok=True)

    @property
    def _address(self) -> Path:
        return self.path / "address"

    def _advertised(self) -> str | None:
        try:
            return self._address.read_text(encoding="utf-8")
        except FileNotFoundError:
            return None

    def _lock(self, name: str) -> filelock.BaseFileLock:
        return filelock.FileLock(self.path / name, mode=0o600, thread_local=False)


def _checked(token: str, source: str) -> str:
    if not is_credential(token):
        raise Problem(
            f"The token in {source} must be one word of printable ASCII. Remove it to get a new one."
        )
    return token
