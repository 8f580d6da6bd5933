"""An account's six counters: check them, charge them, and reset them."""

import hashlib
import hmac
from collections.abc import Iterator, Mapping

from msgspec import Struct

from onceway._accounts import rolling
from onceway._accounts.rolling import WINDOWS, Shortfall
from onceway._core import jsonio
from onceway._core.clock import DAY, MINUTE
from onceway._core.errors import Problem
from onceway._providers.allowance import COUNTERS, Allowance
from onceway._store import accounts, attempts, events
from onceway._store.database import Tx

Spend = Mapping[str, int]  # by counter

_STAMP_DIGITS = 12


class Counter(Struct, frozen=True):
    name: str
    used: int
    limit: int
    room_at: float | None  # when one more fits; None if it does now


def counters(tx: Tx, provider: str, allowance: Allowance, now: float) -> list[Counter]:
    found = []
    for _, name, window, times in _windows(tx, provider, now):
        limit = getattr(allowance, name)
        at = rolling.room_at(times, limit, 1, window, now)
        found.append(Counter(name, len(times), limit, None if at == now else at))
    return found


def require(tx: Tx, provider: str, allowance: Allowance, spend: Spend, now: float) -> None:
    """Raises Stop unless all of `spend` fits. The account stays locked until the commit."""
    accounts.lock(tx, provider)
    shortfalls = []
    for counter, name, window, times in _windows(tx, provider, now):
        needed = spend.get(counter, 0)
        if (at := rolling.room_at(times, getattr(allowance, name), needed, window, now)) != now:
            shortfalls.append(Shortfall(name, len(times), needed, at and at - now))
    if shortfalls:
        raise rolling.spent(provider, allowance, shortfalls)


def charge(
    tx: Tx, provider: str, allowance: Allowance, counted: tuple[str, ...], attempt: str, now: float
) -> None:
    require(tx, provider, allowance, dict.fromkeys(counted, 1), now)
    for counter in counted:
        events.append(tx, now, provider, counter, attempt)


def void(tx: Tx, provider: str, attempt: str, now: float) -> None:
    """Not one byte of this attempt reached the site."""
    events.append(tx, now, provider, events.VOID, attempt)


def before_reset(tx: Tx, provider: str, allowance: Allowance, now: float) -> tuple[list[Counter], str]:
    """The spend to show, and a revision that stands for it, for the limits, and for this moment."""
    _check_resettable(tx, provider)
    return counters(tx, provider, allowance, now), _revision(tx, provider, allowance, int(now * 1000))


def reset(tx: Tx, provider: str, allowance: Allowance, shown: str, now: float) -> None:
    accounts.lock(tx, provider)
    _check_resettable(tx, provider)
    try:
        shown_at = int(shown[:_STAMP_DIGITS], 16)
    except ValueError:
        shown_at = 0
    again = f"so nothing was reset. Run `onceway budget reset {provider}` again."
    if not 0 <= now - shown_at / 1000 <= MINUTE:
        raise Problem(f"The confirmation did not come within a minute, {again}")
    if not hmac.compare_digest(
        shown.encode(errors="replace"), _revision(tx, provider, allowance, shown_at).encode()
    ):
        raise Problem(f"The spend or the limits changed after they were shown, {again}")
    events.append(tx, now, provider, "reset")
    accounts.update(tx, provider, counted_from=events.last(tx, provider))


def _check_resettable(tx: Tx, provider: str) -> None:
    for attempt in attempts.unsettled(tx):
        if attempt.provider == provider:
            way = f"Run `onceway continue {attempt.id}` first." if attempt.ended_at else "Let it end first."
            raise Problem(f"Attempt {attempt.id} is {attempt.state}, so nothing was reset. {way}")


def _revision(tx: Tx, provider: str, allowance: Allowance, milliseconds: int) -> str:
    state = jsonio.dumps((provider, events.last(tx, provider), allowance, milliseconds))
    return f"{milliseconds:0{_STAMP_DIGITS}x}{hashlib.sha256(state).hexdigest()[_STAMP_DIGITS:]}"


def _windows(tx: Tx, provider: str, now: float) -> Iterator[tuple[str, str, float, list[float]]]:
    after = accounts.get(tx, provider).counted_from
    for counter in COUNTERS:
        times = events.times(tx, provider, counter, since=now - DAY, after=after)
        for label, window in WINDOWS.items():
            yield counter, f"{counter}_per_{label}", window, [at for at in times if at > now - window]
