"""Who may see the dashboard: a command issues a link, and the first browser to open it gets a pass."""

import secrets
from typing import NamedTuple

from onceway._core.clock import DAY, MINUTE
from onceway._store import passes
from onceway._store.database import Tx

LINK_SECONDS = 5 * MINUTE
PASS_SECONDS = 7 * DAY


class DashboardSession(NamedTuple):
    """In two halves. A browser sends a cookie to every port of a host, but keeps a key for one origin."""

    cookie: str
    key: str


def new_link(tx: Tx, now: float) -> str:
    passes.add(tx, "link", code := secrets.token_urlsafe(24), now, LINK_SECONDS)
    return code


def redeem(tx: Tx, code: str, now: float) -> DashboardSession | None:
    if not passes.use_up(tx, "link", code, now):
        return None
    issued = DashboardSession(secrets.token_urlsafe(24), secrets.token_urlsafe(24))
    passes.add(tx, "cookie", issued.cookie, now, PASS_SECONDS)
    passes.add(tx, "browser", " ".join(issued), now, PASS_SECONDS)
    return issued


def admits(tx: Tx, shown: DashboardSession, now: float) -> bool:
    return passes.holds(tx, "browser", " ".join(shown), now)


def knows(tx: Tx, cookie: str, now: float) -> bool:
    """Whether this is the cookie of a pass. By itself it opens nothing."""
    return passes.holds(tx, "cookie", cookie, now)
