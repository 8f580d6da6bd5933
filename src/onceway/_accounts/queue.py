"""An account takes one request at a time, from a bounded queue, and at its own pace."""

import asyncio
from collections.abc import Callable

from msgspec import Struct, field

from onceway._conversations.links import Site
from onceway._core.clock import Clock
from onceway._core.errors import Stop
from onceway._core.wording import figure
from onceway._providers.account import AccountProvider
from onceway._providers.allowance import AccountSettings, Allowance
from onceway._system.archives import Archives
from onceway._system.files import expanded
from onceway._system.home import Home


class Turns(Struct):
    """Who waits for an account, and when it was last called. It outlasts a change of the settings."""

    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    present: int = 0
    called_at: float | None = None


class AccountQueue:
    def __init__(
        self,
        name: str,
        settings: AccountSettings,
        adapter: AccountProvider,
        allowance: Callable[[], Allowance],
        home: Home,
        clock: Clock,
        turns: Turns,
    ) -> None:
        self.name, self.settings, self.adapter = name, settings, adapter
        self.archives = archives_of(settings, home)
        self._allowance, self._clock, self._turns = allowance, clock, turns

    @property
    def allowance(self) -> Allowance:
        return self._allowance()

    def enter(self) -> None:
        if self._turns.present > self.settings.queue:
            waiting = (
                f"The account's queue is full: {figure(self.settings.queue)} may wait. Nothing was sent."
            )
            raise Stop("local_queue_full", waiting, "Let the others end, which `onceway status` shows.")
        self._turns.present += 1

    def leave(self) -> None:
        self._turns.present -= 1

    async def take_turn(self) -> None:
        await self._turns.lock.acquire()

    def end_turn(self, *, called: bool) -> None:
        if called:
            self._turns.called_at = self._clock.now()
        self._turns.lock.release()

    async def pace_generation(self, last_active: float | None) -> None:
        await self._wait(last_active, self.settings.min_interval)

    async def pace_call(self, *, just_ended: bool) -> None:
        """The pause runs from the end of a call: this request's own last one, or another's."""
        ended_at = self._clock.now() if just_ended else self._turns.called_at
        await self._wait(ended_at, self.settings.between_calls)

    async def _wait(self, since: float | None, gap: float) -> None:
        # Never for longer than the gap, even if the system's time was set back.
        if since is not None and (left := min(gap, since + gap - self._clock.now())) > 0:
            await self._clock.sleep(left)


def archives_of(settings: AccountSettings, home: Home) -> Archives:
    return Archives(home.path / expanded(settings.archive_root) if settings.archive_root else home.archives)


def site_of(provider: AccountProvider, settings: AccountSettings, owner: str, model: str) -> Site:
    branches = provider.profile.memory == "tree"
    return Site(
        owner,
        model,
        branches,
        settings.tools,
        settings.max_prompt_bytes,
        settings.conversation_bytes,
        provider.profile.max_escaped_bytes,
    )
