"""Whether a request is the same step as an identical one before it, and so shares its reply. No I/O."""

from enum import Enum, auto

from msgspec import Struct

from onceway._core.clock import DAY, MINUTE

REPLAY_UNDELIVERED = DAY
REPLAY_DELIVERED = 10 * MINUTE


class Share(Enum):
    NEW_STEP = auto()
    SAME_STEP = auto()  # it has no reply yet: join it if it runs, and else ask `next_attempt`
    REPLAY = auto()
    CALLS_OUTSTANDING = auto()


class Earlier(Struct, frozen=True, kw_only=True):
    idempotency_key: str | None = None
    streamed: bool = False
    has_client: bool = False  # one is still connected, waiting for the reply
    accepted_at: float | None = None
    delivered_at: float | None = None
    awaits_results: bool = False


class Repeat(Struct, frozen=True, kw_only=True):
    idempotency_key: str | None = None
    sdk_retry: bool = False
    stream: bool = False
    in_conversation: bool = False  # it names a client session, or holds an assistant message
    may_sample: bool = False  # a program's, to a provider that gives samples
    replays_calls: bool = True


def may_share(key: str | None, other: str | None) -> bool:
    """Two different idempotency keys always mean two steps."""
    return key is None or other is None or key == other


def decide(earlier: Earlier, repeat: Repeat, now: float) -> Share:
    if not may_share(earlier.idempotency_key, repeat.idempotency_key):
        return Share.NEW_STEP
    same_key = repeat.idempotency_key is not None and repeat.idempotency_key == earlier.idempotency_key
    retry = repeat.sdk_retry or (earlier.streamed and not repeat.stream)
    served = earlier.has_client or earlier.delivered_at is not None
    if served and repeat.may_sample and not (same_key or retry):
        return Share.NEW_STEP
    if earlier.accepted_at is None:
        return Share.SAME_STEP
    if same_key or earlier.delivered_at is None:
        return Share.REPLAY if now - earlier.accepted_at < REPLAY_UNDELIVERED else Share.NEW_STEP
    if now - earlier.delivered_at >= REPLAY_DELIVERED:
        return Share.NEW_STEP
    if retry:
        return Share.REPLAY
    if earlier.awaits_results and repeat.in_conversation:
        return Share.REPLAY if repeat.replays_calls else Share.CALLS_OUTSTANDING
    return Share.NEW_STEP
