"""Only tool lists that are in use take up memory."""

from onceway._core.messages import Tool
from onceway._engine.toolsets import Toolsets


def tools(constant):
    return [Tool("f", parameters={"properties": {"n": {"const": constant}}})]


def test_a_list_is_kept_once_it_has_come_twice():
    toolsets = Toolsets()
    first, second, third = (toolsets.compile(tools(1)) for _ in range(3))
    assert first is not second
    assert third is second
    assert (first.key, first.data) == (third.key, third.data)


def test_lists_that_come_once_push_out_none_that_is_in_use():
    toolsets = Toolsets()
    _, kept = (toolsets.compile(tools(1)) for _ in range(2))
    keys = {toolsets.compile(tools(other)).key for other in (True, 1.0, *range(2, 100))}
    assert kept.key not in keys
    assert toolsets.compile(tools(1)) is kept
