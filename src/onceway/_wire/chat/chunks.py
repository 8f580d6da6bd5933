"""The shape of a stream's chunk, which is also that of a whole reply.

What the answer depends on is typed. The rest is `Any`, so that junk there costs no reply.
"""

from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Struct

from onceway._core import jsonio
from onceway._core.replies import Usage
from onceway._core.shapes import at

Arguments = TypeVar("Arguments")


class Function(Struct, Generic[Arguments], gc=False):
    name: str | None = None
    arguments: Arguments = None  # type: ignore[assignment]


class CallDelta(Struct, Generic[Arguments], gc=False):
    index: int | str | None = None
    id: str | int | None = None
    function: Function[Arguments] | None = None


class Delta(Struct, Generic[Arguments], gc=False):
    role: str | None = None
    content: str | list[dict[str, Any]] | None = None
    reasoning_content: str | None = None
    reasoning: Any = None
    refusal: str | None = None
    tool_calls: list[CallDelta[Arguments]] | None = None
    function_call: Function[Arguments] | None = None


class Choice(Struct, Generic[Arguments], gc=False):
    index: int | None = None
    delta: Delta[Arguments] | None = None
    message: Delta[Arguments] | None = None
    finish_reason: str | None = None
    usage: Any = None
    error: Any = None


class Chunk(Struct, Generic[Arguments], gc=False):
    choices: list[Choice[Arguments]] | None = None
    model: Any = None
    system_fingerprint: Any = None
    usage: Any = None
    error: Any = None
    object: Any = None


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


def read_usage(usage: object) -> Usage | None:
    """None if no count was reported."""
    counts = Usage(
        input_tokens=_count(usage, "prompt_tokens"),
        cache_hit_tokens=_count(
            usage, "prompt_cache_hit_tokens", "prompt_tokens_details.cached_tokens", "cached_tokens"
        ),
        output_tokens=_count(usage, "completion_tokens"),
        reasoning_tokens=_count(usage, "completion_tokens_details.reasoning_tokens", "reasoning_tokens"),
        cache_miss_tokens=_count(usage, "prompt_cache_miss_tokens"),
        total_tokens=_count(usage, "total_tokens"),
    )
    return None if counts == Usage() else counts


def _count(usage: object, *paths: str) -> int | None:
    """The first of these that is a count which the store can hold."""
    for path in paths:
        value = at(usage, *path.split("."))
        if type(value) is int and 0 <= value < 2**63:
            return value
    return None
