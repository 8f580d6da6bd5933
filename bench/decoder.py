"""How fast replies are decoded: against deepseek-recipe's parser, and as replies grow.

    python bench/decoder.py

Times are CPU time, the best of several runs. Exits 1 if the decoder is slower than deepseek-recipe, or if
the time for a byte more than triples between 100 KB and 8 MiB (counting speeds up to 100 MB/s).
"""

import gc
import json
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import deepseek_recipe as recipe

from onceway._core.messages import Call, Message, Tool
from onceway._core.replies import RawReply
from onceway._toolcalls import render
from onceway._toolcalls.catalogue import Catalogue
from onceway._toolcalls.judge import Contract, judge
from onceway._toolcalls.live import LiveText, Looping

M3 = "]<]minimax[>["
SIZES = (100_000, 1_000_000, 8 * 1024 * 1024)
FIELDS = {"file_path": {"type": "string"}, "content": {"type": "string"}}
SCHEMA = {"type": "object", "properties": FIELDS, "required": list(FIELDS), "additionalProperties": False}
CATALOGUE = Catalogue([Tool("write", parameters=SCHEMA)])
CONTRACT = Contract(decode_text=True, split_reasoning=True)
GLM = "<tool_call>write<arg_key>file_path</arg_key><arg_value>a</arg_value>"
GLM += "<arg_key>content</arg_key><arg_value>b</arg_value></tool_call>"
SOURCE = Path(json.decoder.__file__).read_text(encoding="utf-8")  # ordinary code, as an agent writes it


def repeated(unit, size):
    return unit * max(1, size // len(unit.encode()))


def canonical(size, value, format="dsml"):
    """A reply of about `size` bytes, whose calls each write `value` characters."""
    content = (SOURCE * (value // len(SOURCE) + 1))[:value]
    call = Call("", "write", json.dumps({"file_path": "src/a.py", "content": content}))
    message = Message.of("assistant", calls=(call,) * max(1, size // (value + 250)))
    return render.to_text([message], (), None, None, format)[0].text


REPLIES = {
    "DSML, one value": lambda size: canonical(size, size),
    "DSML, small calls": lambda size: canonical(size, 50),
    "hermes, one value": lambda size: canonical(size, size, "hermes"),
    "plain text": partial(repeated, "The quick brown fox jumps over the lazy dog, and rests. "),
    "prose": partial(repeated, "Some `code` and a [link](x), as in most answers.\n"),
    "unclosed openers": partial(repeated, "<｜DSML｜ calls>\n<tool_call>\n"),
    "reasoning": lambda size: "<think>" + repeated("So a < b, or not.\n", size) + "</think>So.",
    "blocks of reasoning": lambda size: repeated("<think>So.</think>\n", size) + "So.",
    "drafts": lambda size: repeated(f"Or {GLM}?\n", size) + f"</think>{GLM}",
    "harmony, messages": partial(repeated, "<|start|>assistant<|channel|>commentary<|message|>So.<|end|>"),
    "gemma4, small calls": partial(
        repeated, '<|tool_call>call:write{file_path:<|"|>a<|"|>,content:<|"|>b<|"|>}<tool_call|>'
    ),
    "pythonic, one value": lambda size: f"[write(file_path='a', content={repeated(SOURCE, size)!r})]",
    "minimax-m3, elements": lambda size: (
        f'{M3}<tool_call>{M3}<invoke name="write">{M3}<content>'
        + repeated(f"{M3}<item>a{M3}</item>", size)
        + f"{M3}</content>{M3}</invoke>"
    ),
    "other tags": partial(repeated, "<b>Use <tool_calls> or <|end|>, not <a_long_tag_that_is_never_closed "),
    "named openers": partial(repeated, "Use <tool_call> here. "),
    "unclosed fences": partial(repeated, "```xml\n<tool_call>\n"),
    "closed fences": partial(repeated, "```\n<tool_call>{\n```\n"),
    "unclosed inline code": lambda size: "a ` " + repeated("<tool_call>{ ", size),
    "blanks after an opener": lambda size: "<tool_call>" + repeated(" ", size),
    "unclosed value": lambda size: "<tool_call>write<arg_key>a</arg_key><arg_value>" + repeated('["<', size),
    "unclosed arrays": lambda size: '<tool_call>{"name": "write", "arguments": ' + repeated('["a", ', size),
}


def ours(pieces):
    """Everything that a reply goes through: the live text if it comes in chunks, and then the judge."""
    if len(pieces) > 1:
        feed = LiveText(CONTRACT.reading(CATALOGUE)).feed
        with suppress(Looping):
            for piece in pieces:
                feed(piece)
    return judge(RawReply.of(finish="stop", text="".join(pieces)), CONTRACT, CATALOGUE, seed="a")


def theirs(pieces):
    body = {"model": "DeepSeek-V4.1-Flash", "messages": [{"role": "user", "content": "Go."}], "stream": True}
    request = recipe.ChatCompletionRequest(body).convert(recipe.ConversionOptions())
    generator = recipe.ChatCompletionRequest.chunk_generator(request, "id", "model")
    processor = recipe.StreamProcessor(generator, recipe.ParsingOptions())
    push, text = processor.push, recipe.InferenceChunk.text
    events = push(recipe.InferenceChunk.ready())
    for piece in pieces:
        events += push(text(piece))
    return events + push(recipe.InferenceChunk.finish(recipe.InferenceFinishReason.Stop))


def speed(decode, pieces, runs):
    """In MB/s."""
    best = float("inf")
    for _ in range(runs):
        gc.collect()
        gc.disable()
        start = time.process_time()
        decode(pieces)
        best = min(best, time.process_time() - start)
        gc.enable()
    return len("".join(pieces).encode()) / max(best, 1e-9) / 1e6


def deliveries(text):
    return {"whole": [text], "chunks": [text[at : at + 16] for at in range(0, len(text), 16)]}


def check_both_read(pieces):
    arguments = {}
    for event in theirs(pieces):
        for call in json.loads(event.to_json())["choices"][0]["delta"].get("tool_calls") or ():
            arguments.setdefault(call["index"], []).append(call["function"]["arguments"])
    expected = [json.loads("".join(parts)) for parts in arguments.values()]
    assert [json.loads(call.arguments) for call in ours(pieces).reply.calls] == expected


def compare():
    print(f"{'1 MB of canonical DSML, MB/s':42}{'onceway':>9}{'recipe':>9}{'ratio':>7}")
    ratios = []
    for value in (1_000_000, 4_000, 50):
        for delivery, pieces in deliveries(canonical(1_000_000, value)).items():
            check_both_read(pieces)
            # By turns, so that a busy spell on the machine slows both.
            turns = [(speed(ours, pieces, 1), speed(theirs, pieces, 1)) for _ in range(11)]
            us, them = map(max, zip(*turns, strict=True))
            print(f"{f'values of {value:,} characters, {delivery}':42}{us:9.1f}{them:9.1f}{us / them:7.2f}")
            ratios.append(us / them)
    return min(ratios) >= 1


def grow():
    print(f"\n{'MB/s':42}{'100 KB':>9}{'1 MB':>9}{'8 MiB':>9}")
    linear = True
    for name, make in REPLIES.items():
        made = [deliveries(make(size)) for size in SIZES]
        for delivery in made[0]:
            speeds = [speed(ours, each[delivery], runs) for each, runs in zip(made, (5, 2, 2), strict=True)]
            print(f"{f'{name}, {delivery}':42}{''.join(f'{figure:9.1f}' for figure in speeds)}", flush=True)
            # Past 100 MB/s the time is that of copying memory, which the processor's caches decide.
            linear &= speeds[-1] * 3 >= min(speeds[0], 100)
    return linear


if __name__ == "__main__":
    sys.exit(0 if all([compare(), grow()]) else 1)
