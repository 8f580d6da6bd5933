"""One operation on its way to the store, and its result on the way back."""

import asyncio
from collections.abc import Callable
from typing import Any, NamedTuple

from onceway._store.database import Keys, Tx


class Result(NamedTuple):
    value: Any = None
    error: Exception | None = None


class Work(NamedTuple):
    operation: Callable[[Tx], Any]
    future: asyncio.Future[Any]
    flush: bool
    keys: Keys
    lingers: bool = False  # it may wait a moment, to share the next one's commit

    def announce(self, result: Result) -> None:
        if self.future.cancelled():
            return
        if result.error:
            self.future.set_exception(result.error)
        else:
            self.future.set_result(result.value)
