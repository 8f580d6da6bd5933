"""What a client is told when a step stops: what happened, what was spent, and the command that moves on."""

from onceway._core.errors import Stop
from onceway._core.events import Refused
from onceway._core.repeats import STRIKES
from onceway._core.states import State
from onceway._core.wording import COMPACT, is_neutral, neutral
from onceway._engine.outcomes import LOOPED, UNKNOWN
from onceway._providers.sites.codes import CAUSES, IN_BROWSER, SIGN_IN, TAB_HITCHES
from onceway._store.accounts import Account
from onceway._store.attempts import Attempt
from onceway._store.database import StoreError

FULL = "conversation_context_exceeded"
UNREACHABLE = "provider_unreachable"
REBUILT_ONCE = "This request has had its one rebuild. Send a new message, then run `onceway continue`."
# An account's refusals that say nothing about the account's standing.
NO_PAUSE = frozenset({"unreachable", "login_required", FULL, "chat_missing", *TAB_HITCHES})

_PAUSES = {
    **CAUSES,
    UNKNOWN: "The outcome of a generation is unknown.",
    LOOPED: "The model looped, and its reply was cut.",
}


def unknown(attempt: Attempt) -> Stop:
    message = f"The outcome of attempt {attempt.id} is unknown: {attempt.reason}. It may have been generated"
    if attempt.on_account:
        message += " and counted, so the provider is paused."
        remedy = _to_resume(attempt.provider, UNKNOWN, attempt.id)
    else:
        message += " and billed, so the bridge will not send it twice."
        remedy = f"To allow a new attempt, run `onceway release {attempt.id}`."
    return Stop(UNKNOWN, message, remedy, attempt=attempt.id)


def rejected(attempt: Attempt, strikes: int, also: str = "") -> Stop:
    message = (
        f"The reply of attempt {attempt.id} was withheld: {attempt.reason}{_quoted(attempt.detail)}. "
        f"A generation was spent, and no tool call was released.{also}"
    )
    if attempt.on_account and attempt.code == LOOPED:
        remedy = f"The provider is paused. {_to_resume(attempt.provider, LOOPED, attempt.id)}"
    elif strikes >= STRIKES:
        remedy = f"This step has had its three attempts. To allow more, run `onceway release {attempt.id}`."
    else:
        remedy = f"Run `onceway continue {attempt.id}`."
    return Stop(attempt.code or "invalid_tool_response", message, remedy, attempt=attempt.id)


def after_withheld(withheld: Attempt, strikes: int, further: Attempt, stop: Stop, *, its_own: bool) -> Stop:
    """A repair or continuation was not generated. Its "nothing was spent" would be untrue of the step."""
    if its_own:
        message = f"A generation was spent on a reply that was withheld. Then its {further.purpose} stopped."
        return Stop(stop.code, message, str(stop), attempt=further.id)
    ours = further.state is State.DROPPED and not stop.retryable
    why = (
        f"it met this stop: {stop}"
        if ours
        else f"the provider did not take it, as `onceway show {further.id}` says."
    )
    return rejected(withheld, strikes, f" Its {further.purpose} was not generated, because {why}")


def struck_out(attempt: Attempt) -> Stop:
    message = "This step has had three replies withheld, so nothing was sent."
    remedy = f"To allow more, run `onceway release {attempt.id}`."
    return Stop("invalid_tool_response", message, remedy, attempt=attempt.id)


def calls_outstanding(attempt: Attempt) -> Stop:
    message = (
        "This request has been answered with tool calls, whose results have not come back. Nothing was sent."
    )
    remedy = f"Send the results or a new message, or run `onceway release {attempt.id}`."
    return Stop("calls_outstanding", message, remedy, attempt=attempt.id)


def key_reused(attempt: Attempt) -> Stop:
    message = "The `Idempotency-Key` has been used for a different request. Nothing was sent."
    return Stop("invalid_request_error", message, "Give each request its own key.", attempt=attempt.id)


def refused(attempt: Attempt, refusal: Refused, *, begun: bool = False) -> Stop:
    """`begun`: a site had started on the reply."""
    spent = "A generation was spent." if begun else "Nothing was generated."
    who, words = _named(attempt.provider), _quoted(refusal.detail)
    details = f"`onceway show {attempt.id}` has the details."
    if refusal.code in ("busy", "unreachable"):
        state = "is busy" if refusal.code == "busy" else "could not be reached"
        return Stop(
            f"provider_{refusal.code}",
            f"{who} {state}{words}. Nothing was generated.",
            f"The request can be sent again. {details}",
            status=429 if refusal.status == 429 else 503,
            retry_after=refusal.retry_after,
        )
    if refusal.code == "context_length_exceeded":
        return Stop(refusal.code, f"{COMPACT} Nothing was generated.", f"Shorten the history. {details}")
    if refusal.code == "login_required":
        return login_required(attempt.provider, attempt.id)
    if refusal.code == FULL:
        return history_stopped(FULL, f"The site says that this conversation is full. {spent}", attempt.id)
    if refusal.code in TAB_HITCHES:
        cause, remedy = TAB_HITCHES[refusal.code]
        onward = f"{remedy}. Then run `onceway continue {attempt.id}`."
        return Stop(refusal.code, f"{cause}{words}. Nothing was sent.", onward)
    if refusal.code == "chat_missing":
        message = f"{who} could not open this conversation{words}. Nothing was sent."
        return history_stopped("unknown_history", message, attempt.id)
    if attempt.on_account:
        message = f"{_cause(refusal.code).rstrip('.')}{words}. {spent} {who} is paused."
        return Stop(refusal.code, message, _to_resume(attempt.provider, refusal.code, attempt.id))
    message = f"{who} refused the request{words}. Nothing was generated."
    return Stop(refusal.code, message, f"For its own words, run `onceway show {attempt.id}`.")


def paused(account: Account) -> Stop:
    code = account.pause_code or "upstream_failure"
    settled = code == UNKNOWN and account.pause_state != State.UNKNOWN
    cause = "The outcome of a generation was unknown, and has been settled." if settled else _cause(code)
    message = f"{_named(account.provider)} is paused, so nothing was sent. {cause}"
    return Stop(
        code, message, _to_resume(account.provider, "" if settled else code, account.pause_attempt or "")
    )


def login_required(provider: str, attempt: str) -> Stop:
    command = f"login {provider}" if is_neutral(provider) else f"continue {attempt}"
    return Stop(
        "login_required", f"{_named(provider)} has no sign-in. Nothing was sent.", f"Run `onceway {command}`."
    )


def history_stopped(code: str, message: str, attempt: str) -> Stop:
    return Stop(code, message, f"To go on in a new conversation, run `onceway history import {attempt}`.")


def not_started(attempt: Attempt, words: str) -> Stop:
    message = f"{_named(attempt.provider)} could not start the generation{_quoted(words)}. Nothing was sent."
    return Stop("upstream_failure", message, f"Run `onceway show {attempt.id}`.")


def closing(*, joined: bool = False) -> Stop:
    message = f"The bridge is shutting down. {_cost(spent=False, joined=joined)}"
    return Stop("bridge_closing", message, "Start it with `onceway serve`.", status=503)


def store_failure(error: StoreError, *, spent: bool, joined: bool = False) -> Stop:
    return Stop(
        "store_failure",
        f"The bridge's store {error.cause}. {_cost(spent=spent, joined=joined)}",
        f"{error.remedy} Then run `onceway status`.",
        status=503 if error.passing and not spent else 400,
    )


def taken_over(attempt: Attempt, *, spent: bool) -> Stop:
    cost = _cost(spent=spent)
    message = f"This replica lost touch with the store, and another has ended attempt {attempt.id}. {cost}"
    return Stop("store_failure", message, f"Run `onceway continue {attempt.id}`.", attempt=attempt.id)


def bridge_fault() -> Stop:
    message = "The bridge met a fault of its own, which its log names. A generation may have been spent."
    return Stop("bridge_fault", message, "Run `onceway attempts` to see.")


def _cost(*, spent: bool, joined: bool = False) -> str:
    if joined:
        return "Another replica has this request, and may have sent it."
    return "A generation may have been spent." if spent else "Nothing was sent."


def _to_resume(provider: str, code: str, attempt: str) -> str:
    by_hand = f"{IN_BROWSER[code]} " if code in IN_BROWSER else ""
    if not is_neutral(provider):
        return f"{by_hand}Run `onceway continue {attempt}`."
    first = f"login {provider}" if code in SIGN_IN else f"release {attempt}" if code == UNKNOWN else None
    return f"{by_hand}Run {f'`onceway {first}`, then ' if first else ''}`onceway resume {provider}`."


def _cause(code: str) -> str:
    return _PAUSES.get(code, "The site refused a request.")


def _named(provider: str) -> str:
    return f"Provider {provider}" if is_neutral(f"provider {provider}") else "The provider"


def _quoted(words: str | None) -> str:
    shown = neutral(words or "").strip().rstrip(".")
    return f" ({shown})" if shown else ""
