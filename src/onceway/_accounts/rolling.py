"""An account's rolling limits: when each has room, and the words of a stop under one."""

import itertools
from collections.abc import Sequence

from msgspec import Struct, structs

from onceway._core.clock import DAY, HOUR
from onceway._core.errors import Stop
from onceway._core.wording import duration, figure, is_neutral
from onceway._providers.allowance import PRESETS, Allowance

WINDOWS = {"hour": HOUR, "day": DAY}
_HIGHEST = {"replies": 1000}
_HIGHEST_COUNTER = 2000
_CODE = "local_budget_exceeded"


class Shortfall(Struct, frozen=True):
    name: str
    used: int
    needed: int
    wait: float | None  # None: it needs more than the limit itself


class NoRoomYet(Stop):
    """Only time stands between the request and its room."""


def room_at(times: Sequence[float], limit: int, needed: int, window: float, now: float) -> float | None:
    """When `needed` more fit beside `times`, which are in the window and oldest first. None is never."""
    excess = len(times) + needed - limit
    if excess <= 0 or not needed:
        return now
    return times[excess - 1] + window if needed <= limit else None


def spent(provider: str, allowance: Allowance, shortfalls: Sequence[Shortfall]) -> Stop:
    """Names the limit that holds out longest. The command raises every limit that is in the way."""
    main = max(shortfalls, key=lambda each: each.wait or 2 * DAY)
    room = f"Room returns within {duration(main.wait)}." if main.wait else "Waiting makes no room for it."
    return (NoRoomYet if main.wait else Stop)(
        _CODE,
        f"The limit `{main.name}` is {figure(getattr(allowance, main.name))}. Spent so far: "
        f"{figure(main.used)}, and this request needs {main.needed} more. Nothing was generated. {room}",
        _remedy(provider, allowance, {each.name: each.used + each.needed for each in shortfalls}),
    )


def out_of_replies(provider: str, allowance: Allowance, replies: int) -> Stop:
    return Stop(
        _CODE,
        f"The limit `replies` is {figure(allowance.replies)} for a conversation, and this one has had them. "
        "Nothing was sent. Room returns with a new client session.",
        _remedy(provider, allowance, {"replies": replies + 1}),
    )


def _remedy(provider: str, allowance: Allowance, least: dict[str, int]) -> str:
    now, extended = structs.asdict(allowance), structs.asdict(PRESETS["extended"])
    if all(max(now[name], least.get(name, 0)) <= extended[name] for name in now):
        flags = "--preset extended"
    elif any(need > _HIGHEST.get(name, _HIGHEST_COUNTER) for name, need in least.items()):
        return "That limit goes no higher. Run `onceway budget` to see the counters."
    else:
        raised = {name: _higher(name, max(need, 2 * now[name])) for name, need in least.items()}
        for name, limit in list(raised.items()):
            day = name.replace("_per_hour", "_per_day")
            if raised.get(day, now[day]) < limit:
                raised[day] = limit
        flags = " ".join(f"--{name.replace('_', '-')} {limit}" for name, limit in raised.items())
    name, hint = (
        (provider, "") if is_neutral(provider) else ("NAME", ", with the name that `onceway budget` shows")
    )
    return f"To raise it, run `onceway budget set {name} {flags}`{hint}."


def _higher(name: str, least: int) -> int:
    """A number that can stand in a command, where it cannot be read out in words."""
    fit = next(number for number in itertools.count(least) if is_neutral(str(number)))
    return min(fit, _HIGHEST.get(name, _HIGHEST_COUNTER))
