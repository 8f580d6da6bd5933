"""The `tools` and `toolConfig` of a Gemini request."""

from onceway._core import limits
from onceway._core.messages import Tool, ToolChoice
from onceway._core.wording import figure
from onceway._wire import fields, options
from onceway._wire.built_in import BuiltIns
from onceway._wire.fields import Json, Place, invalid
from onceway._wire.gemini import schemas
from onceway._wire.gemini.names import member, repeated, section

_CONFIG = ("toolConfig", "functionCallingConfig")
_MODES = {
    "AUTO": ToolChoice("auto"),
    "ANY": ToolChoice("required"),
    "NONE": ToolChoice("none"),
    "VALIDATED": ToolChoice("auto"),
}


class Toolbox:
    def __init__(self, given: Json, notes: set[str]) -> None:
        self.built_ins = BuiltIns(notes)
        self._tools: dict[str, tuple[Tool, Place]] = {}
        for index, entry in enumerate(repeated(given.get("tools"), ("tools",), limits.TOOLS)):
            for kind, value in section(entry, ("tools", index)).items():
                if kind == "functionDeclarations":
                    self._declare(value, ("tools", index, kind))
                else:
                    self.built_ins.drop(kind)
        config = section(given.get("toolConfig"), _CONFIG[:1])
        options.note_dropped(config, _CONFIG[1:], notes, "toolConfig.")
        calling, place = section(config.get(_CONFIG[1]), _CONFIG), (*_CONFIG, "allowedFunctionNames")
        allowed = repeated(calling.get("allowedFunctionNames"), place)
        self._allowed = {fields.a_name(name, (*place, at)) for at, name in enumerate(allowed)}
        self.choice = self._choice(member(calling.get("mode"), *_MODES))

    def every_tool(self) -> tuple[Tool, ...]:
        return tuple([tool for tool, _ in self._tools.values()])

    def offered(self) -> dict[Place, Tool]:
        """By the place of their schemas. Other wires can name one allowed function, but not several."""
        narrowed = self._allowed and not (self.choice and self.choice.name)
        return {
            place: tool for tool, place in self._tools.values() if not narrowed or tool.name in self._allowed
        }

    def _choice(self, mode: str) -> ToolChoice | None:
        if not mode:
            return None
        if (choice := _MODES.get(mode)) is None:
            raise invalid((*_CONFIG, "mode"), "must be one of AUTO, ANY, NONE, VALIDATED")
        if choice.mode == "required" and len(names := self._allowed & self._tools.keys()) == 1:
            return ToolChoice("named", names.pop())
        return choice

    def _declare(self, declarations: object, place: Place) -> None:
        for index, each in enumerate(repeated(declarations, place)):
            here = (*place, index)
            given = section(each, here)
            if (name := fields.a_name(given.get("name"), (*here, "name"))) in self._tools:
                raise invalid((*here, "name"), "is also the name of an earlier function")
            if len(self._tools) == limits.TOOLS:
                most = figure(limits.TOOLS)
                raise invalid(here, f"is one tool more than the bridge takes, which is {most}")
            schema, key = schema_in(given, "parametersJsonSchema", "parameters", here)
            description = fields.maybe_text(given.get("description"), (*here, "description"))
            self._tools[name] = Tool(name, description, schema), (*here, key)


def schema_in(holder: Json, standard: str, own: str, place: Place) -> tuple[Json | None, str]:
    """The schema under either of its two keys, and that key."""
    if standard in holder:
        return fields.an_object(holder[standard], (*place, standard)), standard
    if own in holder:
        return schemas.as_json_schema(fields.an_object(holder[own], (*place, own))), own
    return None, own
