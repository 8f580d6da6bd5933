"""The `tools` of a Chat Completions request as plain functions; and a call of one, back in its own kind."""

from typing import Any

from msgspec import structs

from onceway._core import limits
from onceway._core.messages import Call, Message, Tool
from onceway._wire import custom_tools, fields, quirks
from onceway._wire.chat.extras import WIRE
from onceway._wire.fields import Json, Place, invalid


class Toolbox:
    """It is never changed, so requests may share it."""

    def __init__(self, value: object) -> None:
        self.built_in: list[tuple[str, Json]] = []  # each with its type
        self.features: set[str] = set()
        self._custom: dict[str, bool] = {}  # whether each came in the form of Responses, as Cursor's do
        tools: dict[str, Tool] = {}
        for index, each in enumerate(fields.a_list(value, ("tools",), limits.TOOLS)):
            tool = self._read(fields.an_object(each, ("tools", index)), ("tools", index))
            if tool and tools.setdefault(tool.name, tool) is not tool:
                raise invalid(("tools", index, "function", "name"), "is also the name of an earlier tool")
        self.tools = tuple(tools.values())

    def written(self, call: Call) -> Json:
        """With all that a provider of this wire gave it."""
        extras = call.native.data if call.native and call.native.wire == WIRE else {}
        flat = self._custom.get(call.name)
        text = call.arguments if flat is None else custom_tools.input_of(call.arguments)
        if flat is False:
            return {"id": call.id, **extras, "type": "custom", "custom": {"name": call.name, "input": text}}
        function = {"name": call.name, "arguments": text, **extras.get("function", {})}
        return {"id": call.id, "type": "function", **extras, "function": function}

    def with_raw_calls_wrapped(self, messages: list[Message]) -> list[Message]:
        """A client that got a custom tool's text as a function's arguments sends it back so."""

        def wrapped(part: Any) -> Any:
            if type(part) is Call and self._custom.get(part.name) and not part.native:
                return structs.replace(part, arguments=custom_tools.arguments(part.arguments))
            return part

        if not any(self._custom.values()):
            return messages
        return [structs.replace(each, parts=tuple(map(wrapped, each.parts))) for each in messages]

    def _read(self, entry: Json, place: Place) -> Tool | None:
        unnamed = (
            next(iter(entry), "function") if entry.keys().isdisjoint(("function", "name")) else "function"
        )
        kind = fields.a_name(entry.get("type", unnamed), (*place, "type"))
        if kind not in ("function", "custom"):
            self.built_in.append((kind, entry))
            self.features.add(quirks.BUILT_IN_TOOLS)
            return None
        if flat := kind not in entry and "type" in entry and "name" in entry:
            self.features.add(quirks.FLAT_TOOLS)
        else:
            place = (*place, kind)
            entry = fields.an_object(entry.get(kind), place)
        name = fields.a_name(entry.get("name"), (*place, "name"))
        description = fields.maybe_text(entry.get("description"), (*place, "description"))
        if kind == "custom":
            self.features.add(quirks.CUSTOM_TOOLS)
            self._custom[name] = flat
            return custom_tools.as_function(name, description, entry.get("format"))
        parameters = entry.get("parameters")
        return Tool(
            name,
            description,
            None if parameters is None else fields.an_object(parameters, (*place, "parameters")),
            fields.maybe_flag(entry.get("strict"), (*place, "strict")),
        )
