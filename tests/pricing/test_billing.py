from decimal import Decimal

import msgspec
import pytest

from onceway._core import jsonio
from onceway._core.replies import Usage
from onceway._ledger import exposure
from onceway._providers.api import provider
from tests.support.books import Journal

SONNET = "claude-sonnet-4-5"
CACHED = {"input_tokens": 1000, "cache_hit_tokens": 600, "cache_write_tokens": 300, "output_tokens": 50}
SEARCH = {"type": "web_search_20250305", "name": "web_search"}


def settings(**given):
    return msgspec.convert(
        {"kind": "openai", "base_url": "http://127.0.0.1:1/v1", **given}, provider.Settings
    )


@pytest.fixture
def books(tmp_path):
    with Journal(tmp_path / "onceway.db", settings(price_list="anthropic")) as journal:
        yield journal


def cost(books, usage, model=SONNET, **fields):
    found = books.booking(books.spend(usage, model=model, **fields)).cost
    return found and (found.amount, found.currency, found.basis)


@pytest.mark.parametrize(
    ("more", "amount"),
    [({}, "0.002355"), ({"hour_write_tokens": 100}, "0.00258"), ({"searches": 2}, "0.022355")],
)
def test_cache_writes_and_searches_have_their_own_prices(books, more, amount):
    assert cost(books, Usage(**CACHED, **more)) == (amount, "USD", "estimated")
    assert books.held() == (Decimal(amount), 0)


def test_so_have_they_among_the_users_own(books):
    price = {"model": "m1", "input": 1000, "output": 0, "cache_hit": 0}
    books.restart(settings(prices=[price | {"cache_write": 2000, "search": 5}]))
    assert cost(books, Usage(**CACHED, searches=2), "m1") == ("0.71", "USD", "reported")
    books.restart(settings(prices=[price]))
    assert cost(books, Usage(**CACHED, searches=2), "m1") == ("0.42", "USD", "estimated")


def test_a_search_that_a_field_turns_on_is_paid_though_no_reply_counts_it(books):
    assert cost(books, Usage(**CACHED), body={"messages": [], "web_search_options": {}})[0] == "0.012355"


def test_an_advisors_tokens_have_its_own_models_price(books):
    body = {"messages": [], "tools": [{"type": "advisor_20260301", "model": "claude-opus-5-5"}]}
    usage = Usage(3000, 0, 300, advisor=Usage(1000, 0, 100))
    assert cost(books, usage, body=body) == ("0.015", "USD", "estimated")


@pytest.mark.parametrize("model", [SONNET, "unheard-of"])
@pytest.mark.parametrize("counts", [CACHED, {}, CACHED | {"reasoning_tokens": 51}])
def test_a_stated_cost_wins_with_any_counts_and_without_a_price(books, model, counts):
    assert cost(books, Usage(**counts, stated_cost="0.25"), model) == ("0.25", "USD", "reported")
    assert books.held() == (Decimal("0.25"), 0)


@pytest.mark.parametrize(
    ("model", "listed", "most"),
    [("gpt-5.6", None, 128_000), ("gpt-5.6", 9000, 9000), ("gpt-5-pro", None, 384 * 1024)],
)
def test_without_a_limit_the_models_own_is_reserved(books, model, listed, most):
    books.restart(settings(price_list="openai"))
    attempt = books.reserve(model=model, output_limit=None, max_output=listed)
    assert books.booking(attempt).reservation.output_tokens == most


def test_more_cached_than_sent_is_flagged(books):
    booking = books.booking(books.spend(Usage(**CACHED | {"input_tokens": 800}), model=SONNET))
    assert (booking.cost, booking.flags) == (None, ("cache_exceeds_input",))


@pytest.mark.parametrize(
    ("body", "entry", "amount"),
    [
        ({}, {}, "0.01875"),  # as cache writes
        ({"cache_control": {"type": "ephemeral", "ttl": "1h"}}, {}, "0.021"),
        ({"context_management": {"edits": [{"type": "compact_20260112"}]}}, {}, "0.0375"),
        ({}, {"has_files": True}, "0.765"),
        ({"tools": [SEARCH | {"max_uses": 3}]}, {}, "0.795"),
    ],
)
def test_the_worst_case_holds_all_that_may_be_billed(books, body, entry, amount):
    body = {"messages": [], "max_tokens": 1000, **body}
    attempt = books.reserve(model=SONNET, input_bound=1000, window=200_000, body=body, **entry)
    assert books.booking(attempt).reservation.amount == amount


@pytest.mark.parametrize(
    ("body", "output", "outside", "uses"),
    [
        ({"input": "", "max_output_tokens": 10}, 10, False, 0),
        ({"input": "", "max_tokens": 10}, 9000, False, 0),
        ({"messages": [], "input": "", "max_output_tokens": 10}, 9000, False, 0),
        ({"contents": [], "generationConfig": {"maxOutputTokens": 10, "candidateCount": 2}}, 20, False, 0),
        ({"contents": [], "generation_config": {"max_output_tokens": 10}}, 10, False, 0),
        ({"input": "", "previous_response_id": "resp_1"}, 9000, True, 0),
        ({"input": [{"type": "item_reference", "id": "a"}]}, 9000, True, 0),
        ({"input": 'about "item_reference"'}, 9000, False, 0),
        ({"contents": [], "cachedContent": "cachedContents/a"}, 9000, True, 0),
        ({"messages": ["\ud83d"], "web_search_options": {}}, 9000, True, 1),
        ({"messages": [], "model": "a:online"}, 9000, True, 1),
        ({"messages": [], "tools": [{"name": "a"}, {"type": "bash_20250124"}]}, 9000, False, 0),
        ({"messages": [], "tools": [SEARCH | {"max_uses": 2}] * 2}, 9000, True, 4),
        (
            {"input": "", "tools": [{"type": "web_search"}, {"type": "mcp"}], "max_tool_calls": 3},
            9000,
            True,
            3,
        ),
        ({"input": "", "tools": [{"type": "web_search"}]}, 9000, True, None),
        ({"messages": [], "tools": [{"type": "code_execution_20260120", "max_uses": 1}]}, 9000, True, None),
        ({"contents": [], "tools": [{"functionDeclarations": [], "googleSearch": None}]}, 9000, False, 0),
        ({"contents": [], "tools": {"googleSearch": {}}}, 9000, True, None),
    ],
)
def test_each_wires_fields_are_read(body, output, outside, uses):
    found = exposure.read(jsonio.dumps(body))
    assert (found.output.most(9000), found.outside_input) == (output, outside)
    assert (None if found.unlimited_tool else found.tool_uses + found.searches) == uses
