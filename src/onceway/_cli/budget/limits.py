"""`budget set`."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Literal, TypeVar

import msgspec

from onceway._app import bridge_state, config_file, kinds, schema
from onceway._app.context import Context
from onceway._cli.output import say, table
from onceway._cli.parameters import Given, Unasked
from onceway._core.errors import Problem
from onceway._pricing import money
from onceway._pricing.pricelist import PriceList
from onceway._pricing.settings import ApiSettings
from onceway._providers.allowance import PRESETS, AccountSettings

T = TypeVar("T")

_AMOUNT = re.compile(r"\d{1,12}(\.\d{0,12})?|\.\d{1,12}", re.ASCII)
_COUNT = re.compile(r"\d{1,12}", re.ASCII)
_KEYED = "deepseek-api"  # on without a config file, wherever its key is set


def set_limits(
    provider: str,
    *,
    cost_per_day: str | None = None,
    cost_per_month: str | None = None,
    cost_per_session: str | None = None,
    generations_per_session: str | None = None,
    preset: Literal["default", "extended"] | None = None,
    generations_per_hour: int | None = None,
    generations_per_day: int | None = None,
    chats_per_hour: int | None = None,
    chats_per_day: int | None = None,
    http_per_hour: int | None = None,
    http_per_day: int | None = None,
    replies: int | None = None,
    yes: Unasked = False,
    context: Given,
) -> None:
    """Change a provider's limits in the config file. A running bridge uses them at once.

    What has been spent still counts, and no pause is lifted.

    Example: `onceway budget set deepseek-api --cost-per-day 20`

    Parameters
    ----------
    provider
        The provider's name, as `onceway budget` shows it.
    cost_per_day
        For an API: money in any 24 hours, in the provider's currency. `none` lifts a cap.
    cost_per_month
        For an API: money in any 30 days.
    cost_per_session
        For an API: money for one client session.
    generations_per_session
        For an API: generations for one client session.
    preset
        For an account: all seven limits at once. Other flags go on top of it.
    generations_per_hour
        For an account: generations in any hour.
    generations_per_day
        For an account: generations in any 24 hours.
    chats_per_hour
        For an account: new chats in any hour.
    chats_per_day
        For an account: new chats in any 24 hours.
    http_per_hour
        For an account: HTTP calls in any hour.
    http_per_day
        For an account: HTTP calls in any 24 hours.
    replies
        For an account: the accepted replies that one conversation takes.
    """
    caps = _given(
        cost_per_day=cost_per_day,
        cost_per_month=cost_per_month,
        cost_per_session=cost_per_session,
        generations_per_session=generations_per_session,
    )
    counts = _given(
        generations_per_hour=generations_per_hour,
        generations_per_day=generations_per_day,
        chats_per_hour=chats_per_hour,
        chats_per_day=chats_per_day,
        http_per_hour=http_per_hour,
        http_per_day=http_per_day,
        replies=replies,
    )
    settings = _settings(context, provider)
    changes = {
        **{key: read_cap(key, text) for key, text in caps.items()},
        **(msgspec.structs.asdict(PRESETS[preset]) if preset else {}),
        **counts,
    }
    before = _check(provider, settings, changes)
    added = config_file.save_limits(context, provider, settings.kind, changes)
    _tell(context, provider, before, changes, added)
    if isinstance(settings, ApiSettings):
        _explain_money(context, settings, changes)
    if complaint := bridge_state.complaint(context.home):
        raise Problem(complaint)


def _given(**flags: T | None) -> dict[str, T]:
    return {key: value for key, value in flags.items() if value is not None}


def _settings(context: Context, provider: str) -> ApiSettings | AccountSettings:
    if provider == _KEYED and provider not in context.config.providers:
        # The key may be set only in the shell that runs the bridge.
        with_key = context.with_variable(kinds.DEEPSEEK_KEY, "set elsewhere")
        context = with_key if provider in with_key.config.providers else context
    settings = context.provider(provider)
    if not isinstance(settings, ApiSettings | AccountSettings):
        raise Problem(f"A provider of kind {settings.kind} has no limits to set.")
    return settings


def read_cap(key: str, text: str) -> str | int | None:
    text = text.strip()
    if text.lower() == "none":
        return None
    if key.startswith("cost_"):
        if not _AMOUNT.fullmatch(text):
            raise Problem(f"{_flag(key)} must be an amount such as 20 or 0.50, or `none`.")
        return money.text(Decimal(text))
    if not _COUNT.fullmatch(text):
        raise Problem(f"{_flag(key)} must be a whole number, or `none`.")
    return int(text)


def _check(
    provider: str, settings: ApiSettings | AccountSettings, changes: config_file.Changes
) -> dict[str, object]:
    """Returns the limits as they stand. A value is checked even if a variable overrides it."""
    limits = msgspec.structs.asdict(settings.budget)
    if not changes or not changes.keys() <= limits.keys():
        flags = [*(["--preset"] if isinstance(settings, AccountSettings) else []), *map(_flag, limits)]
        raise Problem(f"Nothing was changed. {provider} takes one or more of these only: {', '.join(flags)}.")
    try:
        schema.convert({**limits, **changes}, type(settings.budget), "budget")
    except schema.BadSetting as error:
        raise Problem(f"Nothing was changed: {error}") from None
    return limits


def _tell(
    context: Context,
    provider: str,
    before: Mapping[str, object],
    changes: config_file.Changes,
    added: list[str],
) -> None:
    table(("limit", "was", "now"), [(key, _shown(before[key]), _shown(new)) for key, new in changes.items()])
    say(f"Saved in {context.home.config}.")
    if added:
        say(f"It now names {' and '.join(added)}. Once it names a provider, no other is on by itself.")
    for key in changes:
        if variable := context.config.overrides.get(f"providers.{provider}.budget.{key}"):
            say(
                f"The variable {variable} overrides `{key}`, so {before[key]} stays in force. "
                "Remove it from the .env file, or from the environment and restart the bridge."
            )


def _explain_money(context: Context, settings: ApiSettings, changes: config_file.Changes) -> None:
    if all(value is None for key, value in changes.items() if key.startswith("cost_")):
        return
    prices = PriceList(settings)
    say(f"Amounts are in {prices.currency}.")
    models = getattr(settings, "models", None) or ()
    if unpriced := [model for model in models if not prices.prices(model, context.clock.now())]:
        say(f"A money cap refuses a model without a price: {', '.join(unpriced)}. Add `prices` to the file.")


def _shown(limit: object) -> object:
    return "none" if limit is None else money.text(limit) if isinstance(limit, Decimal) else limit


def _flag(key: str) -> str:
    return f"--{key.replace('_', '-')}"
