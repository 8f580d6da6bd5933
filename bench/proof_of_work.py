"""DeepSeek's proof of work: the worst case, and what it does to the event loop meanwhile.

python bench/proof_of_work.py [--runs 5]
"""

import argparse
import asyncio
import statistics
import time

from onceway._providers.sites.deepseek import keccak, proof

RANGE = 144_000
PAUSE = 3.0  # between two HTTP calls to the site
TICK = 0.001


def worst_case() -> proof.Challenge:
    salt, expire_at = "3bde54628ea8413fee87", 1775380966945
    target = keccak.digest(f"{salt}_{expire_at}_{RANGE - 1}".encode()).hex()
    return proof.Challenge("DeepSeekHashV1", target, salt, "", RANGE, expire_at, "")


async def watched(work):
    """The work's result, its seconds, and the longest that the loop kept a waiting task from running."""
    task, longest = asyncio.ensure_future(work), 0.0
    start = time.perf_counter()
    while not task.done():
        before = time.perf_counter()
        await asyncio.sleep(TICK)
        longest = max(longest, time.perf_counter() - before - TICK)
    return task.result(), time.perf_counter() - start, longest


async def main(runs: int) -> None:
    challenge, seconds, busy, idle = worst_case(), [], [], []
    for _ in range(runs):
        answer, taken, stall = await watched(proof.solve(challenge))
        if answer != RANGE - 1:
            raise SystemExit(f"The search gave {answer}, not {RANGE - 1}.")
        seconds.append(taken)
        busy.append(stall)
        idle.append((await watched(asyncio.sleep(taken)))[2])
    median = statistics.median(seconds)
    print(f"whole range of {RANGE:,}: median {median:.2f} s, slowest {max(seconds):.2f} s, of {runs} runs")
    print(f"share of the {PAUSE:.0f} s pause: {median / PAUSE:.0%}")
    print(f"longest stall of the loop: {max(busy) * 1000:.1f} ms searching, {max(idle) * 1000:.1f} ms idle")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    asyncio.run(main(parser.parse_args().runs))
