"""A reply's events on each wire. Each takes its words, the pieces of each call, and its finish."""

import itertools
import json

INPUT, OUTPUT = 60_000, 200  # tokens
USAGE = {"prompt_tokens": INPUT, "completion_tokens": OUTPUT, "total_tokens": INPUT + OUTPUT}
HEAD = {"id": "chatcmpl-mock", "created": 1, "model": "mock"}
SERIAL = "#" * 12  # each reply puts its own number here, so that no two calls share an id


def unnamed(value):
    return b"data: %s\n\n" % json.dumps(value).encode()


def named(kind, **fields):
    return b"event: %s\n%s" % (kind.encode(), unnamed({"type": kind, **fields}))


def call(index, text):
    return {
        "id": f"call_{index}_{SERIAL}",
        "type": "function",
        "function": {"name": f"tool_{index}", "arguments": text},
    }


def chat(words, calls, finish):
    def chunk(delta=None, finish=None, **extra):
        choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": finish}]
        return unnamed({**HEAD, "object": "chat.completion.chunk", "choices": choices, **extra})

    yield chunk({"role": "assistant", "content": ""})
    yield from (chunk({"content": word}) for word in words)
    for index, pieces in enumerate(calls):
        for part in (call(index, ""), *({"function": {"arguments": piece}} for piece in pieces)):
            yield chunk({"tool_calls": [{"index": index, **part}]})
    if finish:
        yield from (chunk({}, finish), chunk(usage=USAGE), b"data: [DONE]\n\n")


def messages(words, calls, finish):
    message = {"id": f"msg_{SERIAL}", "type": "message", "role": "assistant", "model": "mock", "content": []}
    yield named("message_start", message=message | {"usage": {"input_tokens": INPUT, "output_tokens": 1}})
    blocks = [({"type": "text", "text": ""}, [{"type": "text_delta", "text": word} for word in words])]
    for index, pieces in enumerate(calls):
        block = {"type": "tool_use", "id": f"call_{index}_{SERIAL}", "name": f"tool_{index}", "input": {}}
        blocks.append((block, [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]))
    for index, (block, deltas) in enumerate(blocks):
        yield named("content_block_start", index=index, content_block=block)
        yield from (named("content_block_delta", index=index, delta=delta) for delta in deltas)
        yield named("content_block_stop", index=index)
    yield named("message_delta", delta={"stop_reason": "tool_use"}, usage={"output_tokens": OUTPUT})
    yield named("message_stop")


def responses(words, calls, finish):
    numbers, output = itertools.count(), []

    def event(kind, **fields):
        return named(f"response.{kind}", sequence_number=next(numbers), **fields)

    def item(empty, inner, whole):
        at = {"output_index": len(output)}
        yield event("output_item.added", **at, item=empty | {"status": "in_progress"})
        yield from (event(kind, item_id=empty["id"], **at, **fields) for kind, fields in inner)
        output.append(empty | whole | {"status": "completed"})
        yield event("output_item.done", **at, item=output[-1])

    response = {"id": f"resp_{SERIAL}", "object": "response", "model": "mock", "output": []}
    yield event("created", response=response | {"status": "in_progress"})
    yield event("in_progress", response=response | {"status": "in_progress"})
    part, first = {"type": "output_text", "text": "".join(words), "annotations": []}, {"content_index": 0}
    inner = [
        ("content_part.added", first | {"part": part | {"text": ""}}),
        *(("output_text.delta", first | {"delta": word, "logprobs": []}) for word in words),
        ("output_text.done", first | {"text": part["text"], "logprobs": []}),
        ("content_part.done", first | {"part": part}),
    ]
    message = {"id": f"msg_{SERIAL}", "type": "message", "role": "assistant", "content": []}
    yield from item(message, inner, {"content": [part]})
    for index, pieces in enumerate(calls):
        whole = {"arguments": "".join(pieces)}
        ids = {"id": f"fc_{index}_{SERIAL}", "call_id": f"call_{index}_{SERIAL}"}
        inner = [("function_call_arguments.delta", {"delta": piece}) for piece in pieces]
        empty = ids | {"type": "function_call", "name": f"tool_{index}", "arguments": ""}
        yield from item(empty, [*inner, ("function_call_arguments.done", whole)], whole)
    usage = {"input_tokens": INPUT, "output_tokens": OUTPUT, "total_tokens": INPUT + OUTPUT}
    yield event("completed", response=response | {"status": "completed", "output": output, "usage": usage})


def gemini(words, calls, finish):
    """Calls come whole, and every chunk has the counts so far."""

    def chunk(parts, tokens, **ending):
        candidate = {"content": {"parts": parts, "role": "model"}, **ending, "index": 0}
        usage = {"promptTokenCount": INPUT, "candidatesTokenCount": tokens, "totalTokenCount": INPUT + tokens}
        reply = {"candidates": [candidate], "usageMetadata": usage}
        return unnamed(reply | {"modelVersion": "mock", "responseId": SERIAL})

    yield from (chunk([{"text": word}], number) for number, word in enumerate(words, 1))
    parts = [
        {"functionCall": {"name": f"tool_{index}", "args": json.loads("".join(pieces))}}
        for index, pieces in enumerate(calls)
    ]
    parts[0]["thoughtSignature"] = f"{'Q' * 200}{SERIAL}"
    yield chunk(parts, OUTPUT, finishReason="STOP")


def for_path(path):
    ways = {b"/messages": messages, b"/responses": responses, b":streamGenerateContent": gemini}
    return next((way for part, way in ways.items() if part in path), chat)
