"""Booking attempts: the worst case before sending, and what is known afterwards.

Everything here runs inside the caller's transaction. An attempt whose outcome is unknown needs no call: it
keeps its reservation. A call for an attempt that was never booked does nothing.
"""

from collections.abc import Callable
from typing import NamedTuple

import msgspec
from msgspec import structs

from onceway._core import clients
from onceway._core.clock import MINUTE
from onceway._core.errors import Problem
from onceway._core.replies import RawReply
from onceway._core.settings import ProviderSettings
from onceway._ledger import caps
from onceway._ledger.bookings import Booking, bookings, read_prices
from onceway._ledger.caps import Gauge
from onceway._ledger.entries import Entry, input_bound, starts_turn, turn_of
from onceway._pricing import billing, money
from onceway._pricing.caps import WINDOWS, Held, money_caps, unpriced
from onceway._pricing.pricelist import PriceList
from onceway._pricing.prices import Prices, deepseek_output
from onceway._pricing.settings import ApiSettings, Budget
from onceway._store import accounts, ledger, meters, tokens, totals
from onceway._store.database import Tx

__all__ = [
    "Booking",
    "Entry",
    "Gauge",
    "Ledger",
    "bookings",
    "delivered_calls",
    "input_bound",
    "settle",
    "shrink",
    "turn_of",
    "void",
]

_NO_CAPS = Budget()
_LONGEST_NAME = 256  # it becomes part of a key, which PostgreSQL holds to 2,700 bytes
_TIDY_EVERY = 512  # attempts


class _Quote(NamedTuple):
    prices: Prices | None = None
    stored: str | None = None
    longest_output: int | None = 0


class Ledger:
    """One provider's. An account has no prices and no caps here, so `budget` is not called for it."""

    def __init__(self, provider: str, settings: ProviderSettings, budget: Callable[[], Budget]) -> None:
        self._provider, self._budget = provider, budget
        self._list = PriceList(settings) if isinstance(settings, ApiSettings) else None
        self._quotes: dict[str, _Quote] = {}
        self._minute = 0.0
        self._booked = 0

    def warm(self) -> None:
        if self._list and not self._list.exists():
            raise Problem(
                f'`providers.{self._provider}.price_list` must be "deepseek", "free", '
                'or the id of a provider in genai-prices, such as "openai" or "openrouter".'
            )

    def reserve(self, tx: Tx, entry: Entry, now: float) -> None:
        """Book the attempt at today's prices. Raises Stop if a cap has no room for its worst case."""
        prices, stored, longest = self._quote(entry.model, now)
        if longest is None:
            longest = deepseek_output(entry.thinking, entry.effort)
        longest = entry.output_limit.most(longest)
        worst = money.billionths(prices.worst_case(entry.input_bound, longest)) if prices else 0
        if entry.client != clients.OWNER:
            token = tokens.get(tx, entry.client)
            if token.revoked_at is not None:  # since its request came in
                raise clients.revoked()
            caps.check_token(tx, token, entry.model, prices, worst, now)
        session = meters.Session(self._provider, entry.client, _storable(entry.session))
        if self._list and (budget := self._budget()) != _NO_CAPS:
            if not prices and money_caps(budget):
                raise unpriced(self._provider, entry.model, self._list.currency, budget)
            accounts.lock(tx, self._provider)
            caps.check(tx, session, self._list.currency, budget, worst, now)
        if self._booked % _TIDY_EVERY == 0:
            self._tidy(tx, now)
        self._booked += 1
        turn = clients.own(entry.client, entry.turn)
        has_turn, has_step = ledger.seen(tx, turn, entry.step)
        opening = ledger.Opening(
            attempt=entry.attempt,
            at=now,
            provider=self._provider,
            model=_storable(entry.model)[:_LONGEST_NAME],
            client=entry.client,
            session=session.session,
            turn=turn,
            step=entry.step,
            opens_step=int(not has_step),
            opens_turn=int(not has_step and (not has_turn or starts_turn(entry))),
            messages=entry.messages,
            input_bound=entry.input_bound,
            output_bound=longest,
            currency=prices.currency if prices else "",
            prices=stored,
            reserved=worst,
        )
        ledger.insert(tx, opening)

    def gauges(self, tx: Tx, now: float) -> list[Gauge]:
        return caps.gauges(tx, self._provider, self._list.currency, self._budget(), now) if self._list else []

    def _quote(self, model: str, now: float) -> _Quote:
        """Prices change only on the minute, so each model's are looked up once in a minute."""
        if not self._list:
            return _Quote()
        if (minute := now // MINUTE) != self._minute:
            self._minute, self._quotes = minute, {}
        if model not in self._quotes:
            prices = self._list.prices(model, now)
            stored = msgspec.json.encode(prices).decode() if prices else None
            self._quotes[model] = _Quote(prices, stored, self._list.longest_output(model, now))
        return self._quotes[model]

    def _tidy(self, tx: Tx, now: float) -> None:
        """Keep reports quick, and the meters ready for a cap that is set at any time."""
        totals.fold(tx, now)
        if self._list:
            accounts.lock(tx, self._provider)
            for seconds in WINDOWS.values():
                meters.advance(
                    tx, meters.Window(meters.PROVIDER, self._provider, self._list.currency, seconds), now
                )


def settle(tx: Tx, attempt: str, raw: RawReply) -> None:
    """A known cost takes the reservation's place. An unknown one keeps it, or raises it to fit."""
    if not (line := ledger.find(tx, attempt)):
        return
    prices = read_prices(line.prices)
    bill = billing.bill(raw.usage, line.model, prices)
    if bill.amount is not None:
        held = Held(money.billionths(bill.amount), 0)
    elif raw.usage and prices:
        held = Held(0, max(line.reserved, money.billionths(billing.largest_reading(raw.usage, prices))))
    else:
        held = Held(0, line.reserved)
    micro, pico = money.split(bill.amount) if bill.amount else (0, 0)
    off_peak, peak = map(money.billionths, bill.baseline) if bill.baseline else (None, None)
    ledger.amend(
        tx,
        line,
        held,
        bill.state,
        usage=msgspec.json.encode(raw.usage).decode() if raw.usage else None,
        reported_model=raw.model and _storable(raw.model),
        fingerprint=raw.fingerprint and _storable(raw.fingerprint),
        basis=bill.basis,
        cost_micro=micro,
        cost_pico=pico,
        baseline_off_peak=off_peak,
        baseline_peak=peak,
        **structs.asdict(bill.tokens),
    )


def delivered_calls(tx: Tx, attempt: str, count: int) -> None:
    if count:
        ledger.note_calls(tx, attempt, count)


def void(tx: Tx, attempt: str) -> None:
    """The provider refused, so nothing was generated."""
    if line := ledger.find(tx, attempt):
        ledger.amend(tx, line, Held(), "void")


def shrink(tx: Tx, attempt: str, output_bytes: int) -> None:
    """The generation was closed early. Its usage stays unknown, but it cannot have reached its limit."""
    if (line := ledger.find(tx, attempt)) and (prices := read_prices(line.prices)):
        output = min(output_bytes, line.output_bound)
        worst = min(line.reserved, money.billionths(prices.worst_case(line.input_bound, output)))
        ledger.amend(tx, line, Held(line.spent, worst), line.usage_state, output_bound=output)


def _storable(text: str) -> str:
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
