"""Fast mock OpenAI chat upstream. Loopback only; exits by itself after LIFETIME seconds.

    python upstream.py [PORT=18900] [LIFETIME=3000]        needs: httptools, uvloop

A marker in any message, @@MODE:ID@@, picks the behaviour; GET /stats/ID lists each POST seen for ID.
  ok       200 chunks (150 text, 50 tool-argument), one write each, no pause
  paced    the same, 2 ms apart        slow     the same, 10 ms apart (2 s; JSON reply after 2 s)
  503      always 503                  cut      connection closed inside tool arguments
  eof      HTTP body ends cleanly inside tool arguments, without finish_reason or [DONE]
  length   finish_reason=length inside a tool call
  badjson  two calls, the second with invalid JSON arguments
  drop     reads the whole POST, then closes without a byte of reply
Without a marker: a tiny JSON reply.
"""

import asyncio
import itertools
import json
import re
import sys

import httptools
import uvloop

MARK = re.compile(rb"@@(\w+):([\w-]+)@@")
STREAM = re.compile(rb'"stream": ?true')
USAGE = {"prompt_tokens": 60000, "completion_tokens": 200, "total_tokens": 60200}
ARGS = json.dumps({"path": "src/app.py", "content": "x = 1\n" * 40 + "THE_END", "mode": "write"})
SSE_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
END = b"0\r\n\r\n"
STATS: dict[str, list[dict]] = {}


def frame(data):
    data = b"data: " + data + b"\n\n"
    return b"%x\r\n%s\r\n" % (len(data), data)


def chunk(delta=None, finish=None, **extra):
    choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": finish}]
    return frame(
        json.dumps(
            {
                "id": "chatcmpl-mock",
                "object": "chat.completion.chunk",
                "created": 1,
                "model": "mock",
                "choices": choices,
                **extra,
            }
        ).encode()
    )


def call_chunks(index, args, pieces):
    head = {
        "index": index,
        "id": f"call_{index}",
        "type": "function",
        "function": {"name": f"tool_{index}", "arguments": ""},
    }
    cuts = [len(args) * i // pieces for i in range(pieces + 1)]
    return [chunk({"tool_calls": [head]})] + [
        chunk({"tool_calls": [{"index": index, "function": {"arguments": args[a:b]}}]})
        for a, b in itertools.pairwise(cuts)
    ]


def http(status, obj):
    body = json.dumps(obj).encode()
    return b"HTTP/1.1 %s\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%s" % (
        status,
        len(body),
        body,
    )


def completion(calls, finish):
    message = {"role": "assistant", "content": "THE_END"}
    if calls:
        message["tool_calls"] = [
            {"id": f"call_{i}", "type": "function", "function": {"name": f"tool_{i}", "arguments": a}}
            for i, a in enumerate(calls)
        ]
    return http(
        b"200 OK",
        {
            "id": "chatcmpl-mock",
            "object": "chat.completion",
            "created": 1,
            "model": "mock",
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            "usage": USAGE,
        },
    )


def script(calls, finish):
    """Returns (stream frames, JSON reply). finish=None leaves the stream unfinished."""
    frames = [chunk({"role": "assistant", "content": ""})] + [
        chunk({"content": f" word{i}"}) for i in range(149)
    ]
    for i, args in enumerate(calls):
        frames += call_chunks(i, args, 49)
    if finish:
        frames += [chunk({}, finish), chunk(usage=USAGE), frame(b"[DONE]")]
    return frames, completion(calls, finish)


GOOD, HALF = script([ARGS], "tool_calls"), script([ARGS[:120]], None)
SCRIPTS = {
    "ok": GOOD,
    "paced": GOOD,
    "slow": GOOD,
    "cut": HALF,
    "eof": HALF,
    "length": script([ARGS[:120]], "length"),
    "badjson": script([ARGS, '{"path": "b.py", "content": oops}'], "tool_calls"),
}
TINY = completion([], "stop")


class Conn(asyncio.Protocol):
    def connection_made(self, transport):
        self.t, self.parser, self.parts, self.url = transport, httptools.HttpRequestParser(self), [], b""

    def data_received(self, data):
        self.parser.feed_data(data)

    def on_url(self, url):
        self.url = url

    def on_body(self, data):
        self.parts.append(data)

    def on_message_complete(self):
        body, self.parts = b"".join(self.parts), []
        if self.parser.get_method() != b"POST":
            return self.t.write(http(b"200 OK", STATS.get(self.url.decode().rpartition("/")[2], [])))
        mark = MARK.match(body, max(body.find(b"@@"), 0))
        if not mark:
            return self.t.write(TINY)
        record = {"outcome": "running"}
        if mark[2] != b"load":
            STATS.setdefault(mark[2].decode(), []).append(record)
        self.task = asyncio.ensure_future(self.reply(mark[1].decode(), bool(STREAM.search(body)), record))
        return None

    async def reply(self, mode, stream, record):
        t = self.t
        if mode in ("503", "drop"):
            record["outcome"] = mode
            return (
                t.close()
                if mode == "drop"
                else t.write(
                    http(
                        b"503 Service Unavailable",
                        {"error": {"message": "overloaded", "type": "server_error"}},
                    )
                )
            )
        frames, whole = SCRIPTS[mode]
        pause = {"ok": 0, "slow": 0.01}.get(mode, 0.002)
        if stream:
            t.write(SSE_HEAD)
        now = asyncio.get_running_loop().time
        start = now()
        for i, data in enumerate(frames):
            if pause:  # against a fixed schedule, so that a busy machine does not stretch the reply
                await asyncio.sleep(max(0, start + i * pause - now()))
            if t.is_closing():
                record["outcome"] = "aborted"
                return None
            if stream:
                t.write(data)
        record["outcome"] = "cut" if mode in ("cut", "eof") else "complete"
        if mode == "cut" or (mode == "eof" and not stream):
            if not stream:
                t.write(whole[:-200])
            await asyncio.sleep(0.02)
            t.close()
        else:
            t.write(END if stream else whole)
        return None


async def main(port=18900, lifetime=3000):
    async with await asyncio.get_running_loop().create_server(Conn, "127.0.0.1", port, backlog=1024):
        await asyncio.sleep(lifetime)


if __name__ == "__main__":
    uvloop.run(main(*map(int, sys.argv[1:])))
