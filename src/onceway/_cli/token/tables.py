"""The named tokens, for a terminal."""

from collections.abc import Iterator, Sequence

from onceway._cli.output import moment, say, table
from onceway._operator.reports.tokens import Holder

_COLUMNS = ("token", "added", "revoked", "requests", "cap", "limit", "spent", "reserved", "in")


def show(holders: Sequence[Holder]) -> None:
    if not holders:
        say("There is no named token. To make one, run `onceway token add NAME`.")
        return
    table(_COLUMNS, (row for holder in holders for row in _rows(holder)))
    say("\nRequests are those of the last 30 days. `onceway usage --by token` has the rest.")


def _rows(holder: Holder) -> Iterator[tuple[object, ...]]:
    times = (moment(each.timestamp()) if each else None for each in (holder.created_at, holder.revoked_at))
    head = (holder.name, *times, f"{sum(each.requests for each in holder.usage):,}")
    caps = [(cap.name, cap.limit or "none", cap.spent, cap.reserved, cap.unit) for cap in holder.caps]
    for place, cap in enumerate(caps or [(None, "none", None, None, None)]):
        yield (*(("",) * len(head) if place else head), *cap)
