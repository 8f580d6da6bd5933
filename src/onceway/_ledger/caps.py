"""A provider's or a token's caps against its meters: the check before sending, and the gauges."""

from collections.abc import Callable, Mapping
from decimal import Decimal

from msgspec import Struct

from onceway._pricing import caps, money
from onceway._pricing.caps import WINDOWS, Held, Shortfall, Worst, together
from onceway._pricing.settings import Budget
from onceway._store import ledger, meters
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


class _Meter(Struct, frozen=True):
    """What one cap counts."""

    held: Held
    windows: list[Window]  # none for a session's
    counts: Callable[[ledger.Line], bool]


def check(tx: Tx, session: Session, budget: Budget, worst: Worst, now: float) -> None:
    """Raises Stop unless every cap has room. A request that names no session is a session of its own."""
    provider, in_session, generations = session.provider, Held(), 0
    if session.session and (budget.cost_per_session, budget.generations_per_session) != (None, None):
        meters.lock(tx, PROVIDER, provider)
        in_session, generations = meters.of_session(tx, session, worst.currency)
    if budget.generations_per_session is not None and generations >= budget.generations_per_session:
        raise caps.too_many(provider, budget.generations_per_session, generations)
    limits, shortfalls = caps.money_caps(budget), []
    others = _other_currencies(tx, provider, worst.currency) if limits.keys() & WINDOWS else []
    for name, limit in limits.items():
        if name in WINDOWS:
            windows = _windows(PROVIDER, provider, [worst.currency, *others], WINDOWS[name])
            meter = _Meter(
                _held(tx, windows, now, meters.advance), windows, lambda line: line.provider == provider
            )
        else:
            meter = _Meter(
                in_session, [], lambda line: Session(line.provider, line.client, line.session) == session
            )
        shortfalls += _shortfall(tx, name, limit, meter, worst, now)
    if shortfalls:
        raise caps.too_costly(provider, worst, shortfalls)


def check_token(tx: Tx, token: Token, worst: Worst, now: float) -> None:
    """Raises Stop unless its budget has room. Its meters are kept up even without one, ready for a cap."""
    if not worst.amount:
        return
    names, currency, shortfalls = (token.name, token.id), worst.currency, []
    if token.budget and currency not in token.budget:
        raise caps.token_lacks_currency(names, currency, worst.amount)
    for name, seconds in WINDOWS.items():
        held = meters.advance(tx, window := Window(TOKEN, token.name, currency, seconds), now)
        if (limit := token.budget.get(currency, {}).get(name)) is not None:
            meter = _Meter(
                held, [window], lambda line: (line.client, line.currency) == (token.name, currency)
            )
            shortfalls += _shortfall(tx, name, limit, meter, worst, now)
    if shortfalls:
        raise caps.token_too_costly(names, worst, shortfalls)


def gauges(tx: Tx, provider: str, currency: str, budget: Budget, now: float) -> list[Gauge]:
    """The day's and the month's always; a session's only if they are set. It writes nothing."""
    limits, others = caps.money_caps(budget), _other_currencies(tx, provider, currency)
    found = _rolling(tx, PROVIDER, provider, [currency, *others], limits, now)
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
        for currency in sorted({*token.budget, *meters.currencies_of(tx, TOKEN, token.name)})
        for gauge in _rolling(tx, TOKEN, token.name, [currency], token.budget.get(currency, {}), now)
    ]


def _shortfall(tx: Tx, name: str, limit: Decimal, meter: _Meter, worst: Worst, now: float) -> list[Shortfall]:
    """Empty if the cap has room."""
    lacking = meter.held.total + worst.amount - money.billionths(limit)
    if lacking <= 0 or not worst.amount:
        return []
    if lacking > meter.held.total:
        return [Shortfall(name, limit, meter.held, None, crowded=False)]
    running = together(
        Held(0, line.reserved).exchanged(line.currency, worst.currency)
        for line in ledger.running(tx)
        if line.reserved and meter.counts(line)
    )
    freed = _freed_by(tx, meter.windows, now, lacking) - now if meter.windows else None
    return [Shortfall(name, limit, meter.held, freed, crowded=lacking <= running.reserved)]


def _freed_by(tx: Tx, windows: list[Window], now: float, lacking: int) -> float:
    """What was spent in an earlier currency is the first to leave."""
    present, *earlier = windows
    for window in earlier:
        held = _peek(tx, window, now).exchanged(window.currency, present.currency).total
        if held >= lacking:
            amount = Held(lacking).exchanged(present.currency, window.currency).total
            return meters.freed_by(tx, window, now, amount)
        lacking -= held
    return meters.freed_by(tx, present, now, lacking)


def _other_currencies(tx: Tx, provider: str, currency: str) -> list[str]:
    """What a provider spent before its `currency` was changed still counts."""
    return [each for each in meters.currencies_of(tx, PROVIDER, provider) if each != currency]


def _windows(scope: Scope, whose: str, currencies: list[str], seconds: int) -> list[Window]:
    return [Window(scope, whose, currency, seconds) for currency in currencies]


def _held(tx: Tx, windows: list[Window], now: float, read: Callable[[Tx, Window, float], Held]) -> Held:
    """In the first one's currency."""
    return together(read(tx, each, now).exchanged(each.currency, windows[0].currency) for each in windows)


def _peek(tx: Tx, window: Window, now: float) -> Held:
    return meters.read(tx, window, now).held


def _rolling(
    tx: Tx, scope: Scope, whose: str, currencies: list[str], limits: Mapping[str, Decimal], now: float
) -> list[Gauge]:
    return [
        _gauge(
            name,
            currencies[0],
            limits.get(name),
            _held(tx, _windows(scope, whose, currencies, seconds), now, _peek),
        )
        for name, seconds in WINDOWS.items()
    ]


def _gauge(name: str, currency: str, limit: Decimal | None, held: Held, session: str | None = None) -> Gauge:
    shown = None if limit is None else money.text(limit)
    return Gauge(name, currency, shown, money.text_of(held.spent), money.text_of(held.reserved), session)
