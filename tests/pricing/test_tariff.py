from datetime import date, timedelta

import holidays
import pytest

from onceway._pricing.tariff import HOLIDAYS, tariff_at
from tests.support.books import beijing
from tests.support.zones import machine_zone


@pytest.mark.parametrize(
    ("time", "period"),
    [
        ("00:00:00", "off-peak"),
        ("08:59:59.999", "off-peak"),
        ("09:00:00", "peak"),
        ("11:59:59.999", "peak"),
        ("12:00:00", "off-peak"),
        ("13:59:59.999", "off-peak"),
        ("14:00:00", "peak"),
        ("17:59:59.999", "peak"),
        ("18:00:00", "off-peak"),
    ],
)
@pytest.mark.parametrize("day", ["2026-11-09", "2026-11-13"], ids=["monday", "friday"])
def test_each_boundary_of_the_peak_hours(day, time, period):
    assert tariff_at(beijing(f"{day} {time}")).period == period


@pytest.mark.parametrize(
    "day",
    ["2026-11-07", "2026-11-08", "2026-10-10", "2026-09-20", "2026-10-01", "2027-02-12"],
    ids=["saturday", "sunday", "make-up saturday", "make-up sunday", "national day", "spring festival"],
)
def test_days_off_and_make_up_days_are_off_peak(day):
    assert tariff_at(beijing(f"{day} 10:00")).period == "off-peak"


def test_our_holidays_are_those_of_an_independent_calendar():
    listed = holidays.country_holidays("CN", years=(2026, 2027))
    assert {day for day in listed if day.weekday() < 5} == HOLIDAYS


def test_a_year_without_data_is_flagged_until_the_user_gives_its_holidays():
    new_year, now = date(2029, 1, 1), beijing("2029-01-01 10:00")
    assert (tariff_at(now).period, tariff_at(now).holidays_known) == ("peak", False)
    assert (tariff_at(now, [new_year]).period, tariff_at(now, [new_year]).holidays_known) == (
        "off-peak",
        True,
    )
    assert not tariff_at(now, [new_year - timedelta(days=1)]).holidays_known


@pytest.mark.parametrize("zone", ["PST8", "NPT-5:45", "LINT-14"])
def test_the_machines_zone_does_not_matter(zone):
    with machine_zone(zone):
        assert tariff_at(beijing("2026-11-09 09:00")).period == "peak"
        assert tariff_at(beijing("2026-11-14 09:00")).period == "off-peak"
