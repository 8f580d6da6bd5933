"""The pairing key, which the exported script holds; and the tickets of tabs that a person has handed over."""

import hmac
import secrets
from dataclasses import dataclass, field
from pathlib import Path

from onceway._core.errors import Problem
from onceway._system.home import Home

_SHORTEST = 32


@dataclass(frozen=True)
class Pairing:
    key: str = field(repr=False)

    @classmethod
    def of(cls, home: Path) -> "Pairing":
        """The key is made on first use."""
        path = home / "pairing-key"
        key = Home(home).secret(path)
        if len(key) < _SHORTEST:
            raise Problem(
                f"{path} holds no usable key. Remove it, and run `onceway userscript --output DIR`."
            )
        return cls(key)

    def accepts(self, key: str) -> bool:
        return _same(key, self.key)

    def ticket(self, site: str, name: str | None = None) -> str:
        """Signed, so that it outlives the bridge, and a page cannot make one up in the person's place."""
        name = name or secrets.token_hex(16)
        signed = f"{site} {name}".encode(errors="replace")
        return f"{name}.{hmac.digest(self.key.encode(), signed, 'sha256').hex()}"

    def issued(self, site: str, ticket: str) -> bool:
        return _same(ticket, self.ticket(site, ticket.partition(".")[0]))


def _same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode(errors="replace"))
