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
from onceway._ledger import bounds, caps, exposure
from onceway._ledger.bookings import Booking, bookings, read_prices
from onceway._ledger.caps import Gauge
from onceway._ledger.entries import Entry, History, measured, starts_turn, turn_of
from onceway._ledger.exposure import Exposure
from onceway._pricing import billing, money
from onceway._pricing.caps import (
    WINDOWS,
    Held,
    Worst,
    money_caps,
    token_unlimited_tool,
    token_unpriced,
    unlimited_tool,
    unpriced,
)
from onceway._pricing.pricelist import PriceList
from onceway._pricing.prices import Prices, deepseek_output
from onceway._pricing.settings import ApiSettings, Budget
from onceway._store import ledger, meters, tokens, totals
from onceway._store.database import Tx
from onceway._store.tokens import Token

__all__ = [
    "Booking",
    "Entry",
    "Gauge",
    "History",
    "Ledger",
    "bookings",
    "delivered_calls",
    "measured",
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

    @property
    def costs_money(self) -> bool:
        return self.prices is not None and self.prices.source != "free"

    @property
    def has_write_prices(self) -> bool:
        rates = self.prices.rates if self.prices else ()
        return any(each.cache_write is not None or each.cache_write_1h is not None for each in rates)


class Ledger:
    """One provider's. An account has no prices and no caps here, so `budget` is not called for it."""

    def __init__(self, provider: str, settings: ProviderSettings, budget: Callable[[], Budget]) -> None:
        self._provider, self._budget = provider, budget
        self._list = PriceList(settings) if isinstance(settings, ApiSettings) else None
        self._currency = self._list.currency if self._list else ""
        self._quotes: dict[tuple[str, bool], _Quote] = {}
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
        quote, budget, token = (
            self._quote(entry.model, now, free=entry.free),
            self._caps(),
            _token(tx, entry.client),
        )
        exposed = (
            exposure.read(entry.body, priced_writes=quote.has_write_prices)
            if quote.costs_money
            else Exposure()
        )
        quote = self._extended(quote, exposed, now)
        prices, longest = quote.prices, quote.longest_output
        if longest is None:
            longest = deepseek_output(entry.thinking, entry.effort)
        capped = quote.costs_money and bool(money_caps(budget) or (token and token.budget))
        most = bounds.of(tx, entry, exposed, longest, capped=capped)
        amount = prices and prices.worst_case(
            most.input, most.output, exposed.tool_uses, hour=exposed.hour_cache
        )
        worst = Worst(money.billionths(amount) if amount else 0, self._currency, most.fills_window)
        session = meters.Session(self._provider, entry.client, _storable(entry.session))
        turn = clients.own(entry.client, entry.turn)
        seen = ledger.seen(tx, turn, entry.step)
        if token:
            if token.budget and not prices:
                raise token_unpriced((token.name, token.id), entry.model)
            if token.budget and exposed.unlimited_tool:
                raise token_unlimited_tool((token.name, token.id))
            caps.check_token(tx, token, worst, now)
        if budget != _NO_CAPS:
            if money_caps(budget) and not prices:
                raise unpriced(self._provider, entry.model, self._currency, budget)
            if money_caps(budget) and exposed.unlimited_tool:
                raise unlimited_tool(self._provider, budget)
            caps.check(tx, session, budget, worst, now)
        if self._booked % _TIDY_EVERY == 0:
            self._tidy(tx, now)
        self._booked += 1
        opening = ledger.Opening(
            attempt=entry.attempt,
            at=now,
            provider=self._provider,
            model=_storable(entry.model)[:_LONGEST_NAME],
            client=entry.client,
            session=session.session,
            turn=turn,
            step=entry.step,
            opens_step=int(not seen.step),
            opens_turn=int(not seen.step and (not seen.turn or starts_turn(entry))),
            messages=entry.messages,
            input_bound=most.input,
            output_bound=most.output,
            currency=prices.currency if prices else "",
            prices=quote.stored,
            reserved=worst.amount,
            purpose=entry.purpose,
            again=int(seen.generation),
            history=entry.history.key() if entry.history and quote.costs_money else None,
            sized_bound=entry.input_bound,
            hour_cache=int(exposed.hour_cache),
            tool_uses=exposed.tool_uses,
        )
        ledger.insert(tx, opening)

    def may_cap_money(self, client: str) -> bool:
        """A named token's own cap is in the store."""
        return client != clients.OWNER or bool(money_caps(self._caps()))

    def caps_money(self, tx: Tx, client: str) -> bool:
        token = _token(tx, client)
        return bool(money_caps(self._caps()) or (token and token.budget))

    def gauges(self, tx: Tx, now: float) -> list[Gauge]:
        return caps.gauges(tx, self._provider, self._list.currency, self._budget(), now) if self._list else []

    def _caps(self) -> Budget:
        return self._budget() if self._list else _NO_CAPS

    def _quote(self, model: str, now: float, *, free: bool = False) -> _Quote:
        """Prices change only on the minute, so each model's are looked up once in a minute."""
        if not self._list:
            return _Quote()
        if (minute := now // MINUTE) != self._minute:
            self._minute, self._quotes = minute, {}
        if not (quote := self._quotes.get((model, free))):
            quote = self._quotes[model, free] = _quoted(
                self._list.prices(model, now, free=free), self._list.longest_output(model, now)
            )
        return quote

    def _extended(self, quote: _Quote, exposed: Exposure, now: float) -> _Quote:
        """With the prices that only this request has."""
        prices = quote.prices
        if not (prices and (exposed.advisor or exposed.searches)):
            return quote
        advisor = (self._quote(exposed.advisor, now).prices or prices) if exposed.advisor else None
        extended = structs.replace(prices, advisor=advisor, request=prices.fees(exposed.searches).scaleb(3))
        return _quoted(extended, quote.longest_output)

    def _tidy(self, tx: Tx, now: float) -> None:
        """Keep reports quick, and the meters ready for a cap that is set at any time."""
        totals.fold(tx, now)
        if self._list:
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
    if charge := bill.charge:
        held = Held(money.billionths(charge.amount), 0)
    elif raw.usage and prices:
        held = Held(0, max(line.reserved, money.billionths(billing.largest_reading(raw.usage, prices))))
    else:
        held = Held(0, line.reserved)
    micro, pico = money.split(charge.amount) if charge else (0, 0)
    off_peak, peak = map(money.billionths, bill.baseline) if bill.baseline else (None, None)
    ledger.amend(
        tx,
        line,
        held,
        bill.state,
        usage=msgspec.json.encode(raw.usage).decode() if raw.usage else None,
        reported_model=raw.model and _storable(raw.model),
        fingerprint=raw.fingerprint and _storable(raw.fingerprint),
        basis=charge.basis if charge else None,
        cost_micro=micro,
        cost_pico=pico,
        baseline_off_peak=off_peak,
        baseline_peak=peak,
        **structs.asdict(bill.tokens),
        **({"currency": charge.currency} if charge and not line.currency else {}),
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
        most = prices.worst_case(line.input_bound, output, line.tool_uses, hour=bool(line.hour_cache))
        worst = min(line.reserved, money.billionths(most))
        ledger.amend(tx, line, Held(line.spent, worst), line.usage_state, output_bound=output)


def _quoted(prices: Prices | None, longest_output: int | None) -> _Quote:
    return _Quote(prices, msgspec.json.encode(prices).decode() if prices else None, longest_output)


def _token(tx: Tx, client: str) -> Token | None:
    """None for the owner's."""
    token = None if client == clients.OWNER else tokens.get(tx, client)
    if token and token.revoked_at is not None:  # since its request came in
        raise clients.revoked()
    return token


def _storable(text: str) -> str:
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
