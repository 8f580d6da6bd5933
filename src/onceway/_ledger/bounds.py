"""The most tokens that an attempt can be billed for.

Input is a token for each byte of the request, plus room for the chat template. Where a request extends one
whose input was reported, it is that count plus a token for each new byte. An image has a fixed count. A file,
audio, a stored response or a server tool makes it the model's whole window.
"""

from msgspec import Struct

from onceway._ledger.entries import Entry
from onceway._ledger.exposure import Exposure
from onceway._store import ledger
from onceway._store.database import Tx

_WIDEST_WINDOW = 1_048_576  # for a model whose own is not known


class Bounds(Struct, frozen=True):
    input: int
    output: int
    fills_window: bool = False


def of(tx: Tx, entry: Entry, exposure: Exposure, longest_output: int, *, capped: bool) -> Bounds:
    """Only under a cap is a closer bound worth a query."""
    given = min(entry.input_bound, _extended(tx, entry)) if capped else entry.input_bound
    if fills_window := exposure.outside_input or entry.has_files:
        given = max(given, entry.window or _WIDEST_WINDOW)
    output = exposure.output.most(min(longest_output, entry.max_output or longest_output))
    return Bounds(given * exposure.passes, output * exposure.passes, fills_window)


def _extended(tx: Tx, entry: Entry) -> int:
    """The reported count of the request that this one extends, and a token for each new byte."""
    starts = entry.history.starts() if entry.history else {}
    earlier = ledger.counted(tx, entry.provider, entry.model, list(starts)) if starts else None
    if not (earlier and entry.history):
        return entry.input_bound
    # A client that drops old reasoning makes the body grow by less than its new messages.
    grown = max(entry.input_bound - earlier.sized_bound, entry.history.bound_after(starts[earlier.history]))
    return earlier.input_tokens + grown
