import asyncio
import random
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pytest

from onceway._core.clock import DAY, HOUR
from onceway._core.errors import Stop
from onceway._core.replies import Usage
from onceway._ledger.ledger import bookings, delivered_calls, shrink, void
from onceway._ledger.usage import day_of, report
from onceway._store import tokens, totals
from onceway._store.database import Database
from onceway._store.writer import Writer
from tests.support.books import Journal, official
from tests.support.clock import START

pytestmark = pytest.mark.both_stores

WORST = Decimal("0.18")
FLAT = official(prices=[{"model": "deepseek-flash", "input": "1", "output": "4"}])


@pytest.fixture
def ledger(place):
    with Journal(place, FLAT) as ledger:
        yield ledger


def refusal(ledger, **fields):
    with pytest.raises(Stop) as caught:
        ledger.reserve(**fields)
    assert (caught.value.code, caught.value.status) == ("local_budget_exceeded", 400)
    return str(caught.value)


def test_a_cap_admits_exactly_what_fits(ledger):
    ledger.cap(cost_per_day="0.179999")
    assert "Waiting makes no room" in refusal(ledger, attempt="refused")
    assert ledger.run(bookings, ["refused"]) == {}
    ledger.cap(cost_per_day="0.18")
    ledger.reserve()
    assert refusal(ledger).endswith("run `onceway budget set official --cost-per-day 0.36`.")
    ledger.cap(cost_per_day="0.36")
    ledger.reserve()


@pytest.mark.parametrize(("cap", "window"), [("cost_per_day", DAY), ("cost_per_month", 30 * DAY)])
@pytest.mark.parametrize("known", [True, False], ids=["spent", "unknown"])
def test_room_returns_when_the_window_has_passed(ledger, cap, window, known):
    ledger.cap(**{cap: "0.36"})
    for _ in range(2):
        ledger.spend() if known else ledger.reserve()
        ledger.now += HOUR
    ledger.now = START + window - 90 * 60
    assert "Room returns within 1 hour 30 minutes" in refusal(ledger)
    ledger.now = START + window - 0.001
    refusal(ledger)
    ledger.now = START + window
    ledger.reserve()
    refusal(ledger)


def test_a_new_cap_counts_what_was_spent_before_it(ledger):
    ledger.spend(session="s")
    ledger.cap(cost_per_day="0.3", cost_per_month="0.3", cost_per_session="0.3")
    text = refusal(ledger, session="s")
    assert "--cost-per-day 0.60 --cost-per-month 0.60 --cost-per-session 0.60`" in text


def test_setting_the_clock_back_frees_nothing(ledger):
    ledger.cap(cost_per_day="0.36")
    ledger.spend()
    ledger.now += 40 * DAY
    ledger.spend()
    ledger.now = START
    refusal(ledger)


def test_each_ending_leaves_the_right_amount_held(ledger):
    ledger.run(void, ledger.reserve())
    assert ledger.held() == (0, 0)
    ledger.run(shrink, abandoned := ledger.reserve(), 500)
    assert ledger.held() == (0, Decimal("0.102"))
    assert (ledger.booking(abandoned).usage, ledger.booking(abandoned).cost) == (None, None)
    ledger.run(shrink, ledger.reserve(), 10**6)
    assert ledger.held() == (0, Decimal("0.282"))


def test_an_attempt_recovered_after_its_window_leaves_that_meter_alone(ledger):
    ledger.cap(cost_per_day="1")
    unknown = ledger.reserve()
    ledger.now += 2 * DAY
    ledger.reserve()
    ledger.settle(unknown, Usage(1000, 0, 0))
    assert ledger.held() == (0, WORST)
    assert ledger.held("cost_per_month") == (Decimal("0.001"), WORST)


@pytest.mark.parametrize("cap", [{"cost_per_session": "0.18"}, {"generations_per_session": 1}])
def test_a_sessions_cap_binds_that_session_for_good(ledger, cap):
    ledger.cap(**cap)
    ledger.run(void, ledger.reserve(session="s"))
    ledger.spend(session="s")
    ledger.now += 400 * DAY
    assert "Room returns with a new client session" in refusal(ledger, session="s")
    ledger.run(tokens.add, "other", "secret", ledger.now)
    for other in ({"session": "t"}, {"session": "s", "client": "other"}, {}, {}):
        ledger.spend(**other)


def test_a_request_without_a_session_must_fit_a_sessions_cap_by_itself(ledger):
    ledger.cap(cost_per_session="0.17")
    assert "`cost_per_session`" in refusal(ledger)


def test_an_unpriced_model_is_refused_only_under_a_money_cap(ledger):
    ledger.cap(generations_per_session=5)
    assert ledger.booking(ledger.spend(model="new")).cost is None
    ledger.cap(cost_per_month="100")
    assert "The model `new` has no price in CNY" in refusal(ledger, model="new")


def test_a_free_model_fits_any_cap(ledger):
    ledger.spend()
    ledger.restart(official(price_list="free", currency="CNY"))
    ledger.cap(cost_per_day="0")
    assert ledger.booking(ledger.spend(Usage(10, None, 10))).cost.amount == "0.00"


async def test_of_fifty_at_once_one_gets_the_room(ledger):
    ledger.cap(cost_per_day="0.2")
    writer = Writer(Database(ledger.path))
    entries = [ledger.entry() for _ in range(50)]
    waiting = [writer.run(ledger.ledger.reserve, entry, ledger.now) for entry in entries]
    results = await asyncio.gather(*waiting, return_exceptions=True)
    await writer.close()
    assert sum(isinstance(result, Stop) for result in results) == 49
    assert ledger.held() == (0, WORST)


RACER = """
import pathlib, sys
from onceway._core.errors import Stop
from onceway._store.database import Server
from tests.support.books import Journal
with Journal(Server(sys.argv[1]) if "://" in sys.argv[1] else pathlib.Path(sys.argv[1])) as ledger:
    ledger.cap(cost_per_day="1.8")
    print("ready", flush=True)
    sys.stdin.readline()
    granted = 0
    for _ in range(10):
        try:
            granted += bool(ledger.reserve())
        except Stop:
            pass
    print(granted, flush=True)
    sys.stdin.readline()
"""


def test_a_cap_holds_across_racing_processes_that_are_then_killed(ledger):
    place = getattr(ledger.path, "url", ledger.path)
    command, root = [sys.executable, "-c", RACER, place], Path(__file__).parents[2]
    racers = [
        subprocess.Popen(command, cwd=root, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for _ in "abc"
    ]
    try:
        for racer in racers:
            racer.stdout.readline()
        for racer in racers:
            racer.stdin.write(b"\n")
            racer.stdin.flush()
        assert sum(int(racer.stdout.readline()) for racer in racers) == 10
    finally:
        for racer in racers:
            racer.kill()
            racer.communicate()
    ledger.cap(cost_per_day="1.8")
    refusal(ledger)


@pytest.mark.sqlite_only
@pytest.mark.parametrize("client", ["owner", "ada"])
def test_a_check_takes_the_same_work_whatever_the_window_holds(ledger, client):
    def instructions():
        counted = []
        connection = ledger.database._connection._link
        connection.set_progress_handler(lambda: counted.append(1), 1)
        ledger.reserve(session="s", client=client)
        connection.set_progress_handler(None, 1)
        return len(counted)

    ledger.cap(cost_per_day="1000", cost_per_month="1000", cost_per_session="1000")
    ledger.run(tokens.add, "ada", "secret", ledger.now)
    ledger.reserve(session="s", client=client)
    few = instructions()
    with ledger.database.transaction() as tx:
        for _ in range(2000):
            ledger.ledger.reserve(tx, ledger.entry(session="s", client=client), ledger.now)
    ledger.run(tokens.set_budget, "ada", {"CNY": {"cost_per_day": 1000, "cost_per_month": 1000}})
    assert instructions() <= few * 1.1


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(n, marks=pytest.mark.soak) for n in (2, 3))])
def test_meters_and_totals_agree_with_the_attempts_after_any_history(ledger, seed):
    chance, sent = random.Random(seed), {}
    for _ in range(150):
        ledger.now += chance.choice([0, 1, HOUR, 9 * HOUR, 3 * DAY, -5 * HOUR])
        ledger.cap(**chance.choice([{}, {"cost_per_day": "999"}, {"cost_per_month": "999"}]))
        sent[ledger.reserve(session=chance.choice("ab"))] = ledger.now
        attempt = chance.choice(list(sent))
        match chance.randrange(6):
            case 0:
                ledger.run(totals.fold, ledger.now)
            case 1:
                ledger.run(delivered_calls, attempt, 2)
            case 2 if not ledger.booking(attempt).cost:
                ledger.run(void, attempt) if seed % 2 else ledger.run(shrink, attempt, 7)
            case _:
                ledger.settle(attempt, Usage(chance.randrange(9999), 0, chance.randrange(999)))
        found = ledger.run(bookings, list(sent))
        for cap, window in (("cost_per_day", DAY), ("cost_per_month", 30 * DAY)):
            inside = [found[each] for each, at in sent.items() if at > ledger.now - window]
            spent = sum(Decimal(each.cost.amount) for each in inside if each.cost)
            reserved = sum(Decimal(each.reservation.amount) for each in inside if each.reservation)
            assert ledger.held(cap) == (spent, reserved)
    for by in ("day", "model", "session", "turn"):
        (total,) = ledger.run(report, by, day_of(START - 9 * DAY), day_of(ledger.now + 9 * DAY)).totals
        assert Decimal(total.cost) == sum(Decimal(each.cost.amount) for each in found.values() if each.cost)
        assert (total.attempts, total.calls) == (150, sum(each.calls for each in found.values()))
        assert total.cost_unknown == sum(each.usage_state == "missing" for each in found.values())
