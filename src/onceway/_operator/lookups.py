"""`recheck --fetch`: look for an unknown attempt's reply in the site's history."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from msgspec import structs

from onceway._accounts import allowances, pauses, stops
from onceway._core.clock import Clock
from onceway._core.errors import Problem
from onceway._core.events import Lost, Refused
from onceway._operator import rechecks
from onceway._providers.account import AccountProvider, HasHistory
from onceway._providers.allowance import Allowance
from onceway._providers.sites.codes import SIGN_IN
from onceway._store import attempts, conversations
from onceway._store.database import Tx
from onceway._store.writer import Writer


@dataclass(frozen=True)
class LookUp:
    """The adapter's gate for one counted call, which a pause allows. It lets no generation through."""

    store: Writer
    clock: Clock
    stopped: rechecks.Record
    allowance: Allowance

    async def run(self, site: AccountProvider) -> rechecks.Finding:
        attempt, passage = self.stopped.attempt, self.stopped.receipt.passage
        if not isinstance(site, HasHistory):
            raise Problem(
                f"The history of provider {attempt.provider} cannot be looked up, so nothing was sent. "
                f"Look at the site yourself, then run `onceway continue {attempt.id}`."
            )
        if not passage or passage.draft.owner != site.owner():
            raise Problem(f"Attempt {attempt.id} was not made on the account that is signed in now.")
        taken = await self.store.run(
            conversations.other_replies, attempt.provider, attempt.conversation or "", attempt.id
        )
        try:
            found = await site.look_up(structs.replace(self.stopped.sent, taken=taken), self)
            if found and isinstance(refusal := found[-1], Refused):
                raise await self._refused(refusal)
            return rechecks.from_events(self.stopped, found)
        except Lost as lost:
            remedy = f"To give it up, run `onceway continue {attempt.id}`."
            raise Problem(f"Attempt {attempt.id} stays unknown: {lost}. {remedy}") from None

    async def spend(self, call: Literal["http", "chat"]) -> None:
        await self.store.run(self._charge, self.clock.now())

    async def send(self, body: bytes, notes: Sequence[str] = ()) -> None:
        raise RuntimeError("a look-up generates nothing")

    def record(self, data: bytes) -> None:
        """The attempt's evidence is its own stream, and stays so."""

    def _charge(self, tx: Tx, now: float) -> None:
        attempt = self.stopped.attempt
        if any(each.provider == attempt.provider for each in attempts.still_open(tx)):
            raise Problem(
                "The account is serving a request, and takes one at a time. Let that one end first."
            )
        allowances.charge(tx, attempt.provider, self.allowance, ("http",), attempt.id, now)

    async def _refused(self, refusal: Refused) -> Problem:
        attempt = self.stopped.attempt
        await self.store.run(pauses.on_refusal, attempt, refusal, self.clock.now())
        first = (
            f"Run `onceway login {attempt.provider}`, and then"
            if refusal.code in SIGN_IN
            else "When that has passed, run"
        )
        cause = stops.told(refusal, self.clock.now())
        return Problem(
            f"Attempt {attempt.id} stays unknown. {cause} "
            f"{first} `onceway recheck {attempt.id} --fetch` again."
        )
