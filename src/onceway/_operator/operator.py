"""What the user can do about the bridge. Commands and admin routes both come through here."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from onceway._accounts import allowances, imports
from onceway._accounts.imports import Imported
from onceway._accounts.queue import archives_of, site_of
from onceway._core import jsonio
from onceway._core.clock import Clock
from onceway._core.errors import Problem
from onceway._core.replies import Reply
from onceway._core.settings import Diagnostics, ProviderSettings
from onceway._core.states import State
from onceway._operator import holds, rechecks, remedies
from onceway._operator.lookups import LookUp
from onceway._operator.remedies import Remedy
from onceway._providers.account import AccountProvider
from onceway._providers.allowance import AccountSettings
from onceway._providers.protocol import Provider
from onceway._store import bodies, steps
from onceway._store.attempts import Attempt
from onceway._store.database import Tx
from onceway._store.writer import Writer
from onceway._system.archives import Archives
from onceway._system.home import Home
from onceway._toolcalls.judge import Accepted, Rejected
from onceway._wire import kept


@dataclass(frozen=True)
class Operator:
    store: Writer
    clock: Clock
    home: Home
    providers: Callable[[], Mapping[str, ProviderSettings]]
    adapter: Callable[[str], Provider]
    close_step: Callable[[str], Awaitable[None]] | None = None  # only a bridge's own operator can
    config_fault: Callable[[], str | None] = lambda: None  # why the config as it is now is not in force
    diagnostics: Callable[[], Diagnostics] = Diagnostics

    def account(self, name: str) -> AccountSettings:
        settings = self.providers().get(name)
        if isinstance(settings, AccountSettings):
            return settings
        accounts = [name for name, each in self.providers().items() if isinstance(each, AccountSettings)]
        known = f"These are: {', '.join(accounts)}." if accounts else "None is."
        raise Problem(f"No account provider named {name} is turned on. {known}")

    async def release(self, name: str) -> str:
        return await self.store.run(holds.release, name, self.clock.now())

    async def resume(self, provider: str) -> str:
        if provider not in self.providers():
            self.account(provider)
        return await self.store.run(holds.resume, provider, self.clock.now())

    async def recheck(self, name: str, *, fetch: bool = False) -> tuple[Attempt, Reply]:
        """The reply then goes to the identical request. `confirm` lets it go to a longer one."""
        attempt = await self.store.run(holds.named, name)
        if reply := await self.store.run(_undelivered, attempt):
            return attempt, reply
        record = await self.store.run(rechecks.read, attempt)
        finding = await self._look_up(record) if fetch else rechecks.offline(record, self.site_of(attempt))
        attempt = await self.store.run(rechecks.apply, finding, self.clock.now())
        if isinstance(finding.verdict, Rejected):
            raise Problem(
                f"The reply of attempt {attempt.id} is still withheld: {finding.verdict.reason}. "
                f"`onceway continue {attempt.id}` shows the way on."
            )
        return attempt, finding.verdict.reply

    async def confirm(self, attempt: Attempt) -> str:
        return await self.store.run(holds.offer, attempt, self.clock.now())

    async def import_stop(self, name: str, root: Path | None = None, source: str | None = None) -> str:
        attempt = await self.store.run(holds.named, name)
        given = await self.store.run(imports.stopped_request, attempt)
        step = await self.store.run(steps.get, attempt.step)
        imported = Imported(kept.read(given.wire, given.body), given.body, step.session, source)
        return await self.import_request(imported, attempt.provider, root)

    async def import_request(self, imported: Imported, provider: str, root: Path | None = None) -> str:
        settings, adapter = self.account(provider), cast(AccountProvider, self.adapter(provider))
        if (owner := adapter.owner()) is None:
            raise Problem(
                f"A permit is for one account, and {provider} has none. Run `onceway login {provider}`."
            )
        site = site_of(adapter, settings, owner, imported.request.model)
        archives = Archives(root) if root else archives_of(settings, self.home)
        return await self.store.run(imports.issue, provider, imported, site, archives, self.clock.now())

    async def account_models(self) -> dict[str, list[str]]:
        """The ids of each account's models."""
        names = [name for name, each in self.providers().items() if isinstance(each, AccountSettings)]
        return {name: [model.id for model in await self.adapter(name).models()] for name in names}

    async def cancel(self, name: str) -> str:
        """A replica that is not this bridge finds the request in the store, within a second."""
        attempt = await self.store.run(holds.cancel, name, self.clock.now())
        if self.close_step:
            await self.close_step(attempt.step)
        return f"Cancelled attempt {attempt.id}. What it may have spent stays booked."

    async def remedy(self, name: str | None = None, session: str | None = None) -> Remedy | None:
        """For the stop with this id, or else the latest one. It changes nothing."""
        now = self.clock.now()
        if (attempt := await self.store.run(remedies.in_question, name, session, now)) is None:
            return None
        recoverable = await self._recoverable(attempt)
        return await self.store.run(
            remedies.remedy, attempt, self.providers(), now, recoverable, self.site_of(attempt)
        )

    async def go_on(self, remedy: Remedy) -> list[str]:
        said = []
        for action in remedy.actions:
            match action.verb:
                case "recheck":
                    attempt, _ = await self.recheck(action.target)
                    said.append(await self.confirm(attempt))
                case "release":
                    said.append(await self.release(action.target))
                case "resume":
                    said.append(await self.resume(action.target))
                case "history import":
                    said.append(await self.import_stop(action.target))
        return said

    async def reset(self, provider: str, revision: str) -> str:
        await self.store.run(
            allowances.reset, provider, self.account(provider).budget, revision, self.clock.now()
        )
        return f"The six counters of {provider} are at zero. The site's own limits and any pause stand."

    async def _recoverable(self, attempt: Attempt) -> Reply | None:
        with suppress(Problem):
            found = rechecks.offline(
                await self.store.run(rechecks.read, attempt), self.site_of(attempt)
            ).verdict
            return found.reply if isinstance(found, Accepted) else None
        return await self.store.run(_undelivered, attempt)

    async def _look_up(self, record: rechecks.Record) -> rechecks.Finding:
        attempt = record.attempt
        if attempt.state is not State.UNKNOWN or not (site := self.site_of(attempt)):
            raise Problem("--fetch is for an unknown attempt on an account that is turned on.")
        return await LookUp(self.store, self.clock, record, self.account(attempt.provider).budget).run(site)

    def site_of(self, attempt: Attempt) -> AccountProvider | None:
        on = isinstance(self.providers().get(attempt.provider), AccountSettings)
        return cast(AccountProvider, self.adapter(attempt.provider)) if on and attempt.on_account else None


def _undelivered(tx: Tx, attempt: Attempt) -> Reply | None:
    body = bodies.body(tx, attempt.id)
    owed = steps.get(tx, attempt.step).delivered_at is None
    return jsonio.load(body.reply, Reply) if body and body.reply and owed else None
