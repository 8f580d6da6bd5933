"""An API provider's caps against its meters: the check before sending, and the gauges that people read."""

from decimal import Decimal

from msgspec import Struct

from onceway._ledger import caps, money
from onceway._ledger.caps import WINDOWS, Held, Shortfall
from onceway._ledger.settings import Budget
from onceway._store import meters
from onceway._store.database import Tx
from onceway._store.meters import Session, Window


class Gauge(Struct, frozen=True):
    """The figures are decimal strings. A session's cap shows the session that was active last."""

    name: str  # the cap's key in the config
    unit: str  # a currency, or "generations"
    limit: str | None
    spent: str
    reserved: str
    session: str | None = None


def check(tx: Tx, session: Session, currency: str, budget: Budget, worst: int, now: float) -> None:
    """Raises Stop unless every cap has room. A request that names no session is a session of its own."""
    in_session, generations = Held(), 0
    if session.session and (budget.cost_per_session, budget.generations_per_session) != (None, None):
        in_session, generations = meters.of_session(tx, session, currency)
    if budget.generations_per_session is not None and generations >= budget.generations_per_session:
        raise caps.too_many(session.provider, budget.generations_per_session, generations)
    shortfalls = []
    for name, limit in caps.money_caps(budget).items():
        window = Window(session.provider, currency, WINDOWS[name]) if name in WINDOWS else None
        held = meters.advance(tx, window, now) if window else in_session
        lacking = held.total + worst - money.billionths(limit)
        if lacking > 0 and worst:
            wait = (
                meters.freed_by(tx, window, now, lacking) - now if window and lacking <= held.total else None
            )
            shortfalls.append(Shortfall(name, limit, held, wait))
    if shortfalls:
        raise caps.too_costly(session.provider, currency, worst, shortfalls)


def gauges(tx: Tx, provider: str, currency: str, budget: Budget, now: float) -> list[Gauge]:
    """The day's and the month's always; a session's only if they are set. It writes nothing."""

    def gauge(name: str, held: Held, session: str | None = None) -> Gauge:
        limit: Decimal | None = getattr(budget, name)
        shown = None if limit is None else money.text(limit)
        return Gauge(name, currency, shown, money.text_of(held.spent), money.text_of(held.reserved), session)

    found = [
        gauge(name, meters.read(tx, Window(provider, currency, seconds), now).held)
        for name, seconds in WINDOWS.items()
    ]
    if budget.cost_per_session is None and budget.generations_per_session is None:
        return found
    latest = meters.latest_session(tx, provider)
    held, generations = meters.of_session(tx, latest, currency) if latest else (Held(), 0)
    session = latest.session if latest else None
    if budget.cost_per_session is not None:
        found.append(gauge("cost_per_session", held, session))
    if (most := budget.generations_per_session) is not None:
        found.append(
            Gauge("generations_per_session", "generations", str(most), str(generations), "0", session)
        )
    return found
