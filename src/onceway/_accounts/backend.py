"""An account as the engine sees it."""

import math

from msgspec import structs

from onceway._accounts import stops
from onceway._accounts.preparer import AccountPreparer
from onceway._accounts.queue import AccountQueue
from onceway._core.errors import Stop
from onceway._engine.backend import Services, Traits
from onceway._engine.next_attempt import Policy
from onceway._engine.routed import RoutedRequest, Target
from onceway._providers.allowance import AccountSettings
from onceway._providers.protocol import Model
from onceway._store.attempts import Attempt
from onceway._store.database import Tx

_OPTIONS = ("thinking", "reasoning_effort", "search")
_PROMPTS_IN_A_WINDOW = 3
_BYTES_IN_A_TOKEN = 4


def policy(settings: AccountSettings) -> Policy:
    """Only a person ends a hold."""
    return Policy(
        max_attempts=settings.max_attempts,
        repair=settings.repair,
        max_continuations=settings.max_continuations,
        rollover=settings.rollover,
        unknown_hold=0 if settings.on_unknown == "resend" else math.inf,
        exhausted_hold=math.inf,
    )


class AccountBackend:
    traits = Traits(
        owner_only=True,
        samples=False,
        replays_calls=False,
        streams_text=False,  # sites retract text
        closable=False,
        returnable=False,  # its conversation would lack what was said elsewhere
    )

    def __init__(self, queue: AccountQueue) -> None:
        self.queue = queue
        self.policy = policy(queue.settings)

    def takes(self, option: str) -> bool:
        return option in _OPTIONS

    def described(self, model: Model) -> Model:
        """Sites publish no window. Clients compact by this one, so that a rebuilt prompt still fits.

        With branching, only a summary and the history's tail are ever rebuilt. Without, the request for
        the summary is a rebuild of nearly all of it.
        """
        if model.context_window:
            return model
        settings = self.queue.settings
        prompts = _PROMPTS_IN_A_WINDOW if self.queue.adapter.profile.memory == "tree" else 1
        size = min(settings.conversation_bytes, prompts * settings.max_prompt_bytes)
        return structs.replace(model, context_window=size // _BYTES_IN_A_TOKEN)

    def marked(self, attempt: Attempt) -> Attempt:
        """Its lease outlasts a wait for room, or another replica would take it for an orphan."""
        settings = self.queue.settings
        lease_until = attempt.lease_until + (settings.max_wait if settings.unattended else 0)
        return structs.replace(attempt, on_account=1, lease_until=lease_until)

    def stop(self, tx: Tx, attempt: Attempt, policy: Policy, now: float) -> Stop:
        return stops.of(tx, attempt, policy, now)

    def preparer(self, routed: RoutedRequest, target: Target, services: Services) -> AccountPreparer:
        return AccountPreparer(routed, target, services, self.queue)
