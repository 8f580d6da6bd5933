"""Run someone else's blocking code, which may never return."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


def detached(work: Callable[[], T]) -> asyncio.Future[T]:
    """Unlike with `asyncio.to_thread`, neither the loop nor the process waits for it before it ends."""
    result = Future[T]()
    result.set_running_or_notify_cancel()

    def run() -> None:
        try:
            result.set_result(work())
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return asyncio.wrap_future(result)
