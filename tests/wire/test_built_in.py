"""A model that lacks a server's own tool would make its results up."""

import pytest

from onceway._core.wording import is_neutral
from tests.support.sdks import Chat, Messages, Responses
from tests.support.upstream import ANSWER
from tests.support.world import TOOLS

SEARCH = {"type": "web_search_20250305", "name": "web_search"}
OPENAI_SEARCH = {"type": "web_search"}
NEEDED = [
    (Messages, [SEARCH], None),
    (Messages, [SEARCH], {"type": "auto"}),
    (Messages, [SEARCH], {"type": "any"}),
    (Messages, [{"type": "web_fetch_20250910", "name": "web_fetch"}, SEARCH], None),
    (Messages, [*TOOLS, SEARCH], {"type": "tool", "name": "web_search"}),
    (Responses, [OPENAI_SEARCH], None),
    (Responses, [{"type": "file_search", "vector_store_ids": ["v"]}], "required"),
    (Responses, [*TOOLS, OPENAI_SEARCH], {"type": "web_search_preview"}),
    (Responses, [*TOOLS, OPENAI_SEARCH], {"type": "allowed_tools", "mode": "auto", "tools": [OPENAI_SEARCH]}),
    (Chat, [{"type": "browser_search"}], None),
    (Chat, [*TOOLS, {"type": "browser_search"}], {"type": "browser_search"}),
]
SPARE = [
    (Messages, [*TOOLS, SEARCH], None),
    (Messages, [SEARCH], {"type": "none"}),
    (Responses, [*TOOLS, OPENAI_SEARCH], "auto"),
    (Responses, [OPENAI_SEARCH], "none"),
    (Chat, [*TOOLS, {"type": "browser_search"}], None),
]


async def ask(world, kind, tools, choice, *, stream=False):
    async with kind(world, stream=stream) as sdk:
        given = [sdk.tool(each["function"]) if "function" in each else each for each in tools]
        turn = await sdk.ask(extra_body={"tools": given} | ({"tool_choice": choice} if choice else {}))
    assert sdk.sends == 1
    return turn


@pytest.mark.parametrize("stream", [False, True])
async def test_a_request_that_needs_a_built_in_tool_is_refused(new_world, upstream, stream):
    world = await new_world(tools="hermes")
    for case in NEEDED:
        turn = await ask(world, *case, stream=stream)
        assert (turn.status, turn.code, is_neutral(turn.message)) == (400, "unsupported_tool", True), case
    assert upstream.generations == 0


async def test_a_built_in_tool_that_can_be_spared_is_left_out(new_world):
    world = await new_world(tools="hermes")
    assert [(await ask(world, *case)).text for case in SPARE] == [ANSWER] * len(SPARE)
