"""Stand-ins for what the kind `gemini-cli` talks to, scripted as the chat sites are.

async with FakeAgy() as agy, World(home, {"gemini": agy.settings}, model=agy.model) as world:
    agy.script("Hello.", cut(), refuse("quota"), own_tool())
    ...
    assert [each.prompt for each in agy.generations] == [...]

GeminiApi is the API behind the real `gemini`; its World also needs `env=api.env`.
"""

from tests.support.gemini_cli.agy import FakeAgy
from tests.support.gemini_cli.api import GeminiApi
from tests.support.gemini_cli.scripted import lines, own_tool

__all__ = ["FakeAgy", "GeminiApi", "lines", "own_tool"]
