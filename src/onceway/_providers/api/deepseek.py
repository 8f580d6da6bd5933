"""A prompt in the form that DeepSeek's API takes. Each departure from what the client gave is noted."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import structs

from onceway._core.messages import Message, Tool
from onceway._core.prompts import Prompt
from onceway._providers.api.endpoint import Endpoint
from onceway._providers.api.sender import Sender
from onceway._wire import chat, quirks
from onceway._wire.fields import Json

QUIRKS = structs.replace(
    chat.API.quirks,
    lacks=chat.API.quirks.lacks | {quirks.BUILT_IN_TOOLS},
    late_system=True,
    plain_messages=True,
    needs_reasoning=True,
    checks_history=True,
    tool_names=r"[A-Za-z0-9_-]{1,128}",
    forced_choice_while_thinking=False,
    attachments=frozenset({"image"}),
    output_schemas=False,
)

_NOT_IN_STRICT_MODE = frozenset({"minLength", "maxLength", "minItems", "maxItems"})
_SCHEMA_MAPS = ("properties", "$defs", "$def", "definitions")
_SCHEMA_HOLDERS = ("items", "prefixItems", "anyOf", "oneOf", "allOf")

_SURROGATE = rb"\\ud[89a-f][0-9a-f]{2}"
_PERHAPS_SURROGATE = re.compile(_SURROGATE)
# An escaped backslash and a whole pair are matched too, so that neither is taken for a lone half.
_LONE_SURROGATE = re.compile(rb"(\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|" + _SURROGATE)
_REPLACEMENT = "\ufffd".encode()


class DeepSeekSender(Sender):
    def __init__(self, endpoint: Endpoint, base: str, root: str, name: str, *, lenient: bool) -> None:
        super().__init__(endpoint, base, chat.WIRE, QUIRKS, name, lenient=lenient)
        self._beta = f"{root}/beta"

    def _root_for(self, prompt: Prompt) -> str:
        return self._beta if _all_strict(prompt) else super()._root_for(prompt)

    def _adjusted(self, prompt: Prompt, notes: list[str]) -> Prompt:
        prompt = _with_the_word_json(_with_reasoning(prompt, notes), notes)
        tools = tuple([_typed(tool, notes) for tool in prompt.tools])
        if not _all_strict(prompt) and any(tool.strict for tool in tools):
            tools = tuple([structs.replace(tool, strict=None) if tool.strict else tool for tool in tools])
            notes.append(
                "dropped `strict`, which the API takes only if every tool has it and meets its schema rules"
            )
        return structs.replace(prompt, tools=tools)

    def _encoded(self, fields: Json, notes: list[str]) -> bytes:
        notes += [*_fit_limit(fields), *_fit_thinking(fields), *_drop_idle(fields)]
        data = super()._encoded(fields, notes)
        if (mended := _without_lone_surrogates(data)) != data:
            notes.append("replaced each lone surrogate with U+FFFD")
        return mended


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


def _drop_idle(body: Json) -> Iterator[str]:
    """The API refuses a field that has nothing to apply to."""
    idle = () if body.get("stream") else ("stream_options",)
    for name in (*idle, *(() if body.get("tools") else ("tools", "tool_choice", "parallel_tool_calls"))):
        if body.pop(name, None):
            yield f"dropped `{name}`, which has nothing to apply to"


def _with_the_word_json(prompt: Prompt, notes: list[str]) -> Prompt:
    """The API refuses the format `json_object` without it."""
    form = prompt.options.format
    if not form or form.schema is not None or any("json" in each.text.lower() for each in prompt.messages):
        return prompt
    notes.append("told the model to answer in JSON, as the format `json_object` needs")
    return structs.replace(prompt, messages=(Message.of("system", "Answer in JSON."), *prompt.messages))


def _with_reasoning(prompt: Prompt, notes: list[str]) -> Prompt:
    """The API refuses a turn without reasoning if there are tools, or if no user message follows it."""
    if prompt.options.reasons is False:
        return prompt
    filled, messages = 0, list(prompt.messages)
    for index, message in reversed(list(enumerate(messages))):
        if message.role == "user" and not prompt.tools:
            break
        if message.role == "assistant" and message.reasoning is None:
            messages[index] = message.with_reasoning("")
            filled += 1
    if filled:
        notes.append(f"sent empty reasoning for {filled} of the assistant's messages")
    return structs.replace(prompt, messages=tuple(messages))


def _typed(tool: Tool, notes: list[str]) -> Tool:
    """Arguments are always an object, but the API wants that said."""
    if tool.parameters is None or tool.parameters.get("type") is not None:
        return tool
    notes.append(f'added "type": "object" to the schema of `{tool.name}`')
    return structs.replace(tool, parameters={"type": "object", **tool.parameters} | {"type": "object"})


def _all_strict(prompt: Prompt) -> bool:
    return bool(prompt.tools) and all(map(_is_strict, prompt.tools))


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
