"""A prompt in the form that DeepSeek's API takes. Each departure from what the client gave is noted."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct, structs

from onceway._core.messages import Tool, thinking
from onceway._core.prompts import Prompt
from onceway._wire.chat.write_request import Encoder, Json, request_body

_NOT_IN_STRICT_MODE = frozenset({"minLength", "maxLength", "minItems", "maxItems"})
_SCHEMA_MAPS = ("properties", "$defs", "$def", "definitions")
_SCHEMA_HOLDERS = ("items", "prefixItems", "anyOf", "oneOf", "allOf")

_SURROGATE = rb"\\ud[89a-f][0-9a-f]{2}"
_PERHAPS_SURROGATE = re.compile(_SURROGATE)
# An escaped backslash and a whole pair are matched too, so that neither is taken for a lone half.
_LONE_SURROGATE = re.compile(rb"(\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|" + _SURROGATE)
_REPLACEMENT = "\ufffd".encode()


class DeepSeekRequest(Struct, frozen=True):
    data: bytes
    strict: bool  # it must go to the /beta route
    notes: Sequence[str]


def deepseek_request(prompt: Prompt, encoder: Encoder) -> DeepSeekRequest:
    body = request_body(prompt)
    strict = bool(prompt.tools) and all(_is_strict(tool) for tool in prompt.tools)
    notes = [
        *_fit_limit(body),
        *_fit_thinking(body),
        *_fill_reasoning(body),
        *_type_schemas(body),
        *(() if strict else _drop_strict(body)),
    ]
    data = encoder.encode(body)
    if (mended := _without_lone_surrogates(data)) != data:
        notes.append("replaced each lone surrogate with U+FFFD")
    return DeepSeekRequest(mended, strict, notes)


def _fit_limit(body: Json) -> Iterator[str]:
    """The API ignores `max_completion_tokens` without a word, and would bill past it."""
    if (limit := body.pop("max_completion_tokens", None)) is None:
        return
    if body.get("max_tokens") is None:
        body["max_tokens"] = limit
        yield "sent `max_completion_tokens` as `max_tokens`"
    else:
        yield "dropped `max_completion_tokens`, since `max_tokens` is given"


def _fit_thinking(body: Json) -> Iterator[str]:
    if isinstance(wanted := body.get("thinking"), bool):
        body["thinking"] = {"type": "enabled" if wanted else "disabled"}
        yield "sent `thinking` as an object"


def _fill_reasoning(body: Json) -> Iterator[str]:
    """The API refuses a turn without reasoning if there are tools, or if no user message follows it."""
    if thinking(body) is False:
        return
    filled, messages = 0, body["messages"]
    for index, message in reversed(list(enumerate(messages))):
        if message.role == "user" and "tools" not in body:
            break
        if message.role == "assistant" and message.reasoning is None:
            messages[index] = structs.replace(message, reasoning="")
            filled += 1
    if filled:
        yield f"sent empty reasoning for {filled} of the assistant's messages"


def _type_schemas(body: Json) -> Iterator[str]:
    """Arguments are always an object, but the API wants that said."""
    for function in _functions(body):
        if "parameters" in function and "type" not in function["parameters"]:
            function["parameters"] = {"type": "object", **function["parameters"]}
            yield f'added "type": "object" to the schema of `{function["name"]}`'


def _drop_strict(body: Json) -> Iterator[str]:
    strict = [function for function in _functions(body) if function.get("strict")]
    for function in strict:
        del function["strict"]
    if strict:
        yield "dropped `strict`, which the API takes only if every tool has it and meets its schema rules"


def _functions(body: Json) -> list[Json]:
    return [tool["function"] for tool in body.get("tools", ())]


def _is_strict(tool: Tool) -> bool:
    if not tool.strict:
        return False
    return tool.parameters is None or _fits_strict_mode({"type": "object", **tool.parameters})


def _fits_strict_mode(schema: Any) -> bool:
    if isinstance(schema, list):
        return all(_fits_strict_mode(each) for each in schema)
    if not isinstance(schema, dict):
        return True
    if not _NOT_IN_STRICT_MODE.isdisjoint(schema) or not _is_closed(schema):
        return False
    inner = [schema.get(key) for key in _SCHEMA_HOLDERS]
    inner += [list(schema[key].values()) for key in _SCHEMA_MAPS if isinstance(schema.get(key), dict)]
    return _fits_strict_mode(inner)


def _is_closed(schema: Json) -> bool:
    """Whether an object must have all of its properties and no other. True for any other type."""
    kind, properties, required = schema.get("type"), schema.get("properties", {}), schema.get("required", [])
    if not (properties or kind == "object" or (isinstance(kind, list) and "object" in kind)):
        return True
    if not (isinstance(properties, dict) and isinstance(required, list)):
        return False
    names = {name for name in required if isinstance(name, str)}
    return schema.get("additionalProperties") is False and names == properties.keys()


def _without_lone_surrogates(data: bytes) -> bytes:
    """The API cannot parse one, so a single clipped emoji in a history would end the task for good."""
    if not _PERHAPS_SURROGATE.search(data):
        return data
    return _LONE_SURROGATE.sub(lambda found: found[1] or _REPLACEMENT, data)
