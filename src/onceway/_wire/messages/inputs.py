"""The `input` of a history's calls as JSON text, with every digit that the client wrote."""

import re
from functools import cached_property

import msgspec
from msgspec import Raw, Struct

from onceway._core import jsonio
from onceway._wire.fields import Json

_PERHAPS_FRACTION = re.compile(rb"[:,\[]-?[0-9]+[.e]")


class _Block(Struct):
    input: Raw = Raw()


class _Message(Struct):
    content: str | list[_Block] = ""


class _Body(Struct):
    messages: list[_Message]


class Inputs:
    """Decoding keeps any integer, but rounds a fraction. Only for those is the body read a second time."""

    def __init__(self, body: bytes) -> None:
        self._body = body

    def text(self, value: Json, message: int, block: int) -> str:
        data = jsonio.dumps(value)
        if _PERHAPS_FRACTION.search(data) and self._messages:
            written = self._messages[message].content[block]
            if isinstance(written, _Block):
                data = msgspec.json.format(written.input, indent=-1)
        return data.decode()

    @cached_property
    def _messages(self) -> list[_Message]:
        try:
            return msgspec.json.decode(self._body, type=_Body).messages
        except (msgspec.DecodeError, UnicodeError):  # a lone surrogate, or a fault that is yet to be named
            return []
