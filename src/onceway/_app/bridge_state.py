"""What a running bridge has in force, in a file of the home, for commands to compare with their view."""

import hashlib
import secrets
from collections.abc import Sequence
from contextlib import closing, suppress
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct

from onceway._system.files import write_private
from onceway._system.home import Home

_SECONDS = 3


class ProviderState(Struct, frozen=True):
    kind: str
    salt: str
    credentials: str  # a hash
    fault: str | None = None  # of its plug-in

    @classmethod
    def of(cls, kind: str, credentials: Sequence[str], fault: str | None = None) -> "ProviderState":
        salt = secrets.token_hex(16)
        return cls(kind, salt, _hash(salt, credentials), fault)

    def holds(self, credentials: Sequence[str]) -> bool:
        return _hash(self.salt, credentials) == self.credentials


class BridgeState(Struct, frozen=True):
    providers: dict[str, ProviderState]
    fault: str | None  # why the files as they are now are not in force
    needs_restart: list[str]


def write(home: Home, state: BridgeState) -> None:
    with suppress(OSError):  # a full disk must not stop a bridge
        write_private(home.bridge_state, msgspec.json.encode(state))


def read(home: Home) -> BridgeState | None:
    """None if no bridge runs, or one of an earlier release."""
    with suppress(OSError, ValueError):
        return (
            msgspec.json.decode(home.bridge_state.read_bytes(), type=BridgeState) if home.address() else None
        )
    return None


def latest(home: Home) -> BridgeState | None:
    """With an edit of a moment ago, which a bridge takes up before it answers any request. It blocks."""
    from http.client import HTTPConnection, HTTPException  # which `status` need not wait for

    if address := home.address():
        connection = HTTPConnection(urlsplit(address).netloc, timeout=_SECONDS)
        with closing(connection), suppress(OSError, HTTPException):
            connection.request("GET", "/healthz")
            connection.getresponse()
    return read(home)


def complaint(home: Home) -> str | None:
    """For a command that has just edited the settings."""
    state = latest(home)
    return not_taken_up(state.fault) if state and state.fault else None


def not_taken_up(fault: str) -> str:
    return f"The running bridge keeps its earlier settings until this is put right: {fault}"


def _hash(salt: str, credentials: Sequence[str]) -> str:
    return hashlib.sha256(repr((salt, *credentials)).encode(errors="backslashreplace")).hexdigest()
