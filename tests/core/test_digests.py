"""A body's survey is the same whatever was surveyed before it."""

import hashlib
import random

from onceway._core import keys, limits
from onceway._core.digests import BodyDigest, BodyDigests


def bodies(rng):
    """Each is the one before, longer, shorter or with one byte changed; often at the edge of a block."""
    body = rng.randbytes(100 * limits.KIB)
    yield from (b"", body)
    for _ in range(150):
        at = rng.choice([rng.randrange(len(body)), rng.randrange(1, 7) * 16 * limits.KIB - rng.randrange(2)])
        longer = body + rng.randbytes(rng.randrange(20 * limits.KIB))
        body = rng.choice([longer, longer, body[: at + 1], body[:at] + b"," + body[at + 1 :], body])
        yield body


def test_a_survey_is_of_the_whole_body():
    surveys = BodyDigests(count_separators=True)
    for body in bodies(random.Random(1)):
        assert surveys.of(body) == BodyDigest(
            keys.digest(body), len(body), body.count(b",") + body.count(b":")
        )


def test_a_digest_is_half_a_sha256():
    assert keys.digest(b"body") == f"1:{hashlib.sha256(b'body').hexdigest()[:32]}"
