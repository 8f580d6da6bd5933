"""Faults of the bridge's own: a store that fails, and a decoder that is behind the times."""

import sqlite3
from contextlib import ExitStack, contextmanager
from unittest import mock

from onceway._engine import commits
from onceway._store.database import Database
from onceway._store.group_commit import GroupCommit
from onceway._store.sqlite import failure
from onceway._toolcalls.judge import Rejected


def states(tx):
    return [state for (state,) in tx.all("SELECT state FROM attempts ORDER BY seq")]


class FailingStore:
    """Transaction number `at` fails, before or after its commit. With `for_good`, so does each later one.

    For good, it is a crash: nothing more reaches the disk, and nothing more is sent without a record.
    With `moves`, only those count that move an attempt. Notes join one transaction or another by chance.
    """

    def __init__(self, at, *, committed=False, for_good=True, moves=False):
        self.at, self.committed, self.for_good, self.moves = at, committed, for_good, moves
        self.count, self.failed = 0, False

    def __enter__(self):
        real = Database.transaction

        @contextmanager
        def transaction(database, *, write=True, **options):
            lands = self.committed and not self.failed
            with real(database, write=write, **options) as tx:
                before = self.moves and states(tx)
                yield tx
                counts = write and (not self.moves or states(tx) != before)
                due = (counts and self.count == self.at) or (write and self.failed and self.for_good)
                self.count += counts
                if due and not lands:
                    self._fail(database)
            if due:
                self._fail(database)

        self._patches = ExitStack()
        self._patches.enter_context(mock.patch.object(Database, "transaction", transaction))
        if self.for_good:
            self._patches.enter_context(mock.patch.object(commits, "PATIENCE", 0))
        return self

    def __exit__(self, *error):
        self._patches.close()

    def _fail(self, database):
        self.failed = True
        raise failure(database.name, sqlite3.OperationalError("disk I/O error"))


def older_decoder():
    """While this lasts, every reply is rejected, as by a release that could not yet read it."""
    rejected = Rejected("invalid_tool_response", "the markup cannot be read")
    return mock.patch("onceway._engine.verdicts.judge", return_value=rejected)


@contextmanager
def editing(home):
    """The store, opened as someone with the sqlite3 shell would."""
    connection = sqlite3.connect(home / "onceway.db")
    try:
        with connection:
            yield connection
    finally:
        connection.close()


def every_group_run_again():
    """As when each operation that allows it shares its commit with one that raises."""
    commit = GroupCommit._commit

    def refusing(tx):
        raise LookupError

    def with_another(self, group):
        return commit(self, [*group, group[0]._replace(operation=refusing)])[:-1]

    return mock.patch.object(GroupCommit, "_commit", with_another)
