"""What a request gets when an identical one came before it. One that is still in flight is joined."""

from enum import Enum, auto

from msgspec import Struct

from onceway._core.clock import DAY, MINUTE
from onceway._core.states import State

REPLAY_UNDELIVERED = DAY
REPLAY_DELIVERED = 10 * MINUTE
HOLD_UNKNOWN = 2 * MINUTE
STRIKES = 3


class Action(Enum):
    NEW_STEP = auto()
    NEW_ATTEMPT = auto()
    REPLAY = auto()
    OUTCOME_UNKNOWN = auto()
    CALLS_OUTSTANDING = auto()
    STRUCK_OUT = auto()


class Earlier(Struct, frozen=True, kw_only=True):
    """The latest identical step. `state` and `ended_at` are those of its latest attempt."""

    state: State
    ended_at: float
    idempotency_key: str | None = None
    delivered_at: float | None = None
    streamed: bool = False
    awaits_results: bool = False
    strikes: int = 0  # rejected attempts since the last release


class Repeat(Struct, frozen=True, kw_only=True):
    idempotency_key: str | None = None
    sdk_retry: bool = False
    stream: bool = False
    in_conversation: bool = False  # it names a client session, or holds an assistant message
    account: bool = False
    resend_unknown: bool = False


def may_share(key: str | None, other: str | None) -> bool:
    """Two different idempotency keys always mean two steps."""
    return key is None or other is None or key == other


def holds(found_unknown_at: float, now: float, *, account: bool, resend: bool) -> bool:
    """Whether an unknown outcome still holds its step."""
    return not resend and (account or now - found_unknown_at < HOLD_UNKNOWN)


def decide(earlier: Earlier, repeat: Repeat, now: float) -> Action:
    if not may_share(earlier.idempotency_key, repeat.idempotency_key):
        return Action.NEW_STEP
    if earlier.state is State.ACCEPTED:
        return _after_a_reply(earlier, repeat, now)
    if earlier.state is State.UNKNOWN and holds(
        earlier.ended_at, now, account=repeat.account, resend=repeat.resend_unknown
    ):
        return Action.OUTCOME_UNKNOWN
    return Action.STRUCK_OUT if earlier.strikes >= STRIKES else Action.NEW_ATTEMPT


def _after_a_reply(earlier: Earlier, repeat: Repeat, now: float) -> Action:
    same_key = repeat.idempotency_key is not None and repeat.idempotency_key == earlier.idempotency_key
    if same_key or earlier.delivered_at is None:
        return Action.REPLAY if now - earlier.ended_at < REPLAY_UNDELIVERED else Action.NEW_STEP
    if now - earlier.delivered_at >= REPLAY_DELIVERED:
        return Action.NEW_STEP
    if repeat.sdk_retry or (earlier.streamed and not repeat.stream):
        return Action.REPLAY
    if earlier.awaits_results and repeat.in_conversation:
        return Action.CALLS_OUTSTANDING if repeat.account else Action.REPLAY
    return Action.NEW_STEP
