"""The tools that a prompt offers, read back from the text that the bridge made of them.

A prompt holds tools only as text, and the grammar needs them as data. What is read back counts only if
rendering it again gives the very same text.
"""

from collections.abc import Sequence

from msgspec import Struct

from onceway._core import jsonio
from onceway._core.messages import Message, Tool, ToolChoice
from onceway._toolcalls import render

# After the message that states the choice, a repair adds the bad reply and a note on it.
_LAST_MESSAGES = 3


class Offer(Struct, frozen=True):
    tools: tuple[Tool, ...] = ()  # those that this reply may call
    required: bool = False
    several: bool = True


def read(messages: Sequence[Message]) -> Offer:
    if not (tools := _tools(messages[0].text)):
        return Offer()
    offers = {
        ToolChoice("none"): Offer(),
        ToolChoice("auto"): Offer(tools),
        ToolChoice("required"): Offer(tools, required=True),
        **{ToolChoice("named", tool.name): Offer((tool,), required=True) for tool in tools},
    }
    endings = [message.text for message in messages[-_LAST_MESSAGES:] if message.role == "user"]
    for choice, offer in offers.items():
        for several in (True, False):
            if any(text.endswith(render.choice_note(choice, several)) for text in endings):
                return Offer(offer.tools, offer.required, several)
    return Offer(tools)


def _tools(system: str) -> tuple[Tool, ...]:
    listing = system.rpartition("<tools>\n")[2].partition("\n</tools>")[0]
    try:
        functions = [jsonio.loads(line)["function"] for line in listing.split("\n")]
        tools = tuple(Tool(each["name"], each.get("description"), each["parameters"]) for each in functions)
    except (ValueError, LookupError, TypeError):
        return ()
    return tools if system.endswith(render.instructions(tools, "hermes")) else ()
