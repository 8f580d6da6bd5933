"""A token's budget as flags give it, and as a person is told it."""

from collections.abc import Mapping
from decimal import Decimal
from typing import get_args

from onceway._app import schema
from onceway._app.context import Context
from onceway._cli.budget import limits
from onceway._core.errors import Problem
from onceway._pricing import money, settings
from onceway._pricing.caps import SPANS
from onceway._pricing.pricelist import PriceList
from onceway._store.tokens import Budget

Changes = Mapping[str, Decimal | None]  # None lifts a cap


def read(**flags: str | None) -> Changes:
    """The caps that were given, held to the rules of a provider's."""
    given = {name: limits.read_cap(name, text) for name, text in flags.items() if text is not None}
    try:
        checked = schema.convert(given, settings.Budget, "budget")
    except schema.BadSetting as error:
        raise Problem(f"Nothing was changed: {error}") from None
    return {name: getattr(checked, name) for name in given}


def changed(context: Context, budget: Budget, changes: Changes, currency: str | None) -> Budget:
    """Where no currency is named, a cap is lifted in all of them."""
    if currency or any(limit is not None for limit in changes.values()):
        currencies = [currency or _meant(context, budget)]
    else:
        currencies = list(budget)
    after = dict(budget)
    for each in currencies:
        caps = {**budget.get(each, {}), **changes}
        after[each] = {name: limit for name in SPANS if (limit := caps.get(name)) is not None}
    return {each: caps for each, caps in sorted(after.items()) if caps}


def in_words(token: str, budget: Budget) -> str:
    if not budget:
        return f"The token {token} has no budget, so only the providers' caps limit it."
    caps = [
        f"{currency} {money.text(limit)} {SPANS[name]}"
        for currency, each in budget.items()
        for name, limit in each.items()
    ]
    return f"The token {token} may spend at most {', '.join(caps)}, and nothing in another currency."


def _meant(context: Context, budget: Budget) -> str:
    currencies = budget.keys() or {
        PriceList(each).currency
        for each in context.config.providers.values()
        if isinstance(each, settings.ApiSettings) and each.price_list != "free"
    }
    if len(currencies) != 1:
        flags = " or ".join(f"--currency {each}" for each in get_args(settings.Currency))
        raise Problem(f"Nothing was changed. Say which currency is meant: {flags}.")
    return next(iter(currencies))
