"""Tools that only a wire's own servers know, such as web search. No other target can be offered them."""

from collections.abc import Sequence

from onceway._core.errors import Stop
from onceway._core.messages import Tool, ToolChoice
from onceway._core.wording import neutral
from onceway._wire.checkpoints import State
from onceway._wire.options import shown


class BuiltIns(State):
    """Those of one request."""

    def __init__(self, notes: set[str]) -> None:
        self._notes = notes
        self.kinds: dict[str, str] = {}  # by the name with which `tool_choice` would ask for each

    def drop(self, kind: str, name: object = None) -> None:
        self.kinds[name if isinstance(name, str) else kind] = kind
        self._notes.add(f"dropped the built-in tool `{shown(kind)}`")

    def missed(self, offered: Sequence[Tool], choice: ToolChoice | None) -> Stop | None:
        """The stop for a request that cannot do without one. A model would make its results up."""
        if not self.kinds or (choice and choice.mode == "none"):
            return None
        if choice and choice.name in self.kinds and all(tool.name != choice.name for tool in offered):
            return unsupported(self.kinds[choice.name], "tool_choice")
        return None if offered else unsupported(next(iter(self.kinds.values())), "tools")


def unsupported(kind: str, field: str) -> Stop:
    # A client would take `web_fetch` for a fault of the network, and send the request again.
    named = neutral(f"the built-in tool `{shown(kind)}`", "a built-in tool")
    return Stop(
        "unsupported_tool",
        f"The request needs {named}, which this model lacks. Nothing was sent.",
        "Go on without that tool, or use a model of the API that has it.",
        param=field,
    )


def choice_when_offered(choice: ToolChoice | None) -> ToolChoice | None:
    """A call that is required may be one of theirs, which the judge does not see."""
    return choice if choice and choice.mode == "none" else None
