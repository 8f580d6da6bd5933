"""The judge, the live text and the framing of results.

The first byte is the size of the chunks. In the rest, a control character or a byte that is not UTF-8
stands for a whole piece of markup, which gets the fuzzer past the regular expressions.
"""

from tests.corpus.load import CASES
from tests.toolcalls import invariants

SEEDS = [b"\x06" + case["text"].encode() for case in CASES]

FRAGMENTS = invariants.FRAGMENTS
CODES = [*range(9), *range(14, 32), *range(0xDC80, 0xDD00)]
MARKUP = {code: FRAGMENTS[index % len(FRAGMENTS)] for index, code in enumerate(CODES)}


def check(data):
    if data:
        invariants.check(data[1:].decode(errors="surrogateescape").translate(MARKUP), data[0] % 24 + 1)
    return bool(data)
