"""What the two programs' event parsers share. No I/O: a live run and `recheck` feed them the same lines."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from onceway._core import jsonio
from onceway._core.events import Event, Lost, Refused
from onceway._core.shapes import parsed
from onceway._providers.sites.reader import Answer

Fields = dict[str, Any]

_ENDING = "onceway_ending"
# The statuses that prove that nothing was generated. A 500, 502 or 504 proves nothing.
_REFUSALS = {
    400: "upstream_failure",
    401: "access_denied",
    403: "access_denied",
    404: "upstream_failure",
    413: "upstream_failure",
    429: "quota_exceeded",
    503: "capacity_unavailable",
}


class Ending(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a program told outside its output. The adapter adds it to the record, as a last line."""

    exit: int | None = None
    status: int | None = None  # of its call to the API
    finish: str = ""

    def line(self) -> bytes:
        return jsonio.dumps({_ENDING: self}) + b"\n"


class Reader(ABC):
    """Feed it the lines that follow a prompt, then close it."""

    def __init__(self, slug: str) -> None:
        # How long the program may still run, in seconds, once its part is over. None: it is not.
        self.grace: float | None = None
        self._slug = slug
        self._answer = Answer()
        self._ending = Ending()
        self._used_tool = False

    @abstractmethod
    def _take(self, fields: Fields) -> Iterator[Event]: ...

    @abstractmethod
    def _conclude(self) -> Iterator[Event]: ...

    def feed(self, line: bytes) -> Iterator[Event]:
        if (fields := parse(line)) is None:
            if line.lstrip().startswith(b"{"):  # other lines are notices, but this was an event
                raise Lost("the program wrote an event that the bridge cannot read")
        elif _ENDING in fields:
            ending = table(fields, _ENDING)
            self._ending = Ending(
                exit=number(ending, "exit"), status=number(ending, "status"), finish=word(ending, "finish")
            )
        elif not self._used_tool:
            yield from self._take(fields)

    def close(self) -> Iterator[Event]:
        """Ends in one Finished or Refused, or raises Lost."""
        if self._used_tool:
            return self._answer.withdrawn("own_tool", "the model reached for one of the program's own tools")
        return self._conclude()

    def _stop_for_tool(self) -> None:
        self._used_tool, self.grace = True, 0

    def _failed(self, status: int | None, detail: str) -> Refused:
        """Once text has come, something was generated, whatever the status says."""
        if status not in _REFUSALS or self._answer.text:
            raise Lost("the program failed without saying what it had done", detail=detail, status=status)
        return Refused(_REFUSALS[status], detail, status)


def parse(line: bytes) -> Fields | None:
    return value if isinstance(value := parsed(line), dict) else None


def table(fields: Fields, key: str) -> Fields:
    return value if isinstance(value := fields.get(key), dict) else {}


def word(fields: Fields, key: str) -> str:
    return value if isinstance(value := fields.get(key), str) else ""


def number(fields: Fields, key: str) -> int | None:
    return value if type(value := fields.get(key)) is int and abs(value) < 2**31 else None
