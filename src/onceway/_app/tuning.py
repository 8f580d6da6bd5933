"""What a bridge asks of the garbage collector and the allocator. bench/tuning.py shows the gain of each."""

import gc

from onceway._core import limits

_OBJECTS_BETWEEN_COLLECTIONS = 20_000


def collect_less() -> None:
    """Imports and requests make thousands of objects and few cycles, and Python collects after 700."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)


def keep_buffers() -> None:
    """Else glibc hands each request's buffers back to the system, and the next faults every page in again.

    It keeps twice as much as the largest block that it has seen freed (see M_MMAP_THRESHOLD in mallopt(3)).
    """
    bytes(2 * limits.MIB)
