"""Tool lists, kept compiled once they have come twice. An agent sends the same one with every step."""

from collections.abc import Sequence

from msgspec import Struct

from onceway._core import jsonio, keys, limits
from onceway._core.errors import Stop
from onceway._core.messages import Tool
from onceway._core.prefix_cache import Sightings, are_the_same
from onceway._core.wording import neutral
from onceway._toolcalls.catalogue import Catalogue
from onceway._wire.fields import invalid

_CACHED_LISTS = 32  # compiled, an agent's takes most of a megabyte
_CACHED_BYTES = 4 * limits.MIB


class Toolset(Struct, frozen=True):
    key: str
    data: bytes  # as the store keeps it
    catalogue: Catalogue

    def objection(self) -> Stop | None:
        """What it gets from a target that takes only valid schemas."""
        if not self.catalogue.bad_schemas:
            return None
        bad = self.catalogue.bad_schemas[0]
        why = f" ({reason})" if (reason := neutral(bad.reason)) else ""
        return invalid(("tools", bad.index, "function", "parameters"), f"is not a valid JSON Schema{why}")


class Toolsets:
    def __init__(self) -> None:
        self._recent: dict[bytes, Toolset] = {}
        self._seen = Sightings()
        self._last: tuple[Sequence[Tool], Toolset] | None = None

    def compile(self, tools: Sequence[Tool]) -> Toolset:
        if not self._last or not are_the_same(self._last[0], tools):
            self._last = tools, self._compile(tools)
        return self._last[1]

    def _compile(self, tools: Sequence[Tool]) -> Toolset:
        data = jsonio.dumps(tools)
        if toolset := self._recent.pop(data, None):
            self._recent[data] = toolset
            return toolset
        toolset = Toolset(keys.digest_of(tools), data, Catalogue(tools))
        if self._seen.again(data):
            self._recent[data] = toolset
        while len(self._recent) > _CACHED_LISTS or sum(map(len, self._recent)) > _CACHED_BYTES:
            del self._recent[next(iter(self._recent))]
        return toolset


def stored(data: bytes) -> Catalogue:
    return Catalogue(jsonio.load(data, tuple[Tool, ...]))
