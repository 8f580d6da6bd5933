"""What a GGUF file says about its model.

The `gguf` package's reader builds an array for each of a vocabulary's strings, which takes seconds.
"""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from msgspec import Struct, convert, structs

from onceway._core import limits
from onceway._core.errors import Problem

# The format's value types, as `struct` spells them.
_SCALARS = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
_U32, _STRING, _ARRAY, _U64 = 4, 8, 9, 10
_LONGEST_STRING = 64 * limits.MIB
# Unknown, control and user-defined tokens: the runtime picks these out of any text that spells them.
_SPECIAL_TYPES = (2, 3, 4)


class Header(Struct, frozen=True):
    template: str
    specials: tuple[str, ...] = ()
    bos: str = ""
    eos: str = ""
    trained_window: int | None = None


def check(path: Path) -> None:
    """Raise Problem unless the file can be read and starts as a GGUF file does."""
    with _opened(path):
        pass


def read(path: Path) -> Header:
    with _opened(path) as file:
        try:
            header = convert(structs.asdict(_header(_fields(file))), Header)  # which checks the types
        except (struct.error, LookupError, ValueError, TypeError, RecursionError):
            raise Problem(f"The model file {path} is damaged or incomplete.") from None
    if not header.template:
        raise Problem(f"The model file {path} has no chat template. Choose an instruct or chat model.")
    return header


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    way_on = "Set `model` to a GGUF file, or to a hub repository as owner/name."
    try:
        with path.open("rb") as file:
            if file.read(4) != b"GGUF":
                raise Problem(f"The model file {path} is not a GGUF file. {way_on}")
            yield file
    except OSError as error:
        raise Problem(f"The model file {path} cannot be read: {error.strerror}. {way_on}") from None


def _header(fields: dict[str, Any]) -> Header:
    tokens = fields.get("tokenizer.ggml.tokens", [])
    types = fields.get("tokenizer.ggml.token_type", [])
    bos, eos = (fields.get(f"tokenizer.ggml.{name}_token_id") for name in ("bos", "eos"))
    return Header(
        template=fields.get("tokenizer.chat_template", ""),
        specials=tuple(token for token, kind in zip(tokens, types, strict=False) if kind in _SPECIAL_TYPES),
        bos="" if bos is None else tokens[bos],
        eos="" if eos is None else tokens[eos],
        trained_window=fields.get(f"{fields['general.architecture']}.context_length"),
    )


def _fields(file: BinaryIO) -> dict[str, Any]:
    _version, _tensors, count = struct.unpack("<IQQ", file.read(20))
    return {_value(file, _STRING): _value(file, _value(file, _U32)) for _ in range(count)}


def _value(file: BinaryIO, kind: int) -> Any:
    if kind == _STRING:
        if (length := _value(file, _U64)) > _LONGEST_STRING:
            raise ValueError
        return file.read(length).decode(errors="replace")
    if kind == _ARRAY:
        item, count = _value(file, _U32), _value(file, _U64)
        return [_value(file, item) for _ in range(count)]
    layout = f"<{_SCALARS[kind]}"
    return struct.unpack(layout, file.read(struct.calcsize(layout)))[0]
