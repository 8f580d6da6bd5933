"""A request's JSON, as every wire reads it. `growing` has the kind that spares what an earlier one had."""

import hashlib
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import Any, TypeVar

from onceway._core import jsonio, keys
from onceway._wire import fields, forwarding
from onceway._wire.checkpoints import S, Step
from onceway._wire.fields import Json

T = TypeVar("T")


class Document:
    """`history` names the field that grows. The values may be other requests' too, so are never changed."""

    written: Json | None = None  # each field as the client wrote it, if that is at hand

    def __init__(self, body: bytes, history: str, values: Json | None = None) -> None:
        """Raises Stop for a body that is not a JSON object."""
        self.body, self.history = body, history
        self.values = fields.document(body) if values is None else values

    def derived(self, name: str, work: Callable[[Any], T]) -> T:
        """What `work` makes of one field, which is None if it is missing. The result is never changed."""
        return work(self.values.get(name))

    def context(self, *names: str) -> object:
        """Equal for two documents only if they have these fields alike."""
        return object()

    def walk(self, entries: Sequence[Any], begin: Callable[[], S], step: Step[S], context: object) -> S:
        """Reads each of the history's entries into what `begin` gives, which depends on `context` alone."""
        state = begin()
        for index, entry in enumerate(entries):
            step(state, index, entry)
        return state

    def entry(self, index: int) -> Any:
        """As `forwarding.exact_fields` has it."""
        return self._entries[index]

    def identity(self, without: Collection[str]) -> Json:
        """The same for equal documents, whatever the order of their keys and whatever these fields hold."""
        grows = isinstance(self.values.get(self.history), list)
        return {
            name: self._links()[-1:] if grows and name == self.history else self.derived(name, keys.digest_of)
            for name in self.values
            if name not in without
        }

    def _links(self) -> list[bytes]:
        return linked([], self.values[self.history])

    @cached_property
    def _entries(self) -> list[Any]:
        return forwarding.entries_of(forwarding.exact(self.body, self.values)[self.history])


def linked(links: list[bytes], entries: Sequence[Any]) -> list[bytes]:
    """Adds the links that are missing: for each entry, a hash of the history up to it."""
    link = links[-1] if links else b""
    for entry in entries[len(links) :]:
        running = hashlib.sha256(link)
        running.update(jsonio.dumps(entry, sort=True))
        links.append(link := running.digest())
    return links
