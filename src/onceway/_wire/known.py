"""Every wire that the bridge speaks."""

from msgspec import structs

from onceway._wire import chat, messages, responses
from onceway._wire.chat.request_cache import Reader
from onceway._wire.protocol import Wire

WIRES = (chat.WIRE, responses.WIRE, messages.WIRE)
BY_NAME = {wire.name: wire for wire in WIRES}


def for_a_server() -> tuple[Wire, ...]:
    """The same wires, remembering what they read lately. They are for one thread."""
    remembering = structs.replace(chat.WIRE, read=Reader().read)
    return tuple(remembering if each is chat.WIRE else each for each in WIRES)


def of_path(path: str) -> Wire:
    """The wire of a route and of all below it. Any other path gets Chat Completions."""
    return next((each for each in WIRES if f"{path}/".startswith(f"{each.path}/")), chat.WIRE)
