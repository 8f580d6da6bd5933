"""The shape of a stream's chunk, which is also that of a whole reply.

What the answer depends on is typed. The rest is `Any`, so that junk there costs no reply.
"""

from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Struct

from onceway._core import jsonio

Arguments = TypeVar("Arguments")


class Function(Struct, Generic[Arguments], gc=False):
    name: str | None = None
    arguments: Arguments = None  # type: ignore[assignment]


class CallDelta(Struct, Generic[Arguments], gc=False):
    index: int | str | None = None
    id: str | int | None = None
    function: Function[Arguments] | None = None
    custom: Any = None
    extra_content: Any = None


class Delta(Struct, Generic[Arguments], gc=False):
    role: str | None = None
    content: str | list[dict[str, Any]] | None = None
    reasoning_content: str | None = None
    reasoning: Any = None
    refusal: str | None = None
    tool_calls: list[CallDelta[Arguments]] | None = None
    function_call: Function[Arguments] | None = None
    # What goes back to the provider with the message.
    reasoning_details: Any = None
    reasoning_encrypted: Any = None
    extra_content: Any = None
    thought_signature: Any = None
    # What only Chat Completions can say.
    audio: Any = None
    images: Any = None


class Choice(Struct, Generic[Arguments], gc=False):
    index: int | None = None
    delta: Delta[Arguments] | None = None
    message: Delta[Arguments] | None = None
    finish_reason: str | None = None
    logprobs: Any = None
    usage: Any = None
    error: Any = None


class Chunk(Struct, Generic[Arguments], gc=False):
    choices: list[Choice[Arguments]] | None = None
    model: Any = None
    system_fingerprint: Any = None
    usage: Any = None
    error: Any = None
    object: Any = None
    x_groq: Any = None
    base_resp: Any = None  # MiniMax's place for an error


# Arguments stay undecoded, so that those given as an object keep every digit and every key.
_decoder = msgspec.json.Decoder(Chunk[msgspec.Raw])


def decode_chunk(data: bytes) -> Chunk[Any]:
    """Raises ValueError for anything but a chunk."""
    try:
        return _decoder.decode(data)
    except (ValueError, RecursionError):  # perhaps for a lone surrogate, which jsonio takes
        return jsonio.load(data, Chunk[Any])


def arguments_text(arguments: object) -> str:
    """The JSON text that a function's `arguments` stand for, be they a string or the value itself."""
    if isinstance(arguments, msgspec.Raw):
        source = bytes(arguments)
        if not source.startswith((b'"', b"null")):
            return source.decode()
        arguments = jsonio.loads(source)
    if arguments is None:
        return ""
    return arguments if isinstance(arguments, str) else jsonio.dumps(arguments).decode()
