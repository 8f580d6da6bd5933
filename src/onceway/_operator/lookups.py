"""`recheck --fetch`: look for an unknown attempt's reply in the site's history."""

from msgspec import Struct

from onceway._accounts import lookups, pauses, side_calls, stops
from onceway._accounts.side_calls import SideGate
from onceway._core.clock import Clock
from onceway._core.errors import Problem
from onceway._core.events import Lost, Refused
from onceway._engine.outcomes import UNKNOWN
from onceway._operator import rechecks
from onceway._providers.account import AccountProvider, HasHistory
from onceway._providers.allowance import Allowance
from onceway._providers.sites.codes import SIGN_IN
from onceway._store import accounts
from onceway._store.database import Tx
from onceway._store.writer import Writer


class LookUp(Struct, frozen=True):
    """One counted call, which a pause allows."""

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
        has_tools = bool(self.stopped.catalogue.tools)
        sent = await self.store.run(lookups.sent_of, attempt, self.stopped.receipt, has_tools)
        try:
            found = await site.look_up(sent, SideGate(lambda: self.store.run(self._charge, self.clock.now())))
            if found and isinstance(refusal := found[-1], Refused):
                raise await self._refused(refusal)
            return rechecks.from_events(self.stopped, found)
        except Lost as lost:
            remedy = f"To give it up, run `onceway continue {attempt.id}`."
            raise Problem(f"Attempt {attempt.id} stays unknown: {lost}. {remedy}") from None

    def _charge(self, tx: Tx, now: float) -> None:
        attempt = self.stopped.attempt
        side_calls.charge(tx, attempt.provider, self.allowance, attempt.id, now)
        lookups.note(tx, attempt, now)

    def _note(self, tx: Tx, refusal: Refused, now: float) -> None:
        """A pause that stands keeps its cause, but its stops now tell of a mute too."""
        attempt = self.stopped.attempt
        pauses.on_refusal(tx, attempt, refusal, now)
        if refusal.code == "account_muted" and accounts.get(tx, attempt.provider).pause_code == UNKNOWN:
            advice = f"{stops.told(refusal, now)} {stops.LOOK_FIRST}"
            accounts.update(tx, attempt.provider, pause_advice=advice)

    async def _refused(self, refusal: Refused) -> Problem:
        attempt = self.stopped.attempt
        await self.store.run(self._note, refusal, self.clock.now())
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
