"""The bounded tool loop: a client of the bridge, whose tools are Python functions."""

from onceway._loop.results import CallRecord, Denied, LoopError, LoopResult
from onceway._loop.run import run_loop

__all__ = ["CallRecord", "Denied", "LoopError", "LoopResult", "run_loop"]
