"""A tool that takes raw text, such as `apply_patch`, as a function with one string argument."""

from onceway._core import jsonio
from onceway._core.messages import Tool
from onceway._core.shapes import at, parsed

NOTE = "offered each custom tool as a function with one string argument"

_ONE_STRING = {
    "type": "object",
    "properties": {"input": {"type": "string"}},
    "required": ["input"],
    "additionalProperties": False,
}
_AS_A_FUNCTION = "Here it is called as a function: give its whole raw text as the string `input`."


def as_function(name: str, description: str | None, form: object) -> Tool:
    said = [description, _AS_A_FUNCTION]
    match at(form, "grammar") or form:
        case {"syntax": str(syntax), "definition": str(definition)}:
            said.append(f"The text must match this {syntax} grammar:\n{definition}")
    return Tool(name, "\n\n".join(filter(None, said)), _ONE_STRING)


def arguments(text: str) -> str:
    return jsonio.dumps({"input": text}).decode()


def input_of(arguments: str) -> str:
    """Any other arguments go to the client as they are, for it to check."""
    match parsed(arguments):
        case {"input": str(text), **rest} if not rest:
            return text
    return arguments
