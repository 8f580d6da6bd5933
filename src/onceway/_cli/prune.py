"""`onceway prune`."""

from pathlib import Path

from onceway._accounts.queue import archives_of
from onceway._cli.output import confirm, emit, say
from onceway._cli.parameters import Given, Json, Yes
from onceway._providers.allowance import AccountSettings
from onceway._store import accounts, bodies, events
from onceway._store.spare import Spare
from onceway._system.archives import Archives

# Those that take the least writing go first, and so make room for the rest.
_PARTS = {
    "evidence": bodies.prune_evidence,
    "requests": bodies.prune_requests,
    "rejected_replies": bodies.prune_rejected_replies,
}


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
    removed = {"archives": sum(archives.prune() for archives in folders)}
    with context.database() as database:
        for name, remove in _PARTS.items():
            with database.deleting() as tx:
                removed[name] = remove(tx)
        with database.deleting() as tx:
            elsewhere = {Archives(Path(path).parent) for path in accounts.archives(tx)} - folders
            events.append(tx, context.clock.now(), "", "prune")
    removed["archives"] += sum(archives.prune() for archives in elsewhere)
    if json:
        emit(removed)
    else:
        say(
            "Removed "
            + ", ".join(f"{name.replace('_', ' ')}: {count}" for name, count in removed.items())
            + "."
        )
