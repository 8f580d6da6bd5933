"""Where an envelope is, and when markup is only text."""

from functools import partial

import pytest

from onceway._core.messages import ToolChoice
from tests.toolcalls import invariants
from tests.toolcalls.helpers import decide, verdict_of
from tests.toolcalls.writers import WRITERS, spelt, to_json

LS = [("bash", {"command": "ls"})]
PWD = [("bash", {"command": "echo `pwd`"})]
HERMES = WRITERS["hermes"](LS)
CALL = to_json({"name": "bash", "arguments": {"command": "ls"}})
each_markup = pytest.mark.parametrize("write", WRITERS.values(), ids=list(WRITERS))
# One of each way to open, since the finder reads Markdown alike for all.
SOME = ("dsml", "json-fence", "qwen-xml", "glm", "mistral", "gemma4", "minimax-m3")
some_markups = pytest.mark.parametrize("write", [WRITERS[name] for name in SOME], ids=SOME)


outcome = partial(invariants.outcome, splits=False)


def prefixed(prefix, text):
    return "\n".join(prefix + line for line in text.split("\n"))


QUOTES = {
    "fence": lambda text: f"````\n{text}\n````",
    "tildes": lambda text: f"~~~text\n{text}\n~~~",
    "fence with CRLF": lambda text: f"````xml\r\n{text}\r\n````\r",
    "fence around shorter ones": lambda text: f"`````\n```\n~~~~~~\n````\n{text}\n`````",
    "fence in a list": lambda text: f"1. ````xml\n{prefixed('   ', text)}\n   ````",
    "fence deep in a list": lambda text: f"- a\n  - b\n{prefixed('    ', QUOTES['fence'](text))}",
    "block quote": lambda text: prefixed("> ", text),
    "tight block quote": lambda text: prefixed(" >", text),
    "block quote in a list": lambda text: f"- {prefixed('  > ', text).lstrip()}",
    "indented": lambda text: prefixed("    ", text),
    "tab": lambda text: prefixed("\t", text),
    "inline": lambda text: f"Send ```` {text.replace(chr(10), ' ')} ```` to it.",
}


@some_markups
@pytest.mark.parametrize("quote", QUOTES.values(), ids=list(QUOTES))
def test_quoted_markup_is_text_and_a_real_envelope_may_stand_beside_it(write, quote):
    example = quote(write([("bash", {"command": "rm -r /"})]))
    assert outcome(f"Like so:\n\n{example}\n") == "text"
    assert outcome(f"{example}\n\n{write(LS)}") == LS
    assert outcome(f"{write(LS)}\n\nNot this:\n\n{example}") == LS


@each_markup
def test_an_unclosed_fence_quotes_to_the_end(write):
    assert outcome(f"````\n{write(LS)}", "length") == "text"


@some_markups
@pytest.mark.parametrize(
    "before", ["", "\ufeff", "\n\n   ", "It`s here.\n", "A ` slip.\n\n", "> So.\n", "`a` b\r\n"]
)
def test_what_quotes_nothing_hides_nothing(write, before):
    assert outcome(before + write(PWD)) == PWD


@each_markup
def test_prose_may_share_a_line_with_any_envelope_but_a_fence(write):
    expected = "text" if write is WRITERS["json-fence"] else LS
    assert outcome(f"Look: {write(LS)} Then more.") == expected


def test_inline_code_may_span_lines():
    assert outcome(f"Send `{HERMES}` to it.") == "text"
    assert outcome(f"Send `\n{HERMES}\n` to it.") == "text"
    assert outcome(f"Send `{WRITERS['dsml'](LS)}`.") == "text"
    assert outcome(f"Send `this:\n{HERMES}` to it.") == "reject"
    assert outcome(f"Not code: \\`{WRITERS['hermes'](PWD)}") == PWD


@pytest.mark.parametrize(
    "text",
    [
        "Wrap it in <tool_call> tags",
        "Wrap it in <tool_call> and </tool_call> tags.",
        "Wrap it in <tool_call></tool_call> tags.",
        "Wrap it in <tool_call>...</tool_call>.",
        "<tool_call> is the opener.",
        "<tool_call> and </tool_call> are the tags.",
        "使用<tool_call>和</tool_call>标签。",
        "标记是[TOOL_CALLS]和[ARGS]。",
        "It writes <tool_call>, then JSON.",
        "Mistral writes [TOOL_CALLS] and then an array.",
        "The markers are [TOOL_CALLS], [CALL_ID] and [ARGS].",
        "The markers [TOOL_CALLS] and [ARGS] come first.",
        "Kimi opens with <|tool_calls_section_begin|> and ends with <|tool_calls_section_end|>.",
        "Kimi has <|tool_calls_section_begin|>...<|tool_calls_section_end|> around them.",
        "<function=read> names the tool.",
        "It has <function=read><parameter=limit> in it.",
        spelt("Between <§ calls> and </§ calls> stand the invokes."),
        spelt('Each has <§ invoke name="x"> and <§ P name="y" string="true"> tags.'),
        "```tool_calls_example\n[]\n```",
        "The fence ```tool_calls``` is ours.",
    ],
)
def test_an_opener_named_in_a_sentence_is_text(text):
    assert outcome(text) == "text"
    assert outcome(f"{text}\n\n{HERMES}") == LS


@pytest.mark.parametrize(
    "text",
    [
        *[
            "<tool_call>",
            "<tool_call>\n\n",
            "<tool_call>\n<func",
            "<tool_call>bash",
            "<tool_call>\nbash\n<arg_k",
        ],
        *["<tool_call></tool_call>", "<tool_call>bash(command='ls')</tool_call>", "<function=bash>\n<param"],
        *[
            f"<tool_call>\n```json\n{CALL}\n```\n</tool_call>",
            "[TOOL_CALLS]",
            "[TOOL_CALLS]bash",
            "[TOOL_CALLS][]",
        ],
        *['[TOOL_CALLS][ARGS]{"command": "ls"}', "```tool_calls", "```tool_calls\nnone\n```"],
        *["<tool_call>bash ls -la</tool_call>", "<tool_call> bash </tool_call>"],
        *["<|tool_calls_section_begin|>", "<|tool_calls_section_begin|><|tool_calls_section_end|>"],
        "<|tool_call_begin|>functions.get_goal:0<|tool_call_argument_begin|>{}<|tool_call_end|>",
        *map(spelt, ["<§ calls> ", "<§ calls>\n<§ inv", "<§ invoke is a tag.", "</§ P>", "<§ calls>\n{}"]),
    ],
)
def test_an_opened_envelope_never_becomes_text(text):
    assert outcome(f"Now.\n{text}") == outcome(text, "length") == "reject"


@pytest.mark.parametrize("first", WRITERS)
def test_only_blocks_of_one_markup_join_into_one_envelope(first):
    per_call = first in ("hermes", "qwen-xml", "mimo", "seed", "glm", "mistral", "gemma4", "functiongemma")
    for second, write in WRITERS.items():
        joins = per_call and (first == second or {first, second} == {"qwen-xml", "mimo"})
        assert verdict_of(f"{WRITERS[first](LS)}\n\n{write(PWD)}") == (LS + PWD if joins else "reject")
        assert verdict_of(f"{WRITERS[first](LS)}\nResult: a.py\n{write(PWD)}") == "reject"


@pytest.mark.parametrize(
    "text",
    [
        f"{CALL}\n</tool_call>\n{HERMES}",
        f"{HERMES}\n{CALL}\n</tool_call>",
        f"{HERMES}\n<tool_ca",
        f"{HERMES}\n<tool_call>",
    ],
)
def test_a_batch_with_a_broken_block_at_either_end_is_withheld(text):
    assert outcome(text) == "reject"


@pytest.mark.parametrize(
    "around",
    [
        '[deploy(note="a \\" {} b")]',
        "So: run(a='b', c='{}')",
        'run(a="""\n{}\n""")',
        '{{"name": "zsh", "a": "{} b"}}',
        '{{"name": "zsh", "a" :  "{}"}}',
        '{{"name": "zsh", "a": ["b", "{}"]}}',
        '{{"name": "zsh", "a": [\n  "{}"\n]}}',
        "[zsh('{}')]",
        '[zsh(a = "{}")]',
        'call:zsh{{a:<|"|>{}<|"|>}}',
        "call:zsh{{a:[<escape>b<escape>,<escape>\n{}\n<escape>]}}",
    ],
)
def test_an_envelope_within_a_string_of_json_or_code_is_never_run(around):
    assert outcome(around.format("<tool_call>get_goal</tool_call>")) == "reject"
    assert outcome(f'{around.format("")} It\'s a="b.\n{HERMES} That\'s "all".') == LS


def test_the_prose_around_an_envelope_is_the_replys_text():
    assert decide(f"First.\n\n{HERMES}\n\nThen.\n").reply.text == "First.\n\nThen."
    assert decide(f"First.{HERMES}Then.").reply.text == "First.\nThen."
    assert decide(f" \n{HERMES}\n").reply.text == ""


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (CALL, "reject"),
        (f"[{CALL}, {CALL}]", "reject"),
        ('{"arguments": {"wrong": 1}, "name": "bash"}', "reject"),
        (to_json({"id": "a", "type": "function", "function": {"name": "bash", "arguments": "{}"}}), "reject"),
        (CALL.replace("bash", "zsh"), "text"),
        ('{"name": "bash", "version": "5.2"}', "text"),
        ('{"name": "bash"}', "text"),
        ("[]", "text"),
    ],
)
def test_a_bare_json_fence_of_calls_is_never_run(body, expected):
    text = f"\n```json\n{body}\n```\n"
    assert outcome(text) == expected
    assert outcome(f"{text}That is its shape.") == "text"
    assert decide(text, choice=ToolChoice("none")).reply.text == text


@some_markups
@pytest.mark.parametrize("indent", ["    ", "\t"])
@pytest.mark.parametrize("lead", ["2. Second:\n", "2. Second:\n\n", "- a\n  - b\n\n", "Second:\n"])
def test_an_indented_call_in_a_list_or_paragraph_is_part_of_the_batch(write, indent, lead):
    second = lead + prefixed(indent, write(PWD))
    assert outcome(f"1. First:\n{write(LS)}\n{second}") == "reject"
    assert outcome(f"{second}\n\nThen:\n{write(LS)}") == "reject"
    assert outcome(second) in (PWD, "reject")


def test_indentation_makes_code_only_where_markdown_says_so():
    assert outcome(f"1. Look:\n{prefixed('    ', HERMES)}") == LS
    assert outcome(f"1. Like so:\n\n{prefixed('       ', HERMES)}") == "text"
    assert outcome(f"1. One.\n\nLike so:\n\n{prefixed('    ', HERMES)}") == "text"
    assert outcome(f"# Example\n{prefixed('    ', HERMES)}") == "text"
    assert outcome(f"Like so:\n{prefixed('    ', QUOTES['fence'](HERMES))}") == "text"


def test_an_indented_call_directly_above_an_envelope_withholds_it():
    assert outcome(f"{prefixed('    ', HERMES)}\n{WRITERS['hermes'](PWD)}") == "reject"
