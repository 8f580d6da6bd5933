"""An atheris target for the judge, the live text and the framing of results. `scripts/fuzz` runs it.

The first byte is the size of the chunks. In the rest, a control character or a byte that is not UTF-8
stands for a whole piece of markup, which gets the fuzzer past the regular expressions.
"""

import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["onceway"]):
    from tests.corpus.load import CASES
    from tests.toolcalls import invariants

FRAGMENTS = invariants.FRAGMENTS
CODES = [*range(9), *range(14, 32), *range(0xDC80, 0xDD00)]
MARKUP = {code: FRAGMENTS[index % len(FRAGMENTS)] for index, code in enumerate(CODES)}


def test_one(data):
    if data:
        invariants.check(data[1:].decode(errors="surrogateescape").translate(MARKUP), data[0] % 24 + 1)


def main():
    inputs = Path(sys.argv[1])
    inputs.mkdir(parents=True, exist_ok=True)
    for case in CASES:
        (inputs / case["id"]).write_bytes(b"\x06" + case["text"].encode())
    atheris.Setup(sys.argv, test_one)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
