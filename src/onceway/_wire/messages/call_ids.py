"""A call's id in Messages has few characters to choose from, and is unique in its whole history.

Providers' ids need be neither: `functions.read:0` may come in every reply, and Claude Code drops a call
whose id it has seen. Such an id is wrapped for the client, and unwrapped when it comes back.
"""

import re
from collections.abc import Collection

_VALID = re.compile(r"[A-Za-z0-9_-]+")
_WRAPPED = re.compile(r"toolu_ow[0-9]+_((?:[0-9a-f]{2})+)")


def outward(id: str, used: Collection[str]) -> str:
    """`used` has the ids of the history, as the client knows them."""
    if _VALID.fullmatch(id) and not _WRAPPED.fullmatch(id) and id not in used:
        return id
    number, spelt = len(used), id.encode(errors="surrogatepass").hex()
    while (wrapped := f"toolu_ow{number}_{spelt}") in used:
        number += 1
    return wrapped


def inward(id: str) -> str:
    if found := _WRAPPED.fullmatch(id):
        try:
            return bytes.fromhex(found[1]).decode(errors="surrogatepass")
        except UnicodeError:
            pass
    return id
