"""`onceway models`."""

from onceway._app import offers
from onceway._app.offers import Offer
from onceway._cli.output import emit, say, table
from onceway._cli.parameters import Given, Json


async def models(*, json: Json = False, context: Given) -> None:
    """List every model on offer, with its provider, window and price. It generates nothing.

    Example: `onceway models`
    """
    found = await offers.fetch(context) if context.config.providers or context.home.address() else []
    if json:
        emit(found)
    elif found:
        table(("model", "provider", "window", "input", "cache hit", "output", "in"), map(_row, found))
        say("\nPrices are today's, for a million tokens. A dash is not known.")
        if experimental := [each.id for each in found if each.experimental]:
            say(f"Experimental: {', '.join(experimental)}.")
    else:
        say("No provider is on. `onceway provider add --help` shows how to add one.")


def _row(offer: Offer) -> tuple[object, ...]:
    price = offer.price
    amounts = (price.input, price.cache_hit, price.output, price.currency) if price else (None,) * 4
    return offer.id, offer.provider, offer.context_window and f"{offer.context_window:,}", *amounts
