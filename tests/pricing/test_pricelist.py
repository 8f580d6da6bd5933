import subprocess
import sys
from datetime import UTC, datetime
from decimal import Decimal

import genai_prices
import msgspec
import pytest

from onceway._core.replies import Usage
from onceway._pricing.billing import bill
from onceway._pricing.pricelist import LONGEST_OUTPUT, PriceList
from onceway._providers.api import provider as openai
from tests.support.books import CHECK, beijing, official

SUNDAY, PEAK = beijing("2026-11-08 10:00"), beijing("2026-11-09 10:00")


def server(base_url="http://127.0.0.1:11434/v1", **settings):
    return PriceList(msgspec.convert({"kind": "openai", "base_url": base_url, **settings}, openai.Settings))


def price(model, amount, **more):
    return {"model": model, "input": amount, "output": amount, **more}


def miss_rate(prices, model, now=SUNDAY):
    return prices.prices(model, now).rates[0].input


@pytest.mark.parametrize(
    ("model", "currency", "off_peak"),
    [
        ("deepseek-flash", None, "0.18"),
        ("deepseek-v4-flash", "CNY", "0.18"),
        ("deepseek-flash", "USD", "0.027"),
        ("deepseek-v4-pro", "CNY", "0.72"),
        ("deepseek-v4-pro", "USD", "0.1056"),
    ],
)
def test_deepseeks_table_doubles_at_peak(model, currency, off_peak):
    prices = PriceList(official(currency=currency))
    amounts = tuple(bill(CHECK, model, prices.prices(model, now)).charge.amount for now in (SUNDAY, PEAK))
    assert amounts == (Decimal(off_peak), 2 * Decimal(off_peak))


@pytest.mark.parametrize("model", ["deepseek-flash", "deepseek-v4-pro"])
def test_our_dollar_rates_are_those_of_an_independent_list(model):
    usage = genai_prices.Usage(input_tokens=900_000, cache_read_tokens=500_000, output_tokens=70_000)
    for now in (PEAK, beijing("2026-11-09 20:00")):
        at = datetime.fromtimestamp(now, UTC)
        theirs = genai_prices.calc_price(usage, model, provider_id="deepseek", genai_request_timestamp=at)
        prices = PriceList(official(currency="USD")).prices(model, now)
        assert bill(Usage(900_000, 500_000, 70_000), model, prices).charge.amount == theirs.total_price


def test_deepseek_through_the_openai_kind_gets_our_table():
    prices = server("https://api.deepseek.com/v1").prices("deepseek-flash", SUNDAY)
    assert (prices.source, prices.currency, prices.tariff) == ("deepseek", "CNY", "off-peak")


@pytest.mark.parametrize("given", [1_000, 200_000, 200_001, 700_000])
@pytest.mark.parametrize(("provider", "model"), [("openai", "gpt-4o"), ("google", "gemini-2.5-pro")])
def test_another_providers_cost_is_the_lists_own_and_an_estimate(provider, model, given):
    found = bill(Usage(given, 600, 300), model, server(price_list=provider).prices(model, SUNDAY))
    usage = genai_prices.Usage(input_tokens=given, cache_read_tokens=600, output_tokens=300)
    at = datetime.fromtimestamp(SUNDAY, UTC)
    theirs = genai_prices.calc_price(usage, model, provider_id=provider, genai_request_timestamp=at)
    assert (found.charge.amount, found.charge.basis, found.baseline) == (
        theirs.total_price,
        "estimated",
        None,
    )


def test_a_provider_is_known_by_its_address_and_no_price_is_guessed():
    assert server("https://api.openai.com/v1").prices("gpt-4o", SUNDAY).source == "genai-prices"
    assert server("https://api.openai.com/v1").prices("no-such-model", SUNDAY) is None
    assert server("https://api.openai.com/v1", currency="CNY").prices("gpt-4o", SUNDAY) is None
    assert server("https://models.example/v1").prices("gpt-4o", SUNDAY) is None
    assert server().prices("gpt-4o", SUNDAY) is None


def test_the_third_partys_list_is_loaded_only_for_a_provider_that_needs_it():
    script = """if True:
        import sys
        from onceway._ledger.ledger import Ledger
        from onceway._providers.api import provider as openai
        from onceway._providers import deepseek_api
        Ledger("a", deepseek_api.Settings(kind="deepseek-api"), None).warm()
        Ledger("b", openai.Settings(kind="openai", base_url="http://127.0.0.1:1/v1"), None).warm()
        assert "genai_prices" not in sys.modules
        Ledger("c", openai.Settings(kind="openai", base_url="https://api.openai.com/v1"), None).warm()
        assert "genai_prices.data" in sys.modules
    """
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_the_users_prices_win_from_their_date_on():
    own = [price("deepseek-flash", "7", since="2026-11-09"), price("deepseek-flash", "9", since="2026-12-01")]
    prices = PriceList(official(prices=own))
    days = ("2026-11-08 23:59", "2026-11-09 00:00", "2026-12-02 00:00")
    assert [miss_rate(prices, "deepseek-v4-flash", beijing(day)) for day in days] == [1, 7, 9]


def test_an_id_wins_over_a_pattern_and_a_tariff_over_all_hours():
    prices = server(prices=[price("m[1]", "3", tariff="peak"), price("m[1]", "2"), price("m*", "1")])
    assert [miss_rate(prices, "m[1]", PEAK), miss_rate(prices, "m[1]"), miss_rate(prices, "m2")] == [3, 2, 1]


def test_the_longest_output_is_the_tightest_that_is_known():
    assert server(prices=[price("m", "1", max_output=99)], context_window=500).longest_output("m", PEAK) == 99
    assert server(context_window=500).longest_output("m", PEAK) == 500
    assert server(price_list="openai").longest_output("gpt-4o", PEAK) == 32_768
    assert server().longest_output("m", PEAK) == LONGEST_OUTPUT
