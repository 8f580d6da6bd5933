"""The events of Responses that only add a piece to an item."""

from operator import attrgetter
from typing import Literal

import msgspec
from msgspec import Struct, structs

from onceway._wire.deltas import Deltas


class _Event(Struct, gc=False):
    type: Literal[
        "response.output_text.delta",
        "response.reasoning_summary_text.delta",
        "response.reasoning_text.delta",
        "response.function_call_arguments.delta",
        "response.custom_tool_call_input.delta",
    ]
    delta: str
    item_id: str | None = None
    summary_index: int | None = None


def _together(run: list[_Event]) -> _Event:
    return structs.replace(run[0], delta="".join([each.delta for each in run]))


DELTAS = Deltas(
    msgspec.json.Decoder(_Event).decode, attrgetter("type", "item_id", "summary_index"), _together
)
