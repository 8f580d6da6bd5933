"""Send a prompt as one row of the services' table asks."""

import re
from collections.abc import Callable

from msgspec import structs

from onceway._core.messages import Call, Message, Native, ToolChoice
from onceway._core.prompts import Prompt
from onceway._providers.api.endpoint import Endpoint
from onceway._providers.api.reach import Line
from onceway._providers.api.sender import Sender
from onceway._providers.services import rules, schemas
from onceway._wire.fields import Json
from onceway._wire.protocol import Outgoing


class ServiceSender(Sender):
    def __init__(self, endpoint: Endpoint, line: Line, name: str, *, lenient: bool) -> None:
        super().__init__(endpoint, line.root, line.wire, line.quirks, name, lenient=lenient)
        self._api = line.api

    def _adjusted(self, prompt: Prompt, notes: list[str]) -> Prompt:
        api = self._api
        if not api.named_choice:
            prompt = _with_the_named_tool_alone(prompt, notes)
        if api.loosen:
            prompt = _with_loose_schemas(prompt, api.loosen, notes)
        if api.unsigned_call and re.match(api.checks_signatures, prompt.model):
            prompt = _with_signed_calls(prompt, Native(self._wire.name, api.unsigned_call, self._name), notes)
        return prompt

    def _written(self, prompt: Prompt, notes: list[str]) -> Outgoing:
        outgoing = super()._written(prompt, notes)
        if self._api.rules:
            notes += rules.apply(self._api.rules, prompt, outgoing.fields)
        return outgoing


def _with_the_named_tool_alone(prompt: Prompt, notes: list[str]) -> Prompt:
    choice = prompt.tool_choice
    named = tuple(tool for tool in prompt.tools if choice and tool.name == choice.name)
    if not named:
        return prompt
    notes.append("offered the named tool alone, since this provider ignores the name in `tool_choice`")
    return structs.replace(prompt, tools=named, tool_choice=ToolChoice("required"))


def _with_loose_schemas(prompt: Prompt, loosen: Callable[[Json], None], notes: list[str]) -> Prompt:
    tools = list(prompt.tools)
    for at, tool in enumerate(tools):
        if tool.parameters and (loose := schemas.loosened(tool.parameters, loosen)) != tool.parameters:
            tools[at] = structs.replace(tool, parameters=loose)
            notes.append(f"loosened the schema of `{tool.name}`, which this provider would refuse")
    return structs.replace(prompt, tools=tuple(tools))


def _with_signed_calls(prompt: Prompt, stand_in: Native, notes: list[str]) -> Prompt:
    """Only the first call of each step since the user last spoke is checked."""
    messages = list(prompt.messages)
    for at, message in reversed([*enumerate(messages)]):
        if message.role == "user":
            break
        if message.calls and not _is_signed(first := message.calls[0], message):
            signed = structs.replace(first, native=stand_in)
            messages[at] = structs.replace(
                message, parts=tuple(signed if e is first else e for e in message.parts)
            )
    if messages == list(prompt.messages):
        return prompt
    notes.append("marked the calls that another model made, for which this provider wants a signature")
    return structs.replace(prompt, messages=tuple(messages))


def _is_signed(call: Call, message: Message) -> bool:
    return any(
        part.native and part.native.signatures
        for part in message.parts
        if part is call or type(part) is not Call
    )
