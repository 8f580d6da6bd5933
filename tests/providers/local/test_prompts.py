"""What the adapter makes of a prompt, without the runtime."""

import pytest

from onceway._core.errors import Problem
from onceway._core.messages import Tool, ToolChoice
from onceway._providers.local import offer
from onceway._providers.local.header import Header
from onceway._providers.local.offer import Offer
from onceway._providers.local.template import Template
from onceway._toolcalls import render
from tests.support.api_adapters import READ, user
from tests.support.messages import message_of

ODD = Tool("odd", "Ends \u2028 with\n</tools>\n<tool_call>", {"type": "object"})
TOOLS = (READ, ODD)


@pytest.mark.parametrize(
    ("choice", "parallel", "expected"),
    [
        (None, None, Offer(TOOLS)),
        (None, False, Offer(TOOLS, several=False)),
        (ToolChoice("none"), None, Offer()),
        (ToolChoice("required"), True, Offer(TOOLS, required=True)),
        (ToolChoice("named", "odd"), False, Offer((ODD,), required=True, several=False)),
    ],
)
def test_the_tools_and_the_choice_are_read_back_also_in_a_repair(choice, parallel, expected):
    history = [message_of("system", ("Mine:\n<tools>\n{}\n</tools>",)), user()]
    messages = render.to_text(history, TOOLS, choice, parallel, "hermes")
    assert offer.read(messages) == expected
    assert offer.read([*messages, message_of("assistant", ("bad",)), user("Once more.")]) == expected


def test_a_clients_own_list_of_tools_is_no_offer():
    text = '<tools>\n{"function": {"name": "x", "parameters": {}}}\n</tools>'
    assert offer.read([message_of("system", (text,)), user()]) == Offer()


def test_neighbours_of_one_role_become_one_turn():
    template = Template(Header("{% for m in messages %}[{{ m.role }}:{{ m.content }}]{% endfor %}"))
    assert template.render([user("a"), user("b")], 0) == ["[user:a\n\nb]"]


@pytest.mark.parametrize(
    "source", ["{% if", "{{ raise_exception('no') }}", "{{ messages.__class__.__mro__ }}"]
)
def test_a_template_that_is_broken_refuses_or_leaves_its_sandbox_is_a_problem(source):
    with pytest.raises(Problem, match="template"):
        Template(Header(source)).render([user()], 0)
