"""What a provider is asked."""

from typing import Any

from msgspec import Struct

from onceway._core.messages import Message, Tool, ToolChoice


class Cursor(Struct, frozen=True):
    """A place in a provider's conversation: after the reply `message`, or at the start."""

    conversation: str
    message: str | None = None


class Prompt(Struct, frozen=True, kw_only=True):
    """One generation's input. With a prompt format there are no tools, calls or tool messages in it."""

    model: str
    messages: tuple[Message, ...]
    tools: tuple[Tool, ...] = ()
    tool_choice: ToolChoice | None = None
    parallel_calls: bool | None = None
    options: dict[str, Any] = {}
    stream: bool = True  # False: nobody needs the reply before it is whole
    cursor: Cursor | None = None  # where to go on; None opens a new conversation
    tools_in_text: bool = False  # on an account: the conversation offers the client's tools
