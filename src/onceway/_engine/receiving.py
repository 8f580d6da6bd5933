"""Store a whole reply, judge it, and record it if it is accepted."""

from operator import itemgetter

from msgspec import structs

from onceway._core import limits
from onceway._core.states import State
from onceway._engine import commits, issuers, outcomes
from onceway._engine.backend import Services
from onceway._engine.running import RunningStep
from onceway._engine.verdicts import StoredReply, verdict
from onceway._ledger import ledger
from onceway._store import attempts
from onceway._store.attempts import Attempt
from onceway._store.database import Tx
from onceway._toolcalls.judge import Accepted, Contract, Rejected

QUICKLY_JUDGED = 64 * limits.KIB  # characters of text and arguments

Judged = tuple[Attempt, Accepted | Rejected]


class Receiving:
    def __init__(
        self,
        running: RunningStep,
        attempt: Attempt,
        stored: StoredReply,
        contract: Contract,
        services: Services,
    ) -> None:
        self.stored = stored
        self._running, self._sent, self._contract, self._services = running, attempt, contract, services

    async def judged(self) -> Judged:
        """A reply that is judged in a moment has one commit with its verdict. A rejection is not recorded."""
        running, store, stored = self._running, self._services.store.about(self._sent.step), self.stored
        if len(stored.text) + sum(len(call.arguments) for call in stored.raw.calls) <= QUICKLY_JUDGED:
            judged = await commits.insist(running, store.run, self._receive_and_judge, itemgetter(0))
            self._services.room.freed()
            return judged
        received = await commits.insist(running, store.note, self._receive, _itself)
        self._services.room.freed()
        if isinstance(found := self._verdict(), Rejected):
            return received, found

        def accept(tx: Tx) -> Attempt:
            return outcomes.accept(tx, self.still_received(tx, received), found, self._services.clock.now())

        return await commits.insist(running, store.run, accept, _itself), found

    def still_received(self, tx: Tx, received: Attempt) -> Attempt:
        """That may only have been noted, and a bridge outlives a crash of its database's server."""
        found = attempts.get(tx, received.id) if tx.connection.shared else received
        if found.state in (State.SENT, State.UNKNOWN):
            return self._receive(tx, structs.replace(found, state=State.SENT))
        return received

    def _receive_and_judge(self, tx: Tx) -> Judged:
        attempt = self._keep(tx, self._sent)
        if isinstance(found := self._verdict(), Accepted):
            attempt = outcomes.accept(tx, attempt, found, self._services.clock.now())
        ledger.settle(tx, attempt.id, self.stored.raw)  # last, since other steps wait for a meter's lock
        return attempt, found

    def _receive(self, tx: Tx, sent: Attempt | None = None) -> Attempt:
        attempt = self._keep(tx, sent or self._sent)
        ledger.settle(tx, attempt.id, self.stored.raw)
        return attempt

    def _keep(self, tx: Tx, sent: Attempt) -> Attempt:
        attempt = outcomes.keep_raw(tx, sent, self.stored, now := self._services.clock.now())
        issuers.note(tx, self._running.routed, attempt.id, self.stored.raw, now)
        self._services.on_end(tx, attempt, now)
        return attempt

    def _verdict(self) -> Accepted | Rejected:
        return verdict(self.stored, self._contract, self._running.routed.toolset.catalogue, self._sent.id)


def _itself(attempt: Attempt) -> Attempt:
    return attempt
