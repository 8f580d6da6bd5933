"""The `input` of a history's calls as JSON text, with every digit that the client wrote."""

import re
from functools import cached_property

import msgspec
from msgspec import Raw, Struct

from onceway._core import jsonio
from onceway._wire.documents import Document
from onceway._wire.fields import Json

_PERHAPS_FRACTION = re.compile(rb"[:,\[]-?[0-9]+[.e]")


class _Block(Struct):
    input: Raw = Raw()


class _Message(Struct):
    content: list[_Block]


class Inputs:
    """Of one entry. Decoding keeps any integer, but rounds a fraction: only for those is it read again."""

    def __init__(self, document: Document, index: int) -> None:
        self._document, self._index = document, index

    def text(self, value: Json, block: int) -> str:
        data = jsonio.dumps(value)
        if _PERHAPS_FRACTION.search(data) and self._blocks:
            data = msgspec.json.format(self._blocks[block].input, indent=-1)
        return data.decode()

    @cached_property
    def _blocks(self) -> list[_Block]:
        written = self._document.entry(self._index)  # not in bytes, if the body has a lone surrogate
        return msgspec.json.decode(written, type=_Message).content if isinstance(written, Raw) else []
