"""Every wire that the bridge speaks."""

from onceway._wire import chat, gemini, messages, responses
from onceway._wire.gemini import routes
from onceway._wire.protocol import Headers, Wire

_ON_ONE_PATH = (chat.WIRE, responses.WIRE, messages.WIRE)
WIRES = (*_ON_ONE_PATH, gemini.WIRE)
BY_NAME = {wire.name: wire for wire in WIRES}


def for_a_server() -> tuple[Wire, ...]:
    """The wires that have one path."""
    return tuple(each.remembering() for each in _ON_ONE_PATH)


def of_route(path: str, headers: Headers) -> Wire:
    """The wire of a route and of all below it. Any other path gets Chat Completions."""
    if routes.is_own(path, headers):
        return gemini.WIRE
    return next((each for each in _ON_ONE_PATH if f"{path}/".startswith(f"{each.path}/")), chat.WIRE)
