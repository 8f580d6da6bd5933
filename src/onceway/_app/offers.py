"""Every model on offer, with its price."""

from msgspec import Struct

from onceway._app import absences, on_demand
from onceway._app.context import Context
from onceway._clients import listing
from onceway._pricing import money
from onceway._pricing.pricelist import PriceList
from onceway._pricing.settings import ApiSettings


class Price(Struct, frozen=True):
    """For a million tokens, at this moment."""

    input: str
    cache_hit: str
    output: str
    currency: str
    tariff: str
    source: str


class Offer(Struct, frozen=True):
    id: str  # the shortest name that it answers to
    names: tuple[str, ...]
    provider: str
    context_window: int | None
    price: Price | None
    experimental: bool


async def fetch(context: Context) -> list[Offer]:
    async with on_demand.any_bridge(context) as origin:
        models = await listing.fetch(f"{origin}/v1", context.home.token("api", context.env))
    for absence in absences.in_listing(context.config, models):
        context.warn(absence)
    providers = context.config.providers
    lists = {name: PriceList(each) for name, each in providers.items() if isinstance(each, ApiSettings)}
    return [
        Offer(
            each.name,
            each.names,
            each.provider,
            each.context_window,
            _price(each, lists, context),
            each.experimental,
        )
        for each in models
    ]


def _price(model: listing.Model, lists: dict[str, PriceList], context: Context) -> Price | None:
    """A name of the user's own has that of its first target."""
    now, targets = context.clock.now(), context.config.models.get(model.name, ())
    target = next((each for each in targets if each.startswith(f"{model.provider}/")), model.names[-1])
    own_id = target.removeprefix(f"{model.provider}/")
    if model.provider not in lists or not (
        prices := lists[model.provider].prices(own_id, now, free=model.free)
    ):
        return None
    rates = prices.rates[0]
    miss, hit, output = map(money.text, (rates.input, rates.cache_hit, rates.output))
    return Price(miss, hit, output, prices.currency, prices.tariff, prices.source)
