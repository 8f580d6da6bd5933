"""For a service that has no `json_schema` format: the schema goes into the prompt, and the judge checks."""

from msgspec import structs

from onceway._core import jsonio
from onceway._core.messages import Message, Text
from onceway._core.options import of_terms
from onceway._core.prompts import Prompt

NOTE = "put the output schema into the prompt, and checked the reply against it"

_ORDER = "Give your final answer as JSON that meets this JSON Schema, and nothing else:"


def in_prompt(prompt: Prompt, schema: dict[str, object]) -> Prompt:
    """In the system prompt, where it leaves the cached start of a task's later steps as it is."""
    order, messages = Text(f"{_ORDER}\n{jsonio.dumps(schema).decode()}"), prompt.messages
    opening = messages[0].parts if messages and messages[0].role == "system" else ()
    rest = messages[1:] if messages and messages[0].role == "system" else messages
    form = {"type": "json_object" if schema.get("type", "object") == "object" else "text"}
    options = of_terms(prompt.options.terms | {"response_format": form})
    return structs.replace(prompt, messages=(Message("system", (*opening, order)), *rest), options=options)
