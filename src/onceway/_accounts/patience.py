"""One request's wait for room in an account's rolling budgets."""

from onceway._accounts import allowances, state
from onceway._accounts.queue import AccountQueue
from onceway._accounts.rolling import NoRoomYet
from onceway._engine.backend import Services
from onceway._engine.logs import log
from onceway._store.database import Tx

_LOOK_AGAIN = 1  # seconds: a raised limit and a pause come unannounced


class Patience:
    def __init__(self, queue: AccountQueue, services: Services, seconds: float) -> None:
        self.left = seconds  # for all of the request's waits together
        self._queue, self._store, self._clock = queue, services.store, services.clock

    async def require(self, spend: allowances.Spend) -> float | None:
        """Raises Stop unless all of `spend` fits now. Returns when the account was last active."""
        return await self._store.run(self._require, spend, self._clock.now())

    async def wait_for(self, spend: allowances.Spend) -> float | None:
        """As `require`, but only once there is room, or no patience left."""
        told = False
        while True:
            try:
                return await self.require(spend)
            except NoRoomYet:
                if self.left <= 0:
                    raise
            if not told:
                log.info("provider %s: a request waits for room in the budgets", self._queue.name)
            told, began, pause = True, self._clock.now(), min(self.left, _LOOK_AGAIN)
            await self._clock.sleep(pause)
            self.left -= max(self._clock.now() - began, pause)  # the clock may have been set back

    def _require(self, tx: Tx, spend: allowances.Spend, now: float) -> float | None:
        account = state.unpaused(tx, self._queue.name)
        allowances.require(tx, self._queue.name, self._queue.allowance, spend, now)
        return account.active_at
