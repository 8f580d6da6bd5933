"""Eight requests of 30 MiB at once, under a cap on memory, while small ones go on. Linux only.

It prints a Markdown table, and exits 1 if one needs 800 MB or a small request waits a second.
"""

import argparse
import asyncio
import gzip
import os
import sys

import drive
import servers
import uvloop
from forms import encode
from loads import Tiny, text, unique
from tables import figure, show, verdict

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

AT_ONCE, MIB = 8, 1 << 20
MEMORY_MB, WAIT_MS = 800, 1000
MESSAGES = 19_999


def turns(texts):
    return [("assistant" if number % 2 else "user", each) for number, each in enumerate(texts)]


def chat(texts, key="messages"):
    return {"model": "mock", key: [{"role": role, "content": each} for role, each in turns(texts)]}


def messages(texts):
    return chat(texts) | {"max_tokens": 100}


def gemini(texts):
    roles = {"user": "user", "assistant": "model"}
    return {"contents": [{"role": roles[role], "parts": [{"text": each}]} for role, each in turns(texts)]}


ROUTES = {
    "/v1/chat/completions": chat,
    "/v1/responses": lambda texts: chat(texts, "input"),
    "/v1/messages": messages,
    "/v1/messages/count_tokens": messages,
    "/v1beta/models/mock:generateContent": gemini,
    "/v1beta/models/mock:countTokens": gemini,
}
# One emoji makes Python hold a whole text at four bytes a character.
SHAPES = {
    "one text, with an emoji": lambda size: [
        "NONCE 🙂" + text(10_000, 0) * (size // len(encode(text(10_000, 0))))
    ],
    "20,000 messages": lambda size: [
        "NONCE",
        *[text(10_000, 0)[: int(size / MESSAGES / 1.04) - 32]] * (MESSAGES - 1),
    ],
}
PACKINGS = {"gzip": lambda body: gzip.compress(body, 1), "zstd": zstd.compress}


async def post(bridge, data):
    transport, line = await asyncio.get_running_loop().create_connection(drive.Line, "127.0.0.1", bridge.port)
    milliseconds, status, body = await line.post(data)
    transport.close()
    if status != 200:
        sys.exit(f"The bridge answered {status}: {body[:400]!r}")
    return milliseconds


async def longest_wait(bridge, requests):
    large, small, waits = asyncio.gather(*(post(bridge, each) for each in requests)), Tiny().client(0), []
    while not large.done():
        waits.append(await post(bridge, drive.request(bridge, next(small)[1])))
        await asyncio.sleep(0.05)
    return max(waits), max(await large)


def measure(mock, home, path, template, packing):
    with servers.onceway(mock, home) as bridge:
        bridge.cap_memory(MEMORY_MB)
        headers = b"content-encoding: %s\r\n" % packing.encode() if packing else b""
        bodies = (PACKINGS.get(packing, bytes)(unique(template)) for _ in range(AT_ONCE))
        requests = [drive.request(bridge, body, path=path.encode(), headers=headers) for body in bodies]
        return *uvloop.run(longest_wait(bridge, requests)), bridge.memory_mb(peak=True)


def read_options():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--only", choices=ROUTES, nargs="+", default=ROUTES)
    parser.add_argument("--quick", action="store_true", help="only to see that it works")
    return parser.parse_args()


def main():
    options, rows, all_met = read_options(), [], True
    texts = {name: make((5 if options.quick else 30) * MIB) for name, make in SHAPES.items()}
    cases = [(path, shape, None) for path in options.only for shape in SHAPES]
    cases += [(cases[0][0], cases[0][1], packing) for packing in PACKINGS]
    with servers.scratch() as folder, servers.Mock(folder) as mock:
        print(servers.machine())
        for number, (path, shape, packing) in enumerate(cases):
            template = encode(ROUTES[path](texts[shape]))
            wait, took, memory = measure(mock, folder / str(number), path, template, packing)
            all_met &= (met := wait < WAIT_MS and memory < MEMORY_MB)
            body = ", ".join(filter(None, (f"{len(template) / MIB:.0f} MiB", shape, packing)))
            rows.append(
                [path, body, figure(took / 1000, "s"), figure(memory, "MB"), figure(wait, "ms"), verdict(met)]
            )
    show(["Route", "Body", "All eight", "Peak memory", "Longest small request", "800 MB, 1 s"], rows)
    print(f"The machine's load average was {os.getloadavg()[0]:.1f}.")
    return 0 if all_met or options.quick else 1


if __name__ == "__main__":
    sys.exit(main())
