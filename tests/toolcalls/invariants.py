"""What holds for any text at all. The property tests and the fuzz target share it."""

import json

from onceway._core import wording
from onceway._toolcalls import decode, reasoning, render
from onceway._toolcalls.judge import Rejected
from onceway._toolcalls.live import Looping
from onceway._toolcalls.splitter import Splitter
from tests.support.messages import message_of
from tests.toolcalls.helpers import CATALOGUE, chunks, contract_of, decide, live_text, verdict_of
from tests.toolcalls.writers import M3, spelt

FRAGMENTS = [
    *map(spelt, ["<§ calls>", "</§ calls>", '<§ invoke name="bash">', "</§ invoke>", "</§ P>", "<§ "]),
    *map(spelt, ['<§ P name="command" string="true">', '<§ timeout" string="false">', "<|DSML|invoke"]),
    *["<tool_call>", "</tool_call>", "<function=bash>", "</function>", "<parameter=command>", "</parameter>"],
    *["<arg_key>", "</arg_key>", "<arg_value>", "</arg_value>", "[TOOL_CALLS]", "[ARGS]", "[CALL_ID]"],
    *["<|tool_calls_section_begin|>", "<|tool_calls_section_end|>", "functions.bash:0"],
    *["<|tool_call_begin|>", "<|tool_call_argument_begin|>", "<|tool_call_end|>", "<|tool_call_start|>"],
    *[
        "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>",
        "<｜tool▁sep｜>",
        "<｜tool▁call▁end｜>",
        "<|tool_call|>",
    ],
    *["<|python_tag|>", "<|eom_id|>", '{"name": "bash", "parameters": ', "[bash(command=", ")]", "'", '"""'],
    *["<|start|>assistant", "<|channel|>analysis<|message|>", "<|channel|>final<|message|>", "<|end|>"],
    *["<|channel|>commentary", " to=functions.bash", "<|message|>", "<|call|>", "<|return|>"],
    *["<|tool_call>call:bash{command:", '<|"|>', "<tool_call|>", "<start_function_call>", "<escape>"],
    *["<seed:tool_call>", "</seed:tool_call>", "<minimax:tool_call>", "</minimax:tool_call>"],
    *['<invoke name="bash">', "</invoke>", '<parameter name="command">', M3, f"{M3}<item>", f"{M3}</item>"],
    *["<|open|>tools<|sep|>", '<|open|>call tool="bash"<|sep|>', "<|close|>argument<|sep|>"],
    *["<|open|>response<|sep|>", "<|close|>response<|sep|>", "<|close|>think<|sep|>", "<tool_calls>"],
    *["<think>", "</think>", "</think>", "[THINK]", "[/THINK]", "</tool_response>", "<|START_ACTION|>"],
    *["```tool_calls\n", "```json\n", "```", "````", "~~~", "`", "``", "> ", "    ", "\t", "- ", "1. "],
    *['{"name": "get_goal", "arguments": {}}', '{"command": "ls"}', '"command":', "bash", "get_goal"],
    *["command", "\n", "\n\n", "\r\n", *'\n \\"{}[],<>7\ufeff\ud83d', "so"],
    *["<tool_call>get_goal</tool_call>", "[TOOL_CALLS]get_goal[ARGS]{}", "</message>", "<|im_end|>", "&amp;"],
]
CONTRACTS = [{}, {}, {}, {}, {"split_reasoning": False}, {"decode_text": False}, {"wants_json": True}]
# Only a reply that holds one of these is ever delivered otherwise than as it stands.
_DROPPED = (*reasoning.PAIRS, "<|message|>", "<|open|>response", "<|close|>")


def check(text, size, **contract):
    verdict = decide(text, **contract)
    check_stream(verdict, text, chunks(text, size), **contract)
    if isinstance(verdict, Rejected):
        assert wording.is_neutral(verdict.reason)
        assert verdict.offset is None or 0 <= verdict.offset <= len(text)
    elif verdict.reply.calls:
        assert all(CATALOGUE.accepts(call.name, json.loads(call.arguments)) for call in verdict.reply.calls)
        assert isinstance(decide(text, "length", **contract), Rejected)
    else:
        assert verdict.reply.text == text or any(tag in text for tag in _DROPPED)
    _same_in_chunks(text, size, contract_of(**contract).reading(CATALOGUE))
    _stays_data(text)


def check_stream(verdict, text, pieces, catalogue=CATALOGUE, **contract):
    """Returns the text that the client gets before the verdict."""
    live, released = live_text(catalogue, **contract), ""
    try:
        for piece in pieces:
            released += live.feed(piece)
    except Looping:
        assert verdict.code == "stream_repeated_tool_framing", text
    if not isinstance(verdict, Rejected):
        assert verdict.reply.text.startswith(released), pieces
        assert verdict.reply.reasoning.startswith(live.reasoning()), pieces
    return released


def outcome(text, finish="stop", *, withheld=(), splits=True, **contract):
    """The verdict, checked against the stream in single characters and, with `splits`, cut at every place."""
    check(text, 1, **contract)
    verdict = decide(text, finish, **contract)
    cuts = [[text[:at], text[at:]] for at in range(len(text))] if splits else [chunks(text, 4)]
    texts = {check_stream(verdict, text, pieces, **contract) for pieces in [*cuts, text]}
    texts.add("" if isinstance(verdict, Rejected) else verdict.reply.text)
    assert [each for each in withheld for seen in texts if each in seen] == []
    return verdict_of(text, finish, **contract)


def _split(pieces, reading):
    splitter, prose = Splitter(reading), ""
    for piece, final in [*((piece, False) for piece in pieces[:-1]), (pieces[-1], True)]:
        prose += splitter.feed(piece, final)
        if opened := splitter.opened:
            return prose, opened.markup, splitter.locate(opened.offset)
        if opened := splitter.channels and splitter.channels.opened:
            return prose, opened.markup, splitter.in_reply(opened.offset)
    return prose, None, splitter.thoughts.take()


def _same_in_chunks(text, size, reading):
    whole = _split([text], reading)
    assert _split([*chunks(text, size), ""], reading) == whole
    envelope = decode.scan(text, reading).envelope
    assert (envelope and envelope.markup) == whole[1]


def _stays_data(text):
    framed = render.as_data(text)
    assert verdict_of(framed) == "text"
    assert framed.count("</tool_response>") == 1
    assert render.transcript([message_of("user", (text,))], "dsml").count("</message>") == 1
