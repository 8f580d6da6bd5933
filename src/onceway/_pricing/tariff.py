"""DeepSeek's peak hours, which follow the clock and the calendar of Beijing."""

from collections.abc import Collection
from datetime import date, datetime, timedelta, timezone
from typing import Literal

from msgspec import Struct

Period = Literal["peak", "off-peak"]

_BEIJING = timezone(timedelta(hours=8))
_PEAK_HOURS = frozenset({9, 10, 11, 14, 15, 16, 17})
_SATURDAY = 5
# The public holidays that fall on weekdays. A weekend is off-peak even if it is a make-up working day.
_DAYS_OFF = {
    2026: {
        1: (1, 2),
        2: (16, 17, 18, 19, 20, 23),
        4: (6,),
        5: (1, 4, 5),
        6: (19,),
        9: (25,),
        10: (1, 2, 5, 6, 7),
    },
    2027: {1: (1,), 2: (5, 8, 9, 10, 11, 12), 4: (5,), 5: (3, 4, 5), 6: (9,), 9: (15,), 10: (1, 4, 5, 6, 7)},
}
HOLIDAYS = frozenset(
    date(year, month, day)
    for year, months in _DAYS_OFF.items()
    for month, days in months.items()
    for day in days
)


class Tariff(Struct, frozen=True):
    period: Period
    day: date  # in Beijing
    holidays_known: bool


def tariff_at(now: float, more_holidays: Collection[date] = ()) -> Tariff:
    moment = datetime.fromtimestamp(now, _BEIJING)
    day = moment.date()
    working = day.weekday() < _SATURDAY and day not in HOLIDAYS and day not in more_holidays
    known = day.year in _DAYS_OFF or any(holiday.year == day.year for holiday in more_holidays)
    return Tariff("peak" if working and moment.hour in _PEAK_HOURS else "off-peak", day, known)
