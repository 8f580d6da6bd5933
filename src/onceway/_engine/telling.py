"""Which stop a client gets, once no further attempt follows."""

from collections.abc import Sequence

from msgspec import Struct

from onceway._core.errors import Stop
from onceway._core.states import Purpose, State
from onceway._engine import outcomes, stops
from onceway._engine.next_attempt import End, Ending, Hold, Outcome
from onceway._engine.routed import RoutedRequest
from onceway._store.attempts import Attempt
from onceway._store.database import Tx

_ANY_WAIT = "5"  # seconds, for a client that needs to be told some


class Failed(Struct, frozen=True):
    """An attempt that gave no reply. The journal has all of it but what only an HTTP answer needs."""

    attempt: Attempt
    outcome: Outcome
    status: int = 400
    retry_after: str | None = None
    param: str | None = None


def final(tx: Tx, routed: RoutedRequest, failures: Sequence[Failed], end: Hold | End, now: float) -> Stop:
    last = failures[-1]
    if last.attempt.state is State.DROPPED and not last.attempt.code:
        return stops.closed_before_sending(tx, last.attempt)
    if end is End.ASK_AGAIN and last.outcome.ending is Ending.UNAVAILABLE:  # another target was only busy
        last = next((each for each in reversed(failures) if each.status in (429, 503)), last)
    stop = _stop(tx, routed, last, now)
    follow_up = last.attempt.purpose in (Purpose.REPAIR, Purpose.CONTINUATION)
    not_generated = (
        last.attempt.state in (State.DROPPED, State.REFUSED) and last.attempt.code != outcomes.CANCELLED
    )
    if end is End.STOP and follow_up and not_generated and not stop.remedy:
        withheld = next(each for each in reversed(failures) if each.attempt.state is State.REJECTED)
        return stops.without_follow_up(_stop(tx, routed, withheld, now), last.attempt, stop)
    if end is End.ASK_AGAIN and not stop.retryable:
        return stops.ask_again(tx, last.attempt)
    agent = routed.incoming.agent
    if stop.retryable and agent and agent.needs_retry_after:
        stop.retry_after = stop.retry_after or _ANY_WAIT
    return stop


def _stop(tx: Tx, routed: RoutedRequest, failed: Failed, now: float) -> Stop:
    target = routed.targets[failed.attempt.target]
    stop = target.provider.backend.stop(tx, failed.attempt, routed.policy(target), now)
    stop.status, stop.retry_after, stop.param = failed.status, failed.retry_after, failed.param
    return stop
