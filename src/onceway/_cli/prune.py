"""`onceway prune`."""

from pathlib import Path

from msgspec import structs

from onceway._accounts.queue import archives_of
from onceway._cli.output import confirm, emit, say
from onceway._cli.parameters import Given, Json, Yes
from onceway._providers.allowance import AccountSettings
from onceway._store import accounts, bodies, events
from onceway._system.archives import Archives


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
    with context.database() as database:
        with database.transaction() as tx:
            removed = structs.asdict(bodies.prune(tx))
            folders |= {Archives(Path(path).parent) for path in accounts.archives(tx)}
            events.append(tx, context.clock.now(), "", "prune")
        removed["archives"] = sum(archives.prune() for archives in folders)
        database.shrink()
    if json:
        emit(removed)
    else:
        say(
            "Removed "
            + ", ".join(f"{name.replace('_', ' ')}: {count}" for name, count in removed.items())
            + "."
        )
