"""The events of Messages that only add a piece to a block."""

from operator import attrgetter
from typing import Literal

import msgspec
from msgspec import Struct, field

from onceway._wire.deltas import Deltas


class _Piece(Struct, tag_field="type", forbid_unknown_fields=True, gc=False):
    pass


class _Text(_Piece, tag="text_delta"):
    piece: str = field(name="text")


class _Thinking(_Piece, tag="thinking_delta"):
    piece: str = field(name="thinking")


class _Input(_Piece, tag="input_json_delta"):
    piece: str = field(name="partial_json")


class _Event(Struct, gc=False):
    type: Literal["content_block_delta"]
    index: int
    delta: _Text | _Thinking | _Input


def _together(run: list[_Event]) -> _Event:
    first = run[0]
    return _Event(first.type, first.index, type(first.delta)("".join([each.delta.piece for each in run])))


DELTAS = Deltas(msgspec.json.Decoder(_Event).decode, attrgetter("index", "delta.__class__"), _together)
