"""`onceway prune`."""

import shutil
from pathlib import Path

from onceway._accounts.queue import archives_of
from onceway._app.context import Context
from onceway._cli.output import confirm, emit, say
from onceway._cli.parameters import Given, Json, Yes
from onceway._core.limits import MIB
from onceway._providers.allowance import AccountSettings
from onceway._store import accounts, bodies, events, in_place
from onceway._store.connection import StoreError
from onceway._store.spare import Spare
from onceway._system.archives import Archives

# Those that take the least writing go first, and so make room for the rest.
_PARTS = {
    "evidence": bodies.prune_evidence,
    "requests": bodies.prune_requests,
    "rejected_replies": bodies.prune_rejected_replies,
}
_NO_ROOM = 16 * MIB
_RISK = (
    "The disk is so full that the store can only be rewritten in place, where a power cut could damage it. "
    "Freeing a few megabytes first avoids that. Rewrite it now?"
)


def prune(*, yes: Yes = False, json: Json = False, context: Given) -> None:
    """Remove evidence of failures, rejected replies, kept requests and archives. The ledger stays.

    Example: `onceway prune --yes`
    """
    folders = {Archives(context.home.archives)}
    for settings in context.config.providers.values():
        if isinstance(settings, AccountSettings):
            folders.add(archives_of(settings, context.home))
    confirm(
        "Remove all evidence and archives? `recheck` and `history import` need them for past stops.", yes=yes
    )
    Spare(context.home.store).release()  # opening the store takes room too
    removed = {"archives": sum(archives.prune() for archives in folders), **dict.fromkeys(_PARTS, 0)}
    try:
        named = _prune_store(context, removed)
    except StoreError:
        if not isinstance(store := context.store, Path) or shutil.disk_usage(store).free > _NO_ROOM:
            raise
        confirm(_RISK, yes=yes)
        cleared = in_place.clear(store)
        removed |= {name: removed[name] + cleared.get(name, 0) for name in _PARTS}
        named = _prune_store(context, removed)
    removed["archives"] += sum(archives.prune() for archives in named - folders)
    if json:
        emit(removed)
    else:
        say(
            "Removed "
            + ", ".join(f"{name.replace('_', ' ')}: {count}" for name, count in removed.items())
            + "."
        )


def _prune_store(context: Context, removed: dict[str, int]) -> set[Archives]:
    """Adds to the counts in `removed`. Returns the folders that the store knows of archives in."""
    with context.database() as database:
        for name, remove in _PARTS.items():
            with database.deleting() as tx:
                count = remove(tx)
            removed[name] += count
        with database.deleting() as tx:
            events.append(tx, context.clock.now(), "", "prune")
            return {Archives(Path(path).parent) for path in accounts.archives(tx)}
