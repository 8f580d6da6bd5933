"""Strict simulators of the makers' own APIs, scripted like any `Upstream`.

    async with MessagesApi() as api:
        api.script(say("Reading.", [A_CALL], reasoning="Look first."), say("Done."))
        ...  # a provider with the table `api.table()`, and the key KEY in KEY_VARIABLE
        assert (api.generations, api.refused) == (2, [])

Each signs its reasoning, and refuses a signature that is missing, altered or another's.
"""

from tests.support.apis.base import KEY, KEY_VARIABLE, fails
from tests.support.apis.chat import ChatApi
from tests.support.apis.gemini import GeminiApi
from tests.support.apis.messages import MessagesApi
from tests.support.apis.responses import ResponsesApi

__all__ = ["APIS", "KEY", "KEY_VARIABLE", "ChatApi", "GeminiApi", "MessagesApi", "ResponsesApi", "fails"]

APIS = (ChatApi, ResponsesApi, MessagesApi, GeminiApi)
