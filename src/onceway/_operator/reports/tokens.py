"""The named tokens as commands show them. The names of these fields are public."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta

from msgspec import Struct

from onceway._core.clients import NAME
from onceway._core.errors import Problem
from onceway._ledger import caps, usage
from onceway._ledger.caps import Gauge
from onceway._pricing.report import Figures
from onceway._store import tokens
from onceway._store.database import Tx
from onceway._store.tokens import Token


class Holder(Struct, frozen=True):
    name: str
    id: str
    created_at: datetime
    revoked_at: datetime | None
    caps: list[Gauge]
    usage: list[Figures]  # for each currency, over the days that `usage` covers by default


def report(tx: Tx, now: float) -> list[Holder]:
    today, used = usage.day_of(now), defaultdict(list)
    for group in usage.report(tx, "token", today - timedelta(days=usage.DAYS - 1), today).groups:
        used[group.names[0]].append(group.figures)
    return [
        Holder(
            token.name,
            token.id,
            datetime.fromtimestamp(token.created_at, UTC),
            None if token.revoked_at is None else datetime.fromtimestamp(token.revoked_at, UTC),
            caps.token_gauges(tx, token, now),
            used[token.name],
        )
        for token in tokens.every(tx)
    ]


def named(tx: Tx, name: str) -> Token:
    """What is no name is not quoted, since it may be the token itself."""
    if not NAME.fullmatch(name):
        raise Problem("That is not a token's name. `onceway token list` has the names.")
    if not (token := tokens.find(tx, name)):
        raise Problem(f"There is no token named {name}. `onceway token list` has the names.")
    return token
