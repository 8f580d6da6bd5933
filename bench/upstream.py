"""A fast mock of a provider, on loopback. On wires other than Chat Completions it has only whole streams.

    python bench/upstream.py PORT

A marker in any message, @@MODE:ID@@, picks the reply, and GET /posts/ID counts the POSTs that held that ID.
Without one the reply is a tiny document, and the ID is `load`.
"""

import asyncio
import itertools
import json
import re
import sys
from collections import Counter
from dataclasses import dataclass
from functools import cache, cached_property

import httptools
import streams
import uvloop
from replies import Reply
from streams import HEAD, SERIAL, USAGE, call

MARK = re.compile(rb"@@(\w+):([\w-]+)@@")
STREAMED = re.compile(rb'"stream": ?true')
STREAM_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
STREAM_END = b"0\r\n\r\n"
POSTS, SERIALS = Counter(), itertools.count()


def arguments(lines=40):
    return json.dumps({"path": "src/app.py", "content": "x = 1\n" * lines + "THE_END", "mode": "write"})


def response(value, status=b"200 OK"):
    body = json.dumps(value).encode()
    head = b"HTTP/1.1 %s\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n"
    return head % (status, len(body)) + body


@dataclass(frozen=True)
class Script:
    calls: tuple[str, ...] = (arguments(),)
    finish: str | None = "tool_calls"  # without one, the reply stops short
    words: int = 149
    pieces: int = 49  # of each call
    pause: float = 0.002  # seconds between chunks
    hangs_up: bool = False

    @cached_property
    def reply(self):
        text = "".join(f" word{number}" for number in range(self.words))
        return Reply(text, dict(enumerate(self.calls)), self.finish)

    @cached_property
    def document(self):
        message = {"role": "assistant", "content": self.reply.text}
        if self.calls:
            message["tool_calls"] = [call(*each) for each in enumerate(self.calls)]
        choice = {"index": 0, "message": message, "finish_reason": self.finish}
        whole = response({**HEAD, "object": "chat.completion", "choices": [choice], "usage": USAGE})
        return whole if self.finish else whole[:-200]


@cache
def frames(script, wire):
    def pieces(text):
        cuts = [len(text) * number // script.pieces for number in range(script.pieces + 1)]
        return [text[start:end] for start, end in itertools.pairwise(cuts)]

    words = [f" word{number}" for number in range(script.words)]
    events = wire(words, list(map(pieces, script.calls)), script.finish)
    return [STREAM_HEAD, *(b"%x\r\n%s\r\n" % (len(event), event) for event in events)]


HALF = arguments()[:120]
SCRIPTS = {
    "tiny": Script((), "stop", words=1, pause=0),
    "short": Script(words=3, pieces=2, pause=0),
    "ok": Script(pause=0),
    "long": Script((arguments(480),), words=1490, pieces=490, pause=0),
    "paced": Script(),
    "slow": Script(pause=0.01),
    "cut": Script((HALF,), None, hangs_up=True),
    "eof": Script((HALF,), None),
    "length": Script((HALF,), "length"),
    "badjson": Script((arguments(), '{"path": "b.py", "content": oops}')),
}
OVERLOADED = response(
    {"error": {"message": "overloaded", "type": "server_error"}}, b"503 Service Unavailable"
)


class Connection(asyncio.Protocol):
    def connection_made(self, transport):
        self.transport, self.parser, self.parts = transport, httptools.HttpRequestParser(self), []

    def data_received(self, data):
        self.parser.feed_data(data)

    def on_url(self, url):
        self.url = url

    def on_body(self, data):
        self.parts.append(data)

    def on_message_complete(self):
        body, self.parts = b"".join(self.parts), []
        if self.parser.get_method() == b"POST":
            self.answer(body)
        elif self.url.endswith(b"/models"):
            self.transport.write(response({"object": "list", "data": [{"id": "mock", "object": "model"}]}))
        else:
            self.transport.write(response(POSTS[self.url.rpartition(b"/")[2]]))

    def answer(self, body):
        mark = MARK.match(body, max(body.find(b"@@"), 0))
        mode, name = mark.groups() if mark else (b"tiny", b"load")
        POSTS[name] += 1
        if mode == b"drop":
            self.transport.close()
        elif mode == b"503":
            self.transport.write(OVERLOADED)
        else:
            wire = streams.for_path(self.url)
            streamed = wire is not streams.chat or STREAMED.match(body, max(body.rfind(b'"stream"'), 0))
            self.task = asyncio.create_task(self.play(SCRIPTS[mode.decode()], wire, streamed))

    async def play(self, script, wire, streamed):
        now = asyncio.get_running_loop().time
        began, serial = now(), (SERIAL.encode(), b"%012d" % next(SERIALS))
        for number, data in enumerate(frames(script, wire)):
            if script.pause:  # to a fixed schedule, so that a busy machine does not stretch the reply
                await asyncio.sleep(max(0, began + number * script.pause - now()))
            if self.transport.is_closing():
                return
            if streamed:
                self.transport.write(data.replace(*serial))
        if not streamed:
            self.transport.write(script.document.replace(*serial))
        if script.hangs_up:
            await asyncio.sleep(0.02)  # or a reader may see the drop before the last bytes
            self.transport.close()
        elif streamed:
            self.transport.write(STREAM_END)


async def main(port):
    server = await asyncio.get_running_loop().create_server(Connection, "127.0.0.1", port, backlog=1024)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(main(int(sys.argv[1])))
