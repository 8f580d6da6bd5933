"""Any model file gives a Problem, or a header whose fields have their types."""

import struct
import tempfile
from pathlib import Path

import msgspec

from onceway._core.errors import Problem
from onceway._providers.local import header

FOLDER = tempfile.TemporaryDirectory()
U32, STRING, ARRAY = 4, 8, 9


def packed(value):
    """A value's type, and its bytes."""
    if isinstance(value, str):
        return STRING, struct.pack("<Q", len(value)) + value.encode()
    if isinstance(value, list):
        kinds, items = zip(*map(packed, value), strict=True)
        return ARRAY, struct.pack("<IQ", kinds[0], len(items)) + b"".join(items)
    return U32, struct.pack("<I", value)


def file_of(fields):
    pairs = [(packed(name)[1], *packed(value)) for name, value in fields.items()]
    body = b"".join(name + struct.pack("<I", kind) + value for name, kind, value in pairs)
    return b"GGUF" + struct.pack("<IQQ", 3, 0, len(pairs)) + body


FIELDS = {
    "general.architecture": "m",
    "m.context_length": 8,
    "tokenizer.chat_template": "t",
    "tokenizer.ggml.tokens": ["a", "b"],
    "tokenizer.ggml.token_type": [1, 3],
    "tokenizer.ggml.eos_token_id": 1,
}
SEEDS = [file_of(FIELDS | {name: value}) for name in FIELDS for value in (FIELDS[name], "a", 1, [1], ["a"])]


def check(data):
    (path := Path(FOLDER.name, "model.gguf")).write_bytes(data)
    try:
        found = header.read(path)
    except Problem:
        return False
    assert msgspec.convert(msgspec.to_builtins(found), header.Header) == found
    return True
