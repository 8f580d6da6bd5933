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

    def scan(self, step: Callable[[T | None, Any], T]) -> list[T]:
        """For each entry, what `step` makes of it and of the result before. The list is never changed."""
        entries = self.values.get(self.history)
        return scanned([], entries if isinstance(entries, list) else (), step)

    def entry(self, index: int) -> Any:
        """As `forwarding.exact_fields` has it."""
        return self._entries[index]

    def identity(self, without: Collection[str]) -> Json:
        """The same for equal documents, whatever the order of their keys and whatever these fields hold."""
        grows = isinstance(self.values.get(self.history), list)
        return {
            name: self.scan(_link)[-1:]
            if grows and name == self.history
            else self.derived(name, keys.digest_of)
            for name in self.values
            if name not in without
        }

    @cached_property
    def _entries(self) -> list[Any]:
        return forwarding.entries_of(forwarding.exact(self.body, self.values)[self.history])


def scanned(results: list[T], entries: Sequence[Any], step: Callable[[T | None, Any], T]) -> list[T]:
    """Adds the results that are missing."""
    result = results[-1] if results else None
    for entry in entries[len(results) :]:
        results.append(result := step(result, entry))
    return results


def _link(before: bytes | None, entry: Any) -> bytes:
    running = hashlib.sha256(before or b"")
    running.update(jsonio.dumps(entry, sort=True))
    return running.digest()
