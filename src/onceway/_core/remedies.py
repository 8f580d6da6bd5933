"""What a stop has cost, and the way on from it. Whatever tells of a stop shows these."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from onceway._core.wording import figure, is_neutral

# The user signs in, and sends a request again. `continue` does the rest.
Verb = Literal["login", "send", "recheck", "release", "resume", "history import"]

_BY_HAND = ("login", "send")
_NUMBERS = ("no", "a", "two", "three", "four", "five", "six", "seven", "eight", "nine")


class Action(Struct, frozen=True):
    verb: Verb
    target: str  # an attempt or a provider

    @property
    def by_hand(self) -> bool:
        return self.verb in _BY_HAND

    def __str__(self) -> str:
        return f"onceway {self.verb} {self.target}"


class Spent(Struct, frozen=True):
    """A step's generations: those that came to an end, and those whose outcome nobody knows."""

    certain: int = 0
    unknown: int = 0

    def __bool__(self) -> bool:
        return bool(self.certain or self.unknown)

    def __str__(self) -> str:
        total = self.certain + self.unknown
        number = _NUMBERS[total] if total < len(_NUMBERS) else figure(total)
        verb = "may have been" if self.unknown else "was" if total == 1 else "were"
        some = f", {figure(self.certain)} of them for certain" if self.certain and self.unknown else ""
        return f"{number} generation{'' if total == 1 else 's'} {verb} spent{some}"


def command(remedy: Sequence[Action], attempt: str | None) -> str:
    """The sentence that names the command which moves on."""
    go_on = f"`onceway continue {attempt}`" if attempt else "`onceway continue`"
    match remedy:
        case []:
            return ""
        case [Action("history import") as action]:
            return f"To go on in a new conversation, run `{action}`."
        case [Action("login") as login, *rest] if is_neutral(str(login)):
            return f"Run `{login}`, then {go_on}." if rest else f"Run `{login}`."
    return f"To go on, run {go_on}."
