"""A stop, and its way on. `continue` shows this, and then does what it says."""

from typing import Literal

from msgspec import Struct

from onceway._core import repeats
from onceway._core.errors import Stop
from onceway._core.messages import Call
from onceway._core.replies import Reply
from onceway._core.states import OPEN, State
from onceway._engine import stops
from onceway._operator import holds
from onceway._providers.account import AccountProvider, HasHistory
from onceway._providers.sites.codes import SIGN_IN
from onceway._store import accounts, attempts, sessions, steps
from onceway._store.attempts import Attempt
from onceway._store.database import Tx

Verb = Literal["recheck", "release", "resume", "history import"]

_IMPORTABLE = ("unknown_history", stops.FULL)
# These take a step that only the user can take. Their messages name it.
_BY_HAND = (
    "authentication_error",
    "local_budget_exceeded",
    "local_prompt_too_large",
    "login_required",
    "context_length_exceeded",
)


class Action(Struct, frozen=True):
    verb: Verb
    target: str

    def __str__(self) -> str:
        return f"onceway {self.verb} {self.target}"


class Remedy(Struct, frozen=True, kw_only=True):
    attempt: str
    provider: str
    code: str | None
    message: str
    actions: tuple[Action, ...]
    advice: str = ""
    blocked: bool = False  # the actions, if there are any, will not get past the stop
    text: str = ""  # of a reply that can be recovered
    calls: tuple[Call, ...] = ()


def stop_in_question(tx: Tx, name: str | None, session: str | None, now: float) -> Attempt | None:
    attempt = holds.named(tx, name) if name else _latest(tx, session, now)
    if attempt and attempt.state is State.DROPPED:  # it may only have met the pause that another caused
        account = accounts.get(tx, attempt.provider)
        if account.pause_attempt and account.pause_code == attempt.code:
            return attempts.get(tx, account.pause_attempt)
    return attempt


def way_on(
    tx: Tx, attempt: Attempt, recoverable: Reply | None, site: AccountProvider | None = None
) -> Remedy:
    step, account = steps.get(tx, attempt.step), accounts.get(tx, attempt.provider)
    outstanding = attempt.state is State.ACCEPTED and step.awaits_results and step.repeated_at
    actions, advice = [], []
    if recoverable:
        actions.append(Action("recheck", attempt.id))
    elif attempt.state is State.UNKNOWN or step.strikes >= repeats.STRIKES or outstanding:
        actions.append(Action("release", attempt.id))
        if attempt.state is State.UNKNOWN and isinstance(site, HasHistory):
            advice.append(
                f"The site may have the reply. To look first, run `onceway recheck {attempt.id} --fetch`."
            )
    elif attempt.on_account and not step.mark and accounts.rebuilt_by(tx, attempt.provider, step.history):
        advice.append(stops.REBUILT_ONCE)
    elif attempt.code in _IMPORTABLE and not step.mark:
        actions.append(Action("history import", attempt.id))

    # Only the pause that this stop tells of is lifted. Another has not been shown.
    other_pause = bool(account.pause_code) and account.pause_attempt != attempt.id
    if other_pause:
        advice.append(str(stops.paused(account)))
    elif account.pause_code:
        actions.append(Action("resume", attempt.provider))
        if account.pause_code in SIGN_IN:
            advice.append(f"Unless you have just done so, first run `onceway login {attempt.provider}`.")
    signed_in_since = attempt.code == "login_required" and site and site.owner()
    by_hand = attempt.code in _BY_HAND and not step.mark and not signed_in_since
    if by_hand:
        advice.append(
            "Do as it says, unless you already have. Then send the request again, or a new message."
        )
    if attempts.get(tx, step.attempt).state in OPEN:
        advice.append("This step is still running. The same request joins it.")
    if not actions and not advice:
        advice.append("Nothing holds this step. Send the request again, or a new message, for a new attempt.")
    stop = stops.calls_outstanding(attempt) if outstanding else _stop_of(attempt, step.strikes)
    return Remedy(
        attempt=attempt.id,
        provider=attempt.provider,
        code=stop.code if stop else attempt.code,
        message=str(stop or attempt.reason or f"Attempt {attempt.id} is {attempt.state}."),
        actions=tuple(actions),
        advice=" ".join(advice),
        blocked=by_hand or other_pause,
        text=recoverable.text if recoverable else "",
        calls=recoverable.calls if recoverable else (),
    )


def _latest(tx: Tx, session: str | None, now: float) -> Attempt | None:
    """The newest stop that stands: a pause does until it is lifted, another until its session goes on."""
    found = [(each.paused_at, each.pause_attempt) for each in accounts.paused(tx)]
    found += [
        (each.repeated_at, each.attempt) for each in steps.outstanding(tx, now - repeats.REPLAY_DELIVERED)
    ]
    if stop := attempts.last_stop(tx, session):
        step = steps.get(tx, stop.step)
        found += [] if step.session and sessions.answered_since(tx, step) else [(stop.ended_at, stop.id)]
    for _, name in sorted(found, key=lambda each: each[0] or 0, reverse=True):
        attempt = attempts.get(tx, name or "")
        if session in (None, steps.get(tx, attempt.step).session):
            return attempt
    return None


def _stop_of(attempt: Attempt, strikes: int) -> Stop | None:
    """None where the journal keeps the message itself."""
    told_in_full = attempt.on_account and "`onceway " in (attempt.reason or "")  # a refusal in mid-reply
    if attempt.state is State.REJECTED and not told_in_full:
        return stops.rejected(attempt, strikes)
    return stops.unknown(attempt) if attempt.state is State.UNKNOWN else None
