"""A stop and its remedy, as `continue`, the plugin and the dashboard show it before it is taken."""

from collections.abc import Mapping

from msgspec import Struct

from onceway._accounts import backend as account_backend
from onceway._accounts import stops as account_stops
from onceway._core.errors import Stop
from onceway._core.messages import Call
from onceway._core.remedies import Action
from onceway._core.replies import Reply
from onceway._core.settings import ProviderSettings
from onceway._core.states import OPEN, State
from onceway._engine import api_backend, repeats, stops
from onceway._engine.next_attempt import Policy
from onceway._operator import holds
from onceway._pricing.settings import ApiSettings
from onceway._providers.account import AccountProvider, HasHistory, is_signed_in
from onceway._providers.allowance import AccountSettings
from onceway._store import accounts, attempts, steps, troubles
from onceway._store.accounts import Account
from onceway._store.attempts import Attempt
from onceway._store.database import Tx

Providers = Mapping[str, ProviderSettings]

# These take a step that only the user can take. Their messages name it.
_BY_HAND = (
    "authentication_error",
    "local_budget_exceeded",
    "local_prompt_too_large",
    "login_required",
    "context_length_exceeded",
)


class Remedy(Struct, frozen=True, kw_only=True):
    attempt: str
    provider: str
    code: str | None
    message: str
    actions: tuple[Action, ...]  # those that `continue` takes
    advice: str = ""
    blocked: bool = False  # the actions, if there are any, will not get past the stop
    text: str = ""  # of a reply that can be recovered
    calls: tuple[Call, ...] = ()


def policy_of(attempt: Attempt, providers: Providers) -> Policy:
    """A provider that is no longer on is taken to have had the usual settings."""
    settings = providers.get(attempt.provider)
    if attempt.on_account:
        return account_backend.policy(
            settings if isinstance(settings, AccountSettings) else AccountSettings(kind="")
        )
    return api_backend.policy(settings if isinstance(settings, ApiSettings) else ApiSettings(kind=""))


def stop_of(tx: Tx, attempt: Attempt, providers: Providers, now: float) -> Stop:
    """As its client was told, and as things stand now."""
    step = steps.get(tx, attempt.step)
    if attempt.state is State.ACCEPTED and step.awaits_results and step.repeated_at:
        return stops.calls_outstanding(attempt)
    of = account_stops.of if attempt.on_account else stops.of
    return of(tx, attempt, policy_of(attempt, providers), now)


def stop_of_pause(tx: Tx, account: Account, providers: Providers, now: float) -> Stop:
    cause = attempts.get(tx, account.pause_attempt or "")
    return account_stops.of_pause(tx, account, policy_of(cause, providers), now)


def in_question(tx: Tx, name: str | None, session: str | None, now: float) -> Attempt | None:
    attempt = holds.named(tx, name) if name else _latest(tx, session, now)
    return attempt and (account_stops.met_pause(tx, attempt) or attempt)


def remedy(
    tx: Tx,
    attempt: Attempt,
    providers: Providers,
    now: float,
    recoverable: Reply | None = None,
    site: AccountProvider | None = None,
) -> Remedy:
    """The stop's own, but that a reply which can be recovered is used instead of sending again."""
    stop, step = stop_of(tx, attempt, providers, now), steps.get(tx, attempt.step)
    actions, advice = [action for action in stop.remedy if not action.by_hand], []
    if recoverable:
        actions = [Action("recheck", attempt.id), *(each for each in actions if each.verb == "resume")]
    elif attempt.state is State.UNKNOWN and isinstance(site, HasHistory):
        advice.append(
            f"The site may have the reply. To look first, run `onceway recheck {attempt.id} --fetch`."
        )

    account = accounts.get(tx, attempt.provider)
    if other_pause := bool(account.pause_code) and account.pause_attempt != attempt.id:
        pause = stop_of_pause(tx, account, providers, now)
        why = account_stops.why_paused(account)
        pause.message = f"{stops.named(account.provider)} is paused, because of another attempt. {why}"
        advice.append(str(pause))
    signed_in_since = attempt.code == "login_required" and site and is_signed_in(site)
    if not signed_in_since:
        logins = [action for action in stop.remedy if action.verb == "login"]
        advice += [f"Unless you have just done so, first run `{login}`." for login in logins]
    by_hand = attempt.code in _BY_HAND and not step.mark and not signed_in_since
    if by_hand:
        advice.append(
            "Do as it says, unless you already have. Then send the request again, or a new message."
        )
    if attempts.get(tx, step.attempt).state in OPEN:
        advice.append("This step is still running. The same request joins it.")
    if not (actions or advice or account_stops.REBUILT_ONCE in stop.advice):
        advice.append("Nothing holds this step. Send the request again, or a new message, for a new attempt.")
    return Remedy(
        attempt=attempt.id,
        provider=attempt.provider,
        code=stop.code if attempt.state is State.ACCEPTED and actions and not recoverable else attempt.code,
        message=stop.told,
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
        found += [] if troubles.went_on(tx, stop.step) else [(stop.ended_at, stop.id)]
    for _, name in sorted(found, key=lambda each: each[0] or 0, reverse=True):
        attempt = attempts.get(tx, name or "")
        if session in (None, steps.get(tx, attempt.step).session):
            return attempt
    return None
