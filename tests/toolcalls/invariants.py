"""What holds for any text at all. The property tests and the fuzz target share it."""

import json

from onceway._core import wording
from onceway._core.messages import Message
from onceway._toolcalls import decode, render
from onceway._toolcalls.finder import Finder
from onceway._toolcalls.judge import Rejected
from onceway._toolcalls.live import Looping
from tests.toolcalls.helpers import CATALOGUE, chunks, decide, spelt, stream

FRAGMENTS = [
    *map(spelt, ["<§ calls>", "</§ calls>", '<§ invoke name="bash">', "</§ invoke>", "</§ P>", "<§ "]),
    *map(spelt, ['<§ P name="command" string="true">', '<§ timeout" string="false">', "<|DSML|invoke"]),
    *["<tool_call>", "</tool_call>", "<function=bash>", "</function>", "<parameter=command>", "</parameter>"],
    *["<arg_key>", "</arg_key>", "<arg_value>", "</arg_value>", "[TOOL_CALLS]", "[ARGS]", "[CALL_ID]"],
    *[
        "<|tool_calls_section_begin|>",
        "<|tool_calls_section_end|>",
        "<|tool_call_begin|>",
        "<|tool_call_end|>",
    ],
    *["functions.bash:0", "<|tool_call_argument_begin|>", "<think>", "</think>", "</tool_response>"],
    *["```tool_calls\n", "```json\n", "```", "````", "~~~", "`", "``", "> ", "    ", "\t", "- ", "1. "],
    *[
        '{"name": "get_goal", "arguments": {}}',
        '{"command": "ls"}',
        '"command":',
        "bash",
        "get_goal",
        "command",
    ],
    *[
        "\n",
        "\n",
        "\n\n",
        "\r\n",
        " ",
        "\\",
        '"',
        "{",
        "}",
        "[",
        "]",
        ",",
        "<",
        ">",
        "7",
        "so",
        "\ufeff",
        "\ud83d",
    ],
    *["<tool_call>get_goal</tool_call>", "[TOOL_CALLS]get_goal[ARGS]{}", "</message>", "<|im_end|>", "&amp;"],
]


def check(text, size):
    verdict = decide(text)
    _same_envelope_in_chunks(text, size)
    try:
        released = stream(chunks(text, size))
    except Looping:
        released = None
    if isinstance(verdict, Rejected):
        assert wording.is_neutral(verdict.reason)
        assert verdict.offset is None or 0 <= verdict.offset <= len(text)
        assert released is not None or verdict.code == "stream_repeated_tool_framing"
    else:
        assert released is not None
        assert verdict.reply.text.startswith(released)
        assert verdict.reply.calls or verdict.reply.text == text
        for call in verdict.reply.calls:
            assert CATALOGUE.accepts(call.name, json.loads(call.arguments))
        if verdict.reply.calls:
            assert isinstance(decide(text, "length"), Rejected)
    _stays_data(text)


def _same_envelope_in_chunks(text, size):
    whole, finder = decode.find(text), Finder()
    opened = next(filter(None, map(finder.feed, chunks(text, size))), None) or finder.finish()
    assert (opened and (opened.markup, opened.offset)) == (whole and (whole.markup, whole.offset))


def _stays_data(text):
    framed = render.as_data(text)
    assert decode.find(framed) is None
    assert framed.count("</tool_response>") == 1
    assert render.transcript([Message("user", (text,))], "dsml").count("</message>") == 1
