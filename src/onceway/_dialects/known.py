"""Every dialect that the bridge speaks."""

from msgspec import structs

from onceway._dialects import chat, messages, responses
from onceway._dialects.chat.reader import Reader
from onceway._dialects.protocol import Dialect

DIALECTS = (chat.DIALECT, responses.DIALECT, messages.DIALECT)


def for_a_server() -> tuple[Dialect, ...]:
    """The same dialects, remembering what they read lately. They are for one thread."""
    remembering = structs.replace(chat.DIALECT, read=Reader().read)
    return tuple(remembering if each is chat.DIALECT else each for each in DIALECTS)


def of_path(path: str) -> Dialect:
    """The dialect of a route and of all below it. Any other path gets Chat Completions."""
    return next((each for each in DIALECTS if f"{path}/".startswith(f"{each.path}/")), chat.DIALECT)
