"""Record an attempt that came to no reply at all."""

from onceway._core.errors import Stop
from onceway._core.events import TOO_LARGE, Lost, Refused
from onceway._core.states import OPEN
from onceway._engine import endings, outcomes, stops
from onceway._engine.attempt_run import AttemptRun, Failure
from onceway._engine.next_attempt import Ending
from onceway._engine.running import Cut, CutOff
from onceway._engine.telling import Failed
from onceway._store import attempts
from onceway._store.attempts import Attempt, Overtaken
from onceway._store.database import Tx

_CUT_SHORT = {
    Cut.TIME_LIMIT: "the reply took longer than the provider's total time limit",
    Cut.SILENCE: "the provider fell silent before the reply was whole",
    Cut.SHUTDOWN: "the bridge shut down before the reply was whole",
}


def record(tx: Tx, run: AttemptRun, failure: Failure, now: float) -> Failed:
    # Read again: a cut may have come between the record of the send and the send.
    attempt = attempts.find(tx, run.attempt.id)
    if not attempt or attempt.state not in OPEN:
        raise Overtaken(run.attempt.id)
    match failure:
        case CutOff(cut=cut):
            attempt = _cut_off(tx, run, attempt, cut, now)
        case Lost() if run.sent:
            attempt = outcomes.lose(tx, attempt, failure, now)
            if str(failure) == TOO_LARGE:  # no passing fault, so a resend would pay for as much again
                return Failed(attempt, endings.outcome(attempt, Ending.WITHHELD))
        case Lost():
            stop = stops.not_started(attempt, failure.detail)
            attempt = outcomes.refuse(tx, attempt, stop.code, stop.told, failure.detail, now)
        case Refused():
            attempt, ending = run.preparer.refused(tx, attempt, failure, begun=run.begun, now=now)
            passing = ending in (Ending.BUSY, Ending.UNREACHABLE)
            status = 400 if not passing else 429 if failure.status == 429 else 503
            retry_after = failure.retry_after if passing else None
            wait = retry_after if failure.wait is None else str(failure.wait)
            return Failed(attempt, endings.outcome(attempt, ending, wait), status, retry_after)
        case Stop():
            attempt = outcomes.refuse(tx, attempt, failure.code, failure.told, "", now)
            outcome = endings.outcome(attempt, endings.of_stop(failure))
            return Failed(attempt, outcome, failure.status, failure.retry_after, failure.param)
    return Failed(attempt, endings.outcome(attempt))


def _cut_off(tx: Tx, run: AttemptRun, attempt: Attempt, cut: Cut, now: float) -> Attempt:
    cancelled = cut is Cut.CANCELLED
    if run.sent and cut in _CUT_SHORT:
        return outcomes.lose(tx, attempt, Lost(_CUT_SHORT[cut]), now)
    if run.sent:
        return outcomes.abandon(tx, attempt, run.output_bytes, now, cancelled=cancelled)
    if cancelled:
        stop = stops.cancelled()
        return outcomes.refuse(tx, attempt, stop.code, stop.told, "", now)
    reason = "the client left" if cut is Cut.LEFT else "the bridge shut down"
    return outcomes.refuse(tx, attempt, None, f"{reason} before it was sent", "", now)
