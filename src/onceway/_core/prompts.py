"""What a provider is asked."""

from typing import Any

from msgspec import Struct

from onceway._core.messages import Message, Original, Tool, ToolChoice
from onceway._core.options import Options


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
    options: Options = Options()
    telemetry: dict[str, Any] = {}
    # The client's own request, if it is forwarded: the provider gets that, but for what differs here.
    original: Original | None = None
    size: int = 0  # of the client's request, in bytes
    client_wire: str | None = None
    relay: bool = False  # the client is to get the provider's own reply
    max_output: int | None = None  # the model's own limit, if it is known
    limit_tools: bool = False  # a server tool is given a limit on its uses, since money is capped
    stream: bool = True  # False: nobody needs the reply before it is whole
    cursor: Cursor | None = None  # where to go on; None opens a new conversation
    tools_in_text: bool = False  # on an account: the conversation offers the client's tools
