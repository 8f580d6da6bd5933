"""DeepSeekHashV1, which is SHA3-256 without the first round of each permutation, and a search through it.

Thousands of messages are hashed at once. Each of the state's 1,600 bits is one big integer that holds that
bit for every message, so a rotation is only a change of index and each operation serves the whole batch.

This file also runs as a script, so it imports nothing but the standard library.
"""

import sys
from collections.abc import Sequence
from itertools import groupby
from operator import and_, or_, xor

Lane = list[int]  # 64 bits, the lowest first

_RATE = 136
_BATCH = 16_000  # larger batches fall out of the processor's cache
# Lane x + 5y is rotated by this much, and moves to lane y + 5(2x + 3y).
_ROTATIONS = (0, 1, 62, 28, 27, 36, 44, 6, 55, 20, 3, 10, 43, 25, 39, 41, 45, 15, 21, 8, 18, 2, 61, 56, 14)
_MOVES = tuple(i // 5 + 5 * ((2 * (i % 5) + 3 * (i // 5)) % 5) for i in range(25))
_BIT_AS_DIGIT = tuple(bytes(b"01"[byte >> bit & 1] for byte in range(256)) for bit in range(8))


def _round_constants() -> list[list[int]]:
    """The bits that each of the 24 rounds flips in the first lane, from the shift register of FIPS 202."""
    rounds: list[list[int]] = [[] for _ in range(24)]
    register = 1
    for flips in rounds:
        for j in range(7):
            if register & 1:
                flips.append(2**j - 1)
            register = (register << 1) ^ (0x171 if register & 0x80 else 0)
    return rounds


_ROUNDS = _round_constants()[1:]


def digest(message: bytes) -> bytes:
    bits = _hash([_padded(message)])
    return sum(bit << place for place, bit in enumerate(bits)).to_bytes(32, "little")


def search(prefix: bytes, target: bytes, difficulty: int) -> int | None:
    """The number below `difficulty` that, written after `prefix`, hashes to `target`."""
    wanted = int.from_bytes(target, "little")
    for start in range(0, difficulty, _BATCH):
        messages = (_padded(b"%b%d" % (prefix, n)) for n in range(start, min(start + _BATCH, difficulty)))
        end = start
        for _, group in groupby(messages, len):  # one more digit may take one more block
            batch = list(group)
            end += len(batch)
            matches = (1 << len(batch)) - 1
            for place, bit in enumerate(_hash(batch)):
                matches &= bit if wanted >> place & 1 else ~bit
            if matches:
                return end - matches.bit_length()
    return None


def _padded(message: bytes) -> bytes:
    room = _RATE - len(message) % _RATE
    return message + (b"\x86" if room == 1 else b"\x06" + bytes(room - 2) + b"\x80")


def _hash(batch: Sequence[bytes]) -> list[int]:
    """The 256 bits of the hashes of equally long, padded messages. The last message has the lowest place."""
    joined, length = b"".join(batch), len(batch[0])
    ones = (1 << len(batch)) - 1
    state = [[0] * 64 for _ in range(25)]
    for block in range(0, length, _RATE):
        for lane in range(_RATE // 8):
            columns = (joined[block + 8 * lane + byte :: length] for byte in range(8))
            state[lane] = _xor(state[lane], [bit for column in columns for bit in _bits(column, ones)])
        for flips in _ROUNDS:
            state = _round(state)
            for place in flips:
                state[0][place] ^= ones
    return [bit for lane in state[:4] for bit in lane]


def _bits(column: bytes, ones: int) -> list[int]:
    """One byte of every message, as eight integers."""
    if column == column[:1] * len(column):
        return [ones * (column[0] >> bit & 1) for bit in range(8)]
    return [int(column.translate(digits), 2) for digits in _BIT_AS_DIGIT]


def _round(state: list[Lane]) -> list[Lane]:
    parity = [_xor(_xor(_xor(_xor(a, b), c), d), e) for a, b, c, d, e in (state[x::5] for x in range(5))]
    effect = [_xor(parity[x - 1], _rotated(parity[(x + 1) % 5], 1)) for x in range(5)]
    moved = state.copy()
    for index, lane in enumerate(state):
        moved[_MOVES[index]] = _rotated(_xor(lane, effect[index % 5]), _ROTATIONS[index])
    return [lane for y in range(0, 25, 5) for lane in _chi(*moved[y : y + 5])]


def _chi(a: Lane, b: Lane, c: Lane, d: Lane, e: Lane) -> list[Lane]:
    """Each lane ^ (~next & the one after), spelled without `~`, which is slow on big integers."""
    ab, cd = _xor(a, b), _xor(c, d)
    return [
        list(map(xor, ab, map(or_, b, c))),
        list(map(xor, b, map(and_, cd, d))),
        list(map(xor, cd, map(or_, d, e))),
        list(map(xor, map(xor, d, e), map(or_, e, a))),
        list(map(xor, e, map(and_, ab, b))),
    ]


def _xor(left: Lane, right: Lane) -> Lane:
    return list(map(xor, left, right))


def _rotated(lane: Lane, by: int) -> Lane:
    return lane[-by:] + lane[:-by]


if __name__ == "__main__":
    answer = search(sys.stdin.buffer.read(), bytes.fromhex(sys.argv[1]), int(sys.argv[2]))
    print("" if answer is None else answer)
