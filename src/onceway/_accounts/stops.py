"""What a client is told when a step on an account stops, and the way on from it."""

from datetime import UTC, datetime

from onceway._accounts.pauses import FULL, LOOPED, end_of
from onceway._core.errors import Stop
from onceway._core.events import Refused
from onceway._core.remedies import Action
from onceway._core.states import State
from onceway._engine import stops
from onceway._engine.next_attempt import Policy
from onceway._engine.outcomes import UNKNOWN
from onceway._engine.stops import named, quoted
from onceway._providers.sites.codes import CAUSES, IN_BROWSER, RUN_OUT, SIGN_IN, TAB_HITCHES
from onceway._store import accounts, attempts, steps
from onceway._store.accounts import Account
from onceway._store.attempts import Attempt
from onceway._store.database import Tx

REBUILT_ONCE = "This request has had its one rebuild, so send a new message first."
LOOK_FIRST = "First look at the chat on the site."
NO_ARCHIVE = "A rebuild's archive was not written."  # nor would an import's be

_PAUSES = {
    **CAUSES,
    UNKNOWN: "The outcome of a generation is unknown.",
    LOOPED: "The model looped, and its reply was cut.",
}
_BY_HAND = {**IN_BROWSER, UNKNOWN: LOOK_FIRST}


def of(tx: Tx, attempt: Attempt, policy: Policy, now: float) -> Stop:
    """Only the pause that a stop tells of is lifted by its remedy."""
    account = accounts.get(tx, attempt.provider)
    stop = stops.of(tx, attempt, policy, now)
    if (cause := met_pause(tx, attempt)) is not None:
        stop.advice, stop.remedy = _by_hand(account), of(tx, cause, policy, now).remedy
        return stop
    advice, remedy = [stop.advice], [action for action in stop.remedy if not action.by_hand]
    step = steps.get(tx, attempt.step)
    if attempt.state is State.UNKNOWN:
        remedy = [Action("release", attempt.id)]
    elif not (remedy or step.mark) and accounts.rebuilt_by(tx, attempt.provider, step.history):
        advice.append(REBUILT_ONCE)
        stop.remedy = (Action("send", attempt.id),)
    elif not (remedy or step.mark) and _is_importable(attempt):
        remedy = [Action("history import", attempt.id)]
    if account.pause_attempt == attempt.id:
        met_later = "" if account.pause_code == attempt.code else why_paused(account)  # by its look-up
        advice += [f"{named(attempt.provider)} is paused.", met_later, _by_hand(account)]
        remedy.append(Action("resume", attempt.provider))
    if attempt.code == "login_required" or (
        account.pause_attempt == attempt.id and account.pause_code in SIGN_IN
    ):
        remedy.insert(0, Action("login", attempt.provider))
    elif attempt.code in TAB_HITCHES:
        remedy.append(Action("send", attempt.id))
    stop.advice, stop.remedy = " ".join(filter(None, advice)), tuple(remedy) or stop.remedy
    return stop


def met_pause(tx: Tx, attempt: Attempt) -> Attempt | None:
    """The attempt that caused the pause, if this one only met it."""
    account = accounts.get(tx, attempt.provider)
    met = attempt.state is State.DROPPED and account.pause_code == attempt.code
    return (
        attempts.get(tx, cause) if met and (cause := account.pause_attempt) and cause != attempt.id else None
    )


def of_pause(tx: Tx, account: Account, policy: Policy, now: float) -> Stop:
    stop = paused(account)
    stop.advice, stop.attempt = _by_hand(account), account.pause_attempt
    stop.remedy = of(tx, attempts.get(tx, account.pause_attempt or ""), policy, now).remedy
    return stop


def paused(account: Account) -> Stop:
    code = account.pause_code or "upstream_failure"
    return Stop(code, f"{named(account.provider)} is paused, so nothing was sent. {why_paused(account)}")


def refused(attempt: Attempt, refusal: Refused, now: float) -> Stop:
    who, words = named(attempt.provider), quoted(refusal.detail)
    if refusal.cause or refusal.code in ("busy", "unreachable", "context_length_exceeded"):
        return stops.refused(attempt, refusal)
    if refusal.code == "login_required":
        return run_out(attempt.provider) if refusal.detail == RUN_OUT else login_required(attempt.provider)
    if refusal.code == FULL:
        return Stop(FULL, "The site says that this conversation is full. Nothing was generated.")
    if refusal.code in TAB_HITCHES:
        cause, advice = TAB_HITCHES[refusal.code]
        return Stop(refusal.code, f"{cause}{words}. Nothing was sent.", f"{advice}.")
    if refusal.code == "chat_missing":
        return Stop(
            "unknown_history", f"{who} could not open this conversation{words}. Nothing was generated."
        )
    cause = f"{_cause(refusal.code).rstrip('.')}{words}.{_length(end_of(refusal, now))}"
    return Stop(refusal.code, f"{cause} Nothing was generated.")


def broken_off(refusal: Refused, now: float) -> str:
    """Why a reply that the site had begun is withheld."""
    return f"the site broke it off. {told(refusal, now).rstrip('.')}"


def told(refusal: Refused, now: float) -> str:
    """What the site did, and for how long."""
    return _cause(refusal.code) + _length(end_of(refusal, now))


def run_out(provider: str) -> Stop:
    return Stop("login_required", f"{named(provider)} has a saved token that has expired. Nothing was sent.")


def login_required(provider: str) -> Stop:
    return Stop("login_required", f"{named(provider)} has no sign-in. Nothing was sent.")


def _is_importable(attempt: Attempt) -> bool:
    return attempt.code in ("unknown_history", FULL) and not (attempt.reason or "").startswith(NO_ARCHIVE)


def _settled(account: Account) -> bool:
    return account.pause_code == UNKNOWN and account.pause_state != State.UNKNOWN


def _by_hand(account: Account) -> str:
    return "" if _settled(account) else account.pause_advice or _BY_HAND.get(account.pause_code or "", "")


def why_paused(account: Account) -> str:
    if _settled(account):
        return "The outcome of a generation was unknown, and has been settled."
    return _cause(account.pause_code or "upstream_failure") + _length(account.pause_until)


def _length(until: float | None) -> str:
    """In UTC, since a zone's offset can look like an HTTP status."""
    if until is None:
        return ""
    return f" The site says that this lasts until {datetime.fromtimestamp(until, UTC):%Y-%m-%d %H:%M} UTC."


def _cause(code: str) -> str:
    return _PAUSES.get(code, "The site refused a request.")
