from decimal import Decimal

import msgspec
import pytest

from onceway._core.digests import BodyDigests
from onceway._core.errors import Problem
from onceway._core.histories import trail
from onceway._core.messages import Attachment, Call, Request
from onceway._core.prompts import Prompt
from onceway._core.replies import Usage
from onceway._ledger.ledger import bookings, delivered_calls, measured, shrink, turn_of, void
from onceway._providers.allowance import AccountSettings
from tests.support.api_adapters import for_deepseek
from tests.support.books import Journal, beijing, official
from tests.support.messages import message_of

pytestmark = pytest.mark.both_stores


@pytest.fixture
def ledger(place):
    with Journal(place) as ledger:
        yield ledger


@pytest.mark.parametrize(
    ("sent", "amount", "tariff"), [("08:59:59", "0.18", "off-peak"), ("11:59:59", "0.36", "peak")]
)
def test_the_tariff_is_the_one_at_sending(ledger, sent, amount, tariff):
    ledger.now = beijing(f"2026-11-09 {sent}")
    attempt = ledger.reserve()
    ledger.now += 1
    later = ledger.spend()
    ledger.settle(attempt, model="deepseek-flash-1214", fingerprint="fp")
    found = msgspec.to_builtins(ledger.booking(attempt))
    assert found["cost"] == {"amount": amount, "currency": "CNY", "tariff": tariff, "basis": "reported"}
    assert found["usage"] == {
        "input_tokens": 100_000,
        "cache_hit_tokens": 0,
        "cache_write_tokens": None,
        "output_tokens": 20_000,
        "reasoning_tokens": None,
    }
    assert (found["reported_model"], found["fingerprint"]) == ("deepseek-flash-1214", "fp")
    assert (found["prices"]["dated"], found["reservation"]) == ("2026-11-01", None)
    assert ledger.booking(later).cost.tariff != tariff


@pytest.mark.parametrize(
    ("usage", "state", "cost", "flags"),
    [
        (Usage(1000, 600, 100, 40, 400, 1100), "complete", ("0.000812", "reported"), ()),
        (Usage(1000, None, 100, None, 400), "complete", ("0.000812", "reported"), ()),
        (Usage(1, 1, 0), "complete", ("0.00000002", "reported"), ()),
        (Usage(1000, None, 100), "no_cache_split", ("0.0014", "estimated"), ()),
        (Usage(0, 0, 0, 0, 0, 0), "zero", ("0.00", "reported"), ()),
        (Usage(0, None, 0), "zero", ("0.00", "reported"), ()),
        (Usage(1000, 600, 100, None, 300), "inconsistent", None, ("input_is_not_hits_plus_misses",)),
        (Usage(1000, 1001, 100), "inconsistent", None, ("input_is_not_hits_plus_misses",)),
        (Usage(1000, 0, 100, 40, 1000, 1140), "inconsistent", None, ("total_is_not_input_plus_output",)),
        (Usage(1000, 0, 100, 101), "inconsistent", None, ("reasoning_exceeds_output",)),
        (Usage(2**63 - 1, 0, 2**63 - 1), "inconsistent", None, ("implausible_count",)),
        (Usage(1000), "missing", None, ()),
        (None, "missing", None, ()),
    ],
)
def test_the_states_of_usage_stay_apart(ledger, usage, state, cost, flags):
    found = ledger.booking(ledger.spend(usage))
    assert (found.usage_state, found.flags) == (state, flags)
    assert (found.cost and (found.cost.amount, found.cost.basis)) == cost
    assert (found.usage and found.usage.cache_hit_tokens) == (usage and usage.cache_hit_tokens)
    assert ledger.held() == ((Decimal(cost[0]), 0) if cost else (0, Decimal("0.18")))


def test_a_faulty_report_above_the_reservation_raises_it(ledger):
    ledger.spend(Usage(100_000, 0, 20_000, None, 500_000))
    assert ledger.held() == (0, Decimal("0.58"))


def test_a_new_price_changes_no_attempt_that_was_already_sent(ledger):
    settled, running = ledger.spend(), ledger.reserve()
    ledger.restart(official(prices=[{"model": "*", "input": "10", "output": "0.000001"}]))
    ledger.settle(running)
    amounts = [ledger.booking(attempt).cost.amount for attempt in (settled, running, ledger.spend())]
    assert amounts == ["0.18", "0.18", "1.00000002"]


def test_a_year_without_holiday_data_is_flagged(ledger):
    ledger.now = beijing("2029-03-05 10:00")
    assert ledger.booking(ledger.spend()).flags == ("no_holiday_data",)


def test_an_account_has_tokens_and_no_cost(ledger):
    ledger.restart(AccountSettings(kind="deepseek-web"))
    found = ledger.booking(ledger.spend())
    assert (found.usage.output_tokens, found.cost, found.reservation) == (20_000, None, None)
    assert ledger.run(ledger.ledger.gauges, ledger.now) == []


def test_an_attempt_that_was_never_sent_has_no_booking(ledger):
    ledger.settle("absent")
    ledger.run(void, "absent")
    ledger.run(shrink, "absent", 1)
    ledger.run(delivered_calls, "absent", 1)
    attempt = ledger.spend()
    assert list(ledger.run(bookings, ["absent"] * 40_000 + [attempt])) == [attempt]


def test_a_lone_surrogate_is_booked_like_any_text(ledger):
    ledger.settle(attempt := ledger.reserve(session="\ud83d", model="\ud83d"), model="a\ud83d")
    assert ledger.booking(attempt).reported_model == "a\\ud83d"


def test_an_unknown_price_list_stops_start_up(ledger):
    with pytest.raises(Problem, match=r"providers\.official\.price_list"):
        ledger.restart(official(price_list="no such list"))


@pytest.mark.parametrize(
    ("fields", "tokens"),
    [
        ({"thinking": False}, 8192),
        ({}, 65_536),
        ({"thinking": True, "effort": "max"}, 131_072),
        ({"output_limit": -1}, 65_536),
        ({"output_limit": 10**30}, 10**8),
    ],
)
def test_without_a_limit_the_models_default_is_reserved(ledger, fields, tokens):
    attempt = ledger.reserve(**{"output_limit": None} | fields)
    assert ledger.booking(attempt).reservation.output_tokens == tokens


def user(*parts):
    return message_of("user", parts)


def bound(*messages):
    prompt = Prompt(model="deepseek-flash", messages=messages)
    return measured(messages, (), BodyDigests(count_separators=True).of(for_deepseek(prompt).data)).bound


def test_the_input_bound_is_at_least_a_token_for_each_byte():
    assert 3000 < bound(user("鬱" * 1000)) < 3500


def test_an_image_is_bounded_by_its_tokens_whatever_its_bytes():
    linked, inline = (
        bound(user(Attachment("image", {"type": "image_url", "image_url": {"url": url}})))
        for url in ("https://example.com/a.png", "data:image/png;base64," + "A" * 2_000_000)
    )
    assert 48_169 < inline <= linked < 60_000


def test_a_turn_runs_from_the_users_words_through_tools_and_notices():
    def turn(*messages):
        return turn_of(Request(model="m", messages=messages), trail(messages))

    start = (message_of("system", ("be brief",)), user("fix it"), user("Current runtime context. …"))
    step = (
        message_of("assistant", calls=(Call("a", "read", "{}"),)),
        message_of("tool", ("text",), call_id="a"),
    )
    notice = user("<system-reminder>AGENTS.md changed")
    assert turn(*start) == turn(*start, *step) == turn(*start, *step, notice, *step)
    assert turn(*start, *step, user("<system-reminder>", "and test it")) != turn(*start)
    assert turn(user("fix it")) != turn(user("fix that"))
    assert turn(start[0]) == turn(start[0], *step)
