"""The caps of an API provider and of a named token, and the words of a refusal under one."""

import itertools
import math
from collections.abc import Iterable, Iterator
from decimal import ROUND_CEILING, Decimal

from msgspec import Struct, structs

from onceway._core import wording
from onceway._core.clock import DAY
from onceway._core.errors import Stop
from onceway._pricing import money
from onceway._pricing.settings import Budget

WINDOWS = {"cost_per_day": int(DAY), "cost_per_month": int(30 * DAY)}
SPANS = {
    "cost_per_day": "in any 24 hours",
    "cost_per_month": "in any 30 days",
    "cost_per_session": "for a client session",
}
_CODE = "local_budget_exceeded"
_UNTIL_PRICED = (
    "Nothing was sent. Room returns once the model is among the provider's `prices` in config.toml."
)
_UNLIMITED = (
    "The request offers a tool that the provider runs, and its uses cannot be bounded, so no cap on money "
    "could be kept. Nothing was sent. Send it without that tool."
)

Names = tuple[str, str]  # a token's name, and its id


class Held(Struct, frozen=True):
    """What counts against a cap, in billionths: known costs, and the worst cases of unknown ones."""

    spent: int = 0
    reserved: int = 0

    @property
    def total(self) -> int:
        return self.spent + self.reserved

    def exchanged(self, given: str, wanted: str) -> "Held":
        if given == wanted:
            return self
        return Held(
            *(math.ceil(money.exchanged(Decimal(each), given, wanted)) for each in structs.astuple(self))
        )


def together(parts: Iterable[Held]) -> Held:
    spent = reserved = 0
    for part in parts:
        spent, reserved = spent + part.spent, reserved + part.reserved
    return Held(spent, reserved)


class Worst(Struct, frozen=True):
    """The most that a request can cost."""

    amount: int  # billionths
    currency: str
    fills_window: bool = False  # it brings in input from outside itself


class Crowded(Stop):
    """A refusal that the end of running attempts may lift."""


class Shortfall(Struct, frozen=True):
    """A money cap that has no room for a request."""

    name: str
    limit: Decimal
    held: Held
    wait: float | None  # seconds until older attempts have made room; None if they never will
    crowded: bool  # it would have room, but for the reservations of running attempts


def money_caps(budget: Budget) -> dict[str, Decimal]:
    return {name: limit for name in SPANS if (limit := getattr(budget, name)) is not None}


def too_costly(provider: str, worst: Worst, shortfalls: list[Shortfall]) -> Stop:
    remedy = _remedy("To raise the cap", provider, _raised(worst.amount, shortfalls))
    return _kind(shortfalls)(_CODE, f"The cap {_no_room(worst, shortfalls)}", remedy)


def too_many(provider: str, limit: int, used: int) -> Stop:
    raised = _higher(Decimal(max(2 * limit, used + 1)), decimals=0)
    return Stop(
        _CODE,
        f"The cap `generations_per_session` allows {wording.figure(limit)} for a client session, "
        f"and this one has had {wording.figure(used)}. Nothing was sent. "
        "Room returns with a new client session.",
        _remedy("To raise the cap", provider, {"generations_per_session": raised}),
    )


def unpriced(provider: str, model: str, currency: str, budget: Budget) -> Stop:
    names = money_caps(budget)
    return Stop(
        _CODE,
        f"{_subject(model)} has no price in {currency}, so "
        f"{' and '.join(f'`{name}`' for name in names)} cannot be kept. {_UNTIL_PRICED}",
        _remedy("To lift the cap instead", provider, dict.fromkeys(names, "none")),
    )


def token_too_costly(names: Names, worst: Worst, shortfalls: list[Shortfall]) -> Stop:
    raised = {"currency": worst.currency, **_raised(worst.amount, shortfalls)}
    remedy = _token_remedy("To raise the cap", names, raised)
    return _kind(shortfalls)(_CODE, f"This token's cap {_no_room(worst, shortfalls)}", remedy)


def token_lacks_currency(names: Names, currency: str, worst: int) -> Stop:
    cap = _higher(max(Decimal(1), Decimal(worst).scaleb(-9)))
    return Stop(
        _CODE,
        f"This model is priced in {currency}, and this token's budget has no cap in {currency}. "
        "Nothing was sent. Waiting makes no room for it.",
        _token_remedy("To give it one", names, {"currency": currency, "cost_per_day": cap}),
    )


def token_unpriced(names: Names, model: str) -> Stop:
    return Stop(
        _CODE,
        f"{_subject(model)} has no price, so this token's budget cannot be kept. {_UNTIL_PRICED}",
        _token_remedy("To lift the budget instead", names, dict.fromkeys(WINDOWS, "none")),
    )


def unlimited_tool(provider: str, budget: Budget) -> Stop:
    lifted = dict.fromkeys(money_caps(budget), "none")
    return Stop(_CODE, _UNLIMITED, _remedy("To lift the cap instead", provider, lifted))


def token_unlimited_tool(names: Names) -> Stop:
    lifted = dict.fromkeys(WINDOWS, "none")
    return Stop(_CODE, _UNLIMITED, _token_remedy("To lift the budget instead", names, lifted))


def _kind(shortfalls: list[Shortfall]) -> type[Stop]:
    return Crowded if all(each.crowded for each in shortfalls) else Stop


def _subject(model: str) -> str:
    return wording.neutral(f"The model `{model}`", "This model")


def _no_room(worst: Worst, shortfalls: list[Shortfall]) -> str:
    """Names the cap that holds out longest."""
    main = max(shortfalls, key=lambda each: math.inf if each.wait is None else each.wait)
    limit = wording.figure(money.text(main.limit))
    why = ", since a server tool, a file or a stored reply may fill the window" if worst.fills_window else ""
    spent, reserved, needed = map(_roughly, (main.held.spent, main.held.reserved, worst.amount))
    return (
        f"`{main.name}` allows {worst.currency} {limit} {SPANS[main.name]}. "
        f"About {spent} is spent and {reserved} is reserved, and this request could cost up to {needed}"
        f"{why}. Nothing was sent. {_room(main, worst.amount)}"
    )


def _raised(worst: int, shortfalls: list[Shortfall]) -> dict[str, str]:
    """A new limit for every cap that is in the way."""
    return {
        each.name: _higher(max(each.limit * 2, Decimal(each.held.total + worst).scaleb(-9)))
        for each in shortfalls
    }


def _room(shortfall: Shortfall, worst: int) -> str:
    if worst > money.billionths(shortfall.limit):
        return "Waiting makes no room for it, but a lower `max_tokens` lowers what it could cost."
    when = (
        "with a new client session"
        if shortfall.wait is None
        else f"within {wording.duration(shortfall.wait)}"
    )
    sooner = ", or when a running request ends below its reservation" if shortfall.held.reserved else ""
    return f"Room returns {when}{sooner}."


def _remedy(purpose: str, provider: str, values: dict[str, str]) -> str:
    flags = _flags(values)
    if wording.is_neutral(command := f"onceway budget set {provider} {flags}"):
        return f"{purpose}, run `{command}`."
    return f"{purpose}, run `onceway budget set NAME {flags}`, with the name that `onceway budget` shows."


def _token_remedy(purpose: str, names: Names, values: dict[str, str]) -> str:
    by_name, by_id = (f"onceway token budget {each} {_flags(values)}" for each in names)
    return f"{purpose}, the bridge's owner can run `{by_name if wording.is_neutral(by_name) else by_id}`."


def _flags(values: dict[str, str]) -> str:
    return " ".join(f"--{name.replace('_', '-')} {value}" for name, value in values.items())


def _higher(least: Decimal, decimals: int = 2) -> str:
    """A round amount that can stand in a command, where it cannot be read out in words."""
    fitting = itertools.takewhile(lambda amount: amount <= money.LARGEST_CAP, _round_amounts(least, decimals))
    return next((text for amount in fitting if wording.is_neutral(text := f"{amount:f}")), "none")


def _round_amounts(least: Decimal, decimals: int) -> Iterator[Decimal]:
    step = Decimal(1).scaleb(max(least.adjusted() - 1, -decimals))
    return (step * count for count in itertools.count(max(math.ceil(least / step), 1)))


def _roughly(parts: int) -> str:
    """To the cent or to three digits, or to two if those would have to be read out in words."""
    amount = Decimal(parts).scaleb(-9)
    steps = (Decimal(1).scaleb(min(amount.adjusted() + 1 - digits, -2)) for digits in (3, 2))
    finer, coarser = (money.text(amount.quantize(step, ROUND_CEILING)) for step in steps)
    return finer if wording.is_neutral(finer) else wording.figure(coarser)
