"""The targets' inputs: their seeds, and changes to them that keep JSON well formed.

For a target in BY_LINES, an input is a line that names a parser, and then what that parser is given.
"""

import json
import random
import re
import zlib
from functools import cache
from pathlib import Path

BY_LINES = ("requests", "replies", "streams", "bodies", "schemas", "signins", "settings", "editors")
TARGETS = ("decoder", "models", *BY_LINES)

ODD = [None, True, False, 0, -1, 1, 1.5, 429, 2**63, 10**400, 1e308, [], {}, [[]], [{}], [None], {"": {}}]
ODD += [
    "",
    " ",
    "\ud83d",
    "\ude00",
    "a\x00\n",
    "²",
    "-1",
    "9" * 5000,
    "429 rate limit timeout",
    "#",
    "(",
    "/",
]
MARKS = [bytes([mark]) for mark in b"\n\r\t ,:#\"'[]{}=.-\\\xff"]
MARKS += [mark.encode() for mark in ("\r\n", "\ufeff", "\u2028", "\x85", "\\ud83d", "//", "/*", "*/")]


def seeds(target):
    """A seed's file is named for its parser, up to the first dot."""
    files = sorted((Path(__file__).parent / "seeds" / target).iterdir())
    return [file.name.partition(".")[0].encode() + b"\n" + file.read_bytes() for file in files]


def parted(data):
    name, _, rest = data.partition(b"\n")
    return name.decode(errors="replace"), rest


def pieces(data):
    """The bytes in short pieces, the same ones each time."""
    chance, start = random.Random(zlib.crc32(data)), 0
    while start < len(data):
        yield data[start : (start := start + chance.choice((1, 1, 2, 3, 17, 90)))]


def mutated(target, data, chance):
    name, _, body = data.partition(b"\n")
    lines = body.split(b"\n")
    for _ in range(chance.choice((1, 1, 2, 4))):
        at = chance.choice([place for place, line in enumerate(lines) if line] or [0])
        change = chance.choice([_values] * 8 + [_marks, _lines])
        lines[at] = change(lines[at], _stock(target, name), chance)
    return name + b"\n" + b"\n".join(lines)


@cache
def _stock(target, name):
    """The lines of a parser's seeds, and every value and key in them."""
    lines = [line for seed in seeds(target) if seed.startswith(name) for line in seed.split(b"\n")[1:]]
    slots = [slot for line in lines for slot in _slots(_json_in(line)[1])]
    members = [(key, json.dumps(holder[key])) for holder, key in slots if isinstance(key, str)]
    return lines or [b""], members or [("", "0")]


def _json_in(line):
    head, brace, rest = line.partition(b"{")
    try:
        return head, json.loads(brace + rest)
    except (ValueError, RecursionError):
        return head, None


def _slots(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _slots(value[key])


def _values(line, stock, chance):
    head, root = _json_in(line)
    if not root:
        return chance.choice((_marks, _lines))(line, stock, chance)
    holder, key = chance.choice(list(_slots(root)))
    name, known = chance.choice(stock[1])
    alike = [value for other, value in stock[1] if other == key] or [known]
    value = json.loads(chance.choice((known, chance.choice(alike), *map(json.dumps, chance.sample(ODD, 2)))))
    match chance.randrange(8):
        case 0:
            del holder[key]
        case 1 | 2 if isinstance(holder, dict):
            holder[name] = value
        case 3 if isinstance(holder, dict):
            holder[str(chance.choice(ODD))] = holder.pop(key)
        case 1 | 2 | 3:
            holder.insert(chance.randrange(len(holder) + 1), holder[key])
        case 4 if isinstance(holder[key], str) and isinstance(value, str):
            holder[key] += value
        case _:
            holder[key] = value
    return head + json.dumps(root).encode()


def _marks(line, stock, chance):
    at = chance.randrange(len(line) + 1)
    words = re.findall(rb"\S+", chance.choice(stock[0])) or [b""]
    new = chance.choice((chance.choice(MARKS), chance.choice(words), b""))
    return line[:at] + new + line[at + chance.choice((0, 0, 1, 4, len(line))) :]


def _lines(line, stock, chance):
    other = chance.choice(stock[0])
    return chance.choice((b"", other, other + b"\n" + line, line + b"\n\n" + other, line + b" " + other))
