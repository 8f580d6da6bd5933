"""Record an attempt that gave no reply, and say what its client is told."""

from onceway._core.errors import Stop
from onceway._core.events import Lost, Refused
from onceway._core.replies import RawReply
from onceway._core.states import OPEN
from onceway._engine import outcomes, stops
from onceway._engine.attempt_run import AttemptRun, Failure
from onceway._engine.running import Cut, CutOff
from onceway._engine.verdicts import StoredReply
from onceway._store import attempts
from onceway._store.attempts import Attempt, Overtaken
from onceway._store.database import Tx

_CUT_SHORT = {
    Cut.TIME_LIMIT: "the reply took longer than the provider's total time limit",
    Cut.SHUTDOWN: "the bridge shut down before the reply was whole",
}


def record(tx: Tx, run: AttemptRun, failure: Failure, now: float) -> tuple[Attempt, Stop]:
    # Read again: a cut may have come between the record of the send and the send.
    attempt = attempts.get(tx, run.attempt.id)
    if attempt.state not in OPEN:
        raise Overtaken(attempt.id)
    match failure:
        case CutOff(cut=Cut.LEFT) if run.sent:
            return outcomes.abandon(tx, attempt, run.output_bytes, now), stops.closing()
        case CutOff(cut=cut) if run.sent:
            attempt = outcomes.lose(tx, attempt, Lost(_CUT_SHORT[cut]), now)
            return attempt, stops.unknown(attempt)
        case CutOff(cut=cut):
            reason = "the client left" if cut is Cut.LEFT else "the bridge shut down"
            return outcomes.refuse(
                tx, attempt, None, f"{reason} before it was sent", "", now
            ), stops.closing()
        case Lost() if run.sent:
            attempt = outcomes.lose(tx, attempt, failure, now)
            return attempt, stops.unknown(attempt)
        case Lost():
            stop, detail = stops.not_started(attempt, failure.detail), failure.detail
        case Refused() if run.begun and attempt.on_account:
            return _broken_off(tx, attempt, failure, now)
        case Refused():
            stop, detail = stops.refused(attempt, failure), _with_status(failure)
            _pause(tx, attempt, failure, now)
        case Stop():
            stop, detail = failure, ""
    stop.attempt = attempt.id
    return outcomes.refuse(tx, attempt, stop.code, str(stop), detail, now), stop


def _broken_off(tx: Tx, attempt: Attempt, refusal: Refused, now: float) -> tuple[Attempt, Stop]:
    """A site that refuses in mid-reply has generated. What it wrote is not kept, since it took it back."""
    stop = stops.refused(attempt, refusal, begun=True)
    stop.attempt = attempt.id
    _pause(tx, attempt, refusal, now)
    attempt = outcomes.receive(tx, attempt, StoredReply(RawReply(finish="error", detail=refusal.detail)), now)
    return outcomes.break_off(tx, attempt, stop.code, str(stop), _with_status(refusal), now), stop


def _pause(tx: Tx, attempt: Attempt, refusal: Refused, now: float) -> None:
    if refusal.code not in stops.NO_PAUSE:
        outcomes.pause(tx, attempt, refusal.code, now)


def _with_status(refusal: Refused) -> str:
    return f"HTTP {refusal.status}: {refusal.detail}" if refusal.status else refusal.detail
