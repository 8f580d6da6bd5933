"""The judge, the live text and the framing of results.

The first byte picks the size of the chunks and the contract. In the rest, a control character or a byte
that is not UTF-8 stands for a whole piece of markup, which gets the fuzzer past the patterns.
"""

from tests.corpus.load import CASES
from tests.toolcalls import invariants
from tests.toolcalls.writers import EVERY

CALLS = [("grep", {"pattern": "a\n", "globs": ["b"], "max_results": 1}), ("get_goal", {})]
WRITTEN = [
    text for write in EVERY.values() for text in (write(CALLS), "</think>".join([write(CALLS[1:])] * 2))
]
SEEDS = [b"\x07" + text.encode() for text in [*(case["text"] for case in CASES), *WRITTEN]]

FRAGMENTS = invariants.FRAGMENTS
CODES = [*range(9), *range(14, 32), *range(0xDC80, 0xDD00)]
MARKUP = {code: FRAGMENTS[index % len(FRAGMENTS)] for index, code in enumerate(CODES)}


def check(data):
    if data:
        text = data[1:].decode(errors="surrogateescape").translate(MARKUP)
        invariants.check(text, data[0] % 24 + 1, **invariants.CONTRACTS[data[0] % len(invariants.CONTRACTS)])
    return bool(data)
