"""A bridge's event loop, garbage collector and allocator. bench/tuning.py shows the gain of each change."""

import gc
import os
import sys
from collections.abc import Callable
from typing import Any

from onceway._core import limits

_OBJECTS_BETWEEN_COLLECTIONS = 20_000
_OBJECTS_OF_A_START = 200_000


def start_without_collecting() -> None:
    """Nearly all that imports make stays, so a collection would walk through it in vain."""
    gc.set_threshold(_OBJECTS_OF_A_START)


def quicker_loop() -> Callable[[], Any] | None:
    """Makes uvloop's event loop, where there is one. A stream wakes the loop for every token."""
    if sys.platform != "win32":
        import uvloop

        # It aborts if a descriptor of its own has the number of a standard stream that was closed.
        while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
            pass
        os.close(spare)
        return uvloop.new_event_loop
    return None


def collect_less() -> None:
    """Once started. Requests make thousands of objects and few cycles, and Python collects after 700."""
    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)


def keep_buffers() -> None:
    """Else glibc hands each request's buffers back to the system, and the next faults every page in again.

    It keeps twice as much as the largest block that it has seen freed (see M_MMAP_THRESHOLD in mallopt(3)).
    """
    bytes(2 * limits.MIB)
