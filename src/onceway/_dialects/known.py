"""Every dialect that the bridge speaks."""

from onceway._dialects import chat, messages, responses
from onceway._dialects.protocol import Dialect

DIALECTS = (chat.DIALECT, responses.DIALECT, messages.DIALECT)


def of_path(path: str) -> Dialect:
    """The dialect of a route and of all below it. Any other path gets Chat Completions."""
    return next((each for each in DIALECTS if f"{path}/".startswith(f"{each.path}/")), chat.DIALECT)
