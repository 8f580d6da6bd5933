"""A local bridge between coding agents and the models a person can reach.

The names in `__all__` are a bounded tool loop that runs through the bridge. The rest of the Python interface
is `onceway.toolcalls`, the decoder of tool calls on its own.
"""

from typing import TYPE_CHECKING

__all__ = ["CallRecord", "Denied", "LoopError", "LoopResult", "run_loop"]

if TYPE_CHECKING:
    from onceway._loop import CallRecord, Denied, LoopError, LoopResult, run_loop
else:
    # Every command imports this package, and few of them need an HTTP client.
    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from onceway import _loop

        return getattr(_loop, name)

    def __dir__():
        return sorted({*globals(), *__all__})
