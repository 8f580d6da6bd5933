"""What follows an attempt that gave no reply. Every rule for a retry, repair or fallback is here. No I/O."""

from collections.abc import Sequence
from enum import Enum, auto
from itertools import takewhile

from msgspec import Struct, structs

from onceway._core.clock import MINUTE
from onceway._core.states import Purpose

UNKNOWN_HOLD = 2 * MINUTE
EXHAUSTED_HOLD = 10 * MINUTE

_RESEND_PAUSES = (1, 15)  # seconds: after the first attempt that failed, and after any other
_CONNECT_WAIT = 10
_SHORTEST_BACKOFF, _LONGEST_BACKOFF = 0.5, 8


class Ending(Enum):
    # Nothing was generated.
    BUSY = auto()
    UNREACHABLE = auto()
    UNAVAILABLE = auto()  # this target will not serve: its key, balance, cap or pause
    REFUSED = auto()  # the request itself is at fault
    FULL = auto()  # the conversation is, and a rebuild is known to be safe
    # Something was generated, or may have been.
    UNKNOWN = auto()
    FAULT = auto()  # the provider ended the reply with a passing fault
    INVALID = auto()  # a reply that the model could mend
    CUT_CALL = auto()  # the output limit cut a call that the model could go on with
    WITHHELD = auto()  # any other rejected reply
    CLOSED = auto()  # by the bridge: its client left, or it was cancelled


class Policy(Struct, frozen=True, kw_only=True):
    """A provider's settings, as far as they bear on a further attempt."""

    max_attempts: int = 3
    recovers: bool = False  # after a fault, the bridge or the client sends again with no person's help
    max_wait: float = 0
    repair: bool = False
    max_continuations: int = 0
    rollover: bool = False
    unknown_hold: float = UNKNOWN_HOLD
    exhausted_hold: float = EXHAUSTED_HOLD

    def one_attempt(self) -> "Policy":
        hold = max(self.unknown_hold, UNKNOWN_HOLD)
        return Policy(max_attempts=self.max_attempts, unknown_hold=hold, exhausted_hold=self.exhausted_hold)


class Outcome(Struct, frozen=True, kw_only=True):
    ending: Ending
    target: str
    purpose: Purpose = Purpose.ANSWER
    at: float = 0
    retry_after: float = 0
    jitter: float = 0  # from 0 to 1, so that steps which failed together do not come back together


class History(Struct, frozen=True, kw_only=True):
    targets: Sequence[str]  # in the order to try them
    counted: int = 0  # the step's attempts that may have been billed, the latest too, whoever asked for them
    earlier: Sequence[Outcome] = ()  # of the attempts made for the request in hand
    repeat: bool = False  # the client has been told of the outcome, and has sent the request again
    wanted: bool = True  # a client waits, and the bridge is not shutting down
    shown: bool = False  # a client has had some output
    signed: bool = False  # that output holds signed reasoning, which no other reply can follow
    known_agent: bool = False
    acts_remotely: bool = False  # a generation can change something on the provider's side


class Further(Struct, frozen=True):
    purpose: Purpose
    target: str
    wait: float = 0
    afresh: bool = False  # the count of attempts has lapsed


class Hold(Struct, frozen=True):
    """Stop, and stop every repeat too, for this long or until a release."""

    seconds: float
    exhausted: bool = False


class End(Enum):
    STOP = auto()
    ASK_AGAIN = auto()


Decision = Further | Hold | End

_PASSING = (Ending.BUSY, Ending.UNREACHABLE)
_UNSERVED = (*_PASSING, Ending.UNAVAILABLE)
_FAULTS = (Ending.UNKNOWN, Ending.FAULT)
_FOLLOW_UPS = (Purpose.REPAIR, Purpose.CONTINUATION)


def next_attempt(history: History, outcome: Outcome, policy: Policy, now: float) -> Decision:
    if _may_continue(history, outcome, policy):  # the parts of one reply count as one attempt
        return Further(Purpose.CONTINUATION, outcome.target)
    age = max(now - outcome.at, 0)
    if history.counted >= policy.max_attempts and age < policy.exhausted_hold:
        return Hold(policy.exhausted_hold - age, exhausted=True)
    if outcome.ending is Ending.UNKNOWN and age < policy.unknown_hold:
        return Hold(policy.unknown_hold - age)
    if history.repeat:
        return structs.replace(_repeat(history, outcome, policy, now), afresh=age >= policy.exhausted_hold)
    if outcome.ending in _FAULTS:
        return _after_a_fault(history, outcome, policy, now)
    if outcome.ending is Ending.INVALID:
        return _after_a_bad_reply(history, outcome, policy)
    if outcome.purpose in _FOLLOW_UPS and outcome.ending in (*_UNSERVED, Ending.REFUSED):
        return _after_a_refused_follow_up(history, outcome, policy, now)
    if outcome.ending in _UNSERVED:
        return _after_a_refusal(history, outcome, policy, now)
    if outcome.ending is Ending.FULL and policy.rollover and history.wanted and not history.earlier:
        return Further(Purpose.REBUILD, outcome.target)
    return End.STOP


def _may_continue(history: History, outcome: Outcome, policy: Policy) -> bool:
    if outcome.ending is not Ending.CUT_CALL or not history.wanted:
        return False
    made = _made(history, outcome)
    return made.count(Purpose.CONTINUATION) < policy.max_continuations and Purpose.REBUILD not in made


def _repeat(history: History, outcome: Outcome, policy: Policy, now: float) -> Further:
    """It is let through. After a fault it waits as the bridge's own resend would."""
    resend = policy.recovers and outcome.ending in _FAULTS and _soonest(history, outcome, policy, now)
    return resend or Further(Purpose.RESEND, history.targets[0])


def _after_a_fault(history: History, outcome: Outcome, policy: Policy, now: float) -> Decision:
    if not policy.recovers:
        return End.STOP
    if history.shown or history.acts_remotely or not history.wanted:  # two generations are never spliced
        return End.ASK_AGAIN
    return _soonest(history, outcome, policy, now) or End.ASK_AGAIN


def _after_a_bad_reply(history: History, outcome: Outcome, policy: Policy) -> Decision:
    barred = {Purpose.REPAIR, Purpose.REBUILD}.intersection(_made(history, outcome))
    if policy.repair and history.signed and not barred:
        return End.ASK_AGAIN
    if policy.repair and history.wanted and not (barred or history.acts_remotely):
        return Further(Purpose.REPAIR, outcome.target)
    return End.ASK_AGAIN if policy.recovers and history.known_agent else End.STOP


def _after_a_refused_follow_up(history: History, outcome: Outcome, policy: Policy, now: float) -> Decision:
    """It answers one target's reply, so it waits for that target."""
    at = _free_at(history, (*history.earlier, outcome), outcome, policy, now)
    if history.wanted and at is not None:
        return Further(outcome.purpose, outcome.target, max(at - now, 0))
    ask_again = policy.recovers and (history.known_agent or outcome.ending in _PASSING)
    return End.ASK_AGAIN if ask_again else End.STOP


def _after_a_refusal(history: History, outcome: Outcome, policy: Policy, now: float) -> Decision:
    if history.wanted and (further := _soonest(history, outcome, policy, now)):
        return further
    latest = {each.target: each.ending for each in (*history.earlier, outcome)}
    return End.ASK_AGAIN if any(ending in _PASSING for ending in latest.values()) else End.STOP


def _soonest(history: History, outcome: Outcome, policy: Policy, now: float) -> Further | None:
    """A target that has not been tried, at once; or else the one that is ready first."""
    outcomes = (*history.earlier, outcome)
    latest = {each.target: each for each in outcomes}
    if untried := [target for target in history.targets if target not in latest]:
        return Further(Purpose.FALLBACK, untried[0])
    times = {target: _free_at(history, outcomes, latest[target], policy, now) for target in history.targets}
    ready = {target: max(at - now, 0) for target, at in times.items() if at is not None}
    if not ready:
        return None
    target = min(ready, key=ready.__getitem__)
    return Further(Purpose.RESEND if target == outcome.target else Purpose.FALLBACK, target, ready[target])


def _free_at(
    history: History, outcomes: Sequence[Outcome], latest: Outcome, policy: Policy, now: float
) -> float | None:
    """When a target may be tried again, after its latest outcome. None: not for this request."""
    at = min(latest.at, now)
    if latest.ending in _FAULTS:
        pause = _RESEND_PAUSES[history.counted > 1] * (1 + outcomes[-1].jitter / 10)  # so targets take turns
        return at + min(pause, policy.max_wait)
    if latest.ending not in _PASSING:
        return None
    refusals = list(takewhile(lambda each: each.ending in _UNSERVED, reversed(outcomes))) or [latest]
    patience = policy.max_wait if latest.ending is Ending.BUSY else min(policy.max_wait, _CONNECT_WAIT)
    deadline = min(each.at for each in refusals) + patience  # the first, unless the clock was set back
    if now >= deadline or at + latest.retry_after > deadline:
        return None
    if latest.retry_after:
        return at + max(latest.retry_after, _SHORTEST_BACKOFF)
    doublings = min(sum(each.target == latest.target for each in refusals) - 1, 10)
    backoff = min(_SHORTEST_BACKOFF * 2.0**doublings, _LONGEST_BACKOFF)
    return min(at + backoff * (1 + latest.jitter / 2), deadline)


def _made(history: History, outcome: Outcome) -> list[Purpose]:
    """The purposes of the attempts that generated."""
    return [each.purpose for each in (*history.earlier, outcome) if each.ending not in _UNSERVED]
