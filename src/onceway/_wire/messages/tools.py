"""The `tools` of a Messages request, and the changes to them that its history holds."""

from onceway._core import limits
from onceway._core.messages import Tool
from onceway._core.wording import figure
from onceway._wire import fields
from onceway._wire.built_in import BuiltIns
from onceway._wire.checkpoints import State
from onceway._wire.fields import Json, Place, invalid


class Toolbox(State):
    """A deferred tool is offered once the history refers to it, as the client's own search has it do."""

    def __init__(self, value: object, notes: set[str]) -> None:
        self._notes, self.built_ins = notes, BuiltIns(notes)
        self._tools: dict[str, tuple[Tool, Place]] = {}
        self._hidden: set[str] = set()
        self._server_searches = False
        self.has_toolsets = False  # whose members the client runs, though the request does not name them
        for index, entry in enumerate(fields.a_list(value, ("tools",), limits.TOOLS)):
            known = len(self._tools)
            if self._define(entry, ("tools", index)) and len(self._tools) == known:
                raise invalid(("tools", index, "name"), "is also the name of an earlier tool")
        self._built_in = {name: Tool(name) for name in self.built_ins.kinds}  # the same at every step
        if self._server_searches:  # no provider does that search, so nothing could reveal them
            self._hidden.clear()

    def offered(self) -> dict[Place, Tool]:
        """By the place of their schemas."""
        if self._hidden:
            self._notes.add("left out the tools that are deferred or removed")
        return {place: tool for name, (tool, place) in self._tools.items() if name not in self._hidden}

    def every_tool(self) -> tuple[Tool, ...]:
        """All that a provider of this wire may call. Some built-in ones, such as `bash`, the client runs."""
        built_in = [
            self._built_in.get(name) or Tool(name) for name in self.built_ins.kinds if name not in self._tools
        ]
        return (*[tool for tool, _ in self._tools.values()], *built_in)

    def reveal(self, name: str) -> str:
        """Returns what the model is told."""
        self._hidden.discard(name)
        return f"The tool {name} can now be called."

    def change(self, block: Json, place: Place) -> list[str]:
        """Apply a `tool_addition` or a `tool_removal`. Returns what the model is told."""
        place = (*place, "tool")
        tool = fields.an_object(block.get("tool"), place)
        if tool.get("type") == "tool_definition":
            name = self._define(tool.get("definition"), (*place, "definition"))
        else:
            name = fields.maybe_text(tool.get("name"), (*place, "name"))
        if name not in self._tools:
            return []
        if block["type"] == "tool_addition":
            return [self.reveal(name)]
        self._hidden.add(name)
        return [f"The tool {name} can no longer be called."]

    def _define(self, value: object, place: Place) -> str | None:
        entry = fields.an_object(value, place)
        kind = fields.maybe_text(entry.get("type"), (*place, "type")) or "custom"
        if kind == "function":
            raise invalid(place, "is in OpenAI's form, but this route takes `name` and `input_schema`")
        if kind != "custom":
            self.built_ins.drop(kind, entry.get("name"))
            self.has_toolsets |= "_toolset_" in kind
            self._server_searches |= kind.startswith("tool_search")
            return None
        name, schema = fields.a_name(entry.get("name"), (*place, "name")), entry.get("input_schema")
        tool = Tool(
            name,
            fields.maybe_text(entry.get("description"), (*place, "description")),
            None if schema is None else fields.an_object(schema, (*place, "input_schema")),
            fields.maybe_flag(entry.get("strict"), (*place, "strict")) or None,
        )
        self._tools[name] = tool, (*place, "input_schema")
        if len(self._tools) > limits.TOOLS:
            raise invalid(place, f"is one tool more than the bridge takes, which is {figure(limits.TOOLS)}")
        if entry.get("defer_loading"):
            self._hidden.add(name)
        return name
