import re
from decimal import Decimal

from hypothesis import example, given, settings
from hypothesis import strategies as st

from onceway._core import wording
from onceway._pricing import caps, money
from onceway._pricing.caps import Held, Shortfall, Worst
from onceway._pricing.settings import Budget

many = settings(derandomize=True, max_examples=300, deadline=None, database=None)
statuses = st.sampled_from([401, 403, 429, 500, 502, 503, 504, 524, 250, 251, 262, 599])
loaded = st.builds(lambda status, places: status * 10**places, statuses, st.integers(0, 9))
parts = st.integers(0, 10**15) | st.integers(0, 10**10) | loaded


@many
@given(parts, parts, parts, parts, st.none() | st.floats(0, 31 * 86_400), st.sampled_from(list(caps.WINDOWS)))
@example(0, 0, 0, 1, None, "cost_per_day")
def test_any_refusal_is_neutral_and_its_command_makes_room(limit, spent, reserved, worst, wait, name):
    cap = Decimal(limit // 1000).scaleb(-6)
    shortfall = Shortfall(name, cap, Held(spent, reserved), wait, crowded=False)
    text = str(caps.too_costly("official", Worst(worst, "CNY", fills_window=bool(worst % 2)), [shortfall]))
    assert wording.is_neutral(text)
    assert f"`{name}`" in text
    assert "Nothing was sent." in text
    (raised,) = re.findall(rf"`onceway budget set official --{name.replace('_', '-')} (\S+)`", text)
    if raised != "none":
        assert money.billionths(getattr(Budget(**{name: Decimal(raised)}), name)) >= spent + reserved + worst


@many
@given(st.integers(0, 3000) | statuses | st.integers(0, 10**9), st.integers(0, 600))
def test_any_refusal_of_a_generation_is_neutral_too(limit, over):
    text = str(caps.too_many("official", limit, limit + over))
    assert wording.is_neutral(text)
    (raised,) = re.findall(r"--generations-per-session (\d+|none)`", text)
    assert raised == "none" or int(raised) > limit + over


def test_loaded_names_stay_out_of_a_refusal():
    text = str(caps.unpriced("gateway", "model-503", "USD", Budget(cost_per_day=Decimal(1))))
    assert wording.is_neutral(text)
    assert "`onceway budget set NAME --cost-per-day none`" in text
