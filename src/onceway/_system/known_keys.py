"""Fingerprints of the credentials that this home's bridges have held, so that any command can mask them."""

from collections.abc import Sequence
from contextlib import suppress

import msgspec

from onceway._core.fingerprints import Fingerprint
from onceway._system.files import write_private
from onceway._system.home import Home

_FILE = "key-fingerprints"
_KEPT = 500


def read(home: Home) -> list[Fingerprint]:
    with suppress(OSError, ValueError):
        return msgspec.json.decode((home.path / _FILE).read_bytes(), type=list[Fingerprint])
    return []


def add(home: Home, fingerprints: Sequence[Fingerprint]) -> None:
    """A full disk must not stop a bridge from starting."""
    earlier = read(home)
    if not set(fingerprints) <= set(earlier):
        kept = [*dict.fromkeys([*fingerprints, *earlier])][:_KEPT]
        with suppress(OSError):
            write_private(home.path / _FILE, msgspec.json.encode(kept))
