"""The proof of work that DeepSeek's page computes for each completion."""

import asyncio
import base64
import sys
from contextlib import suppress
from typing import Annotated, Literal

from msgspec import Meta, Struct

from onceway._core import jsonio
from onceway._providers.sites.deepseek import keccak

_HARDEST = 20 * 144_000


class Challenge(Struct, frozen=True):
    algorithm: Literal["DeepSeekHashV1"]
    challenge: Annotated[str, Meta(pattern=r"\A[0-9a-fA-F]{64}\Z")]
    salt: Annotated[str, Meta(pattern=r"\A[ -~]{0,256}\Z")]
    signature: str
    difficulty: Annotated[int, Meta(ge=1, le=_HARDEST)]
    expire_at: int
    target_path: str


async def solve(challenge: Challenge) -> int | None:
    """The answer, or None if there is none.

    A process does the search: a thread would hold the interpreter's lock against every other request, and
    could not be stopped.
    """
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-I", "-S", keccak.__file__, challenge.challenge, str(challenge.difficulty)),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
        start_new_session=True,  # Ctrl-C is for the bridge, which lets its requests finish
    )
    try:
        output, _ = await process.communicate(f"{challenge.salt}_{challenge.expire_at}_".encode())
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()
    return int(output) if output.strip() else None


def header(challenge: Challenge, answer: int) -> str:
    proof = {
        "algorithm": challenge.algorithm,
        "challenge": challenge.challenge,
        "salt": challenge.salt,
        "answer": answer,
        "signature": challenge.signature,
        "target_path": challenge.target_path,
    }
    return base64.b64encode(jsonio.dumps(proof)).decode()
