"""A provider's or a token's caps against its meters: the check before sending, and the gauges."""

from collections.abc import Mapping
from decimal import Decimal

from msgspec import Struct

from onceway._pricing import caps, money
from onceway._pricing.caps import WINDOWS, Held, Shortfall
from onceway._pricing.prices import Prices
from onceway._pricing.settings import Budget
from onceway._store import meters
from onceway._store.database import Tx
from onceway._store.meters import PROVIDER, TOKEN, Scope, Session, Window
from onceway._store.tokens import Token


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
        window = Window(PROVIDER, session.provider, currency, WINDOWS[name]) if name in WINDOWS else None
        held = meters.advance(tx, window, now) if window else in_session
        shortfalls += _shortfall(tx, name, limit, window, held, worst, now)
    if shortfalls:
        raise caps.too_costly(session.provider, currency, worst, shortfalls)


def check_token(tx: Tx, token: Token, model: str, prices: Prices | None, worst: int, now: float) -> None:
    """Raises Stop unless its budget has room. Its meters are kept up even without one, ready for a cap."""
    names = token.name, token.id
    if token.budget and not prices:
        raise caps.token_unpriced(names, model)
    if not prices or not worst:
        return
    currency, shortfalls = prices.currency, []
    if token.budget and currency not in token.budget:
        raise caps.token_lacks_currency(names, currency, worst)
    for name, seconds in WINDOWS.items():
        held = meters.advance(tx, window := Window(TOKEN, token.name, currency, seconds), now)
        if (limit := token.budget.get(currency, {}).get(name)) is not None:
            shortfalls += _shortfall(tx, name, limit, window, held, worst, now)
    if shortfalls:
        raise caps.token_too_costly(names, currency, worst, shortfalls)


def gauges(tx: Tx, provider: str, currency: str, budget: Budget, now: float) -> list[Gauge]:
    """The day's and the month's always; a session's only if they are set. It writes nothing."""
    found = _rolling(tx, PROVIDER, provider, currency, caps.money_caps(budget), now)
    if budget.cost_per_session is None and budget.generations_per_session is None:
        return found
    latest = meters.latest_session(tx, provider)
    held, generations = meters.of_session(tx, latest, currency) if latest else (Held(), 0)
    session = latest.session if latest else None
    if budget.cost_per_session is not None:
        found.append(_gauge("cost_per_session", currency, budget.cost_per_session, held, session))
    if (most := budget.generations_per_session) is not None:
        found.append(
            Gauge("generations_per_session", "generations", str(most), str(generations), "0", session)
        )
    return found


def token_gauges(tx: Tx, token: Token, now: float) -> list[Gauge]:
    """In each currency that it has a cap in or has used. It writes nothing."""
    return [
        gauge
        for currency in sorted({*token.budget, *meters.currencies_of(tx, token.name)})
        for gauge in _rolling(tx, TOKEN, token.name, currency, token.budget.get(currency, {}), now)
    ]


def _shortfall(
    tx: Tx, name: str, limit: Decimal, window: Window | None, held: Held, worst: int, now: float
) -> list[Shortfall]:
    """Empty if the cap has room."""
    lacking = held.total + worst - money.billionths(limit)
    if lacking <= 0 or not worst:
        return []
    wait = meters.freed_by(tx, window, now, lacking) - now if window and lacking <= held.total else None
    return [Shortfall(name, limit, held, wait)]


def _rolling(
    tx: Tx, scope: Scope, whose: str, currency: str, limits: Mapping[str, Decimal], now: float
) -> list[Gauge]:
    return [
        _gauge(
            name,
            currency,
            limits.get(name),
            meters.read(tx, Window(scope, whose, currency, seconds), now).held,
        )
        for name, seconds in WINDOWS.items()
    ]


def _gauge(name: str, currency: str, limit: Decimal | None, held: Held, session: str | None = None) -> Gauge:
    shown = None if limit is None else money.text(limit)
    return Gauge(name, currency, shown, money.text_of(held.spent), money.text_of(held.reserved), session)
