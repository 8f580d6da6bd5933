"""Take up a changed config or `.env` while the bridge runs. An edit takes effect whole, or not at all."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

from msgspec import structs

from onceway._app import bridge_state, kinds, plugins, snapshot
from onceway._app.adapters import Adapters
from onceway._app.bridge_state import BridgeState, ProviderState
from onceway._app.context import Context
from onceway._app.snapshot import Snapshot
from onceway._app.tracing.switch import Tracing
from onceway._app.watch import Watch
from onceway._core import fingerprints
from onceway._core.errors import Problem
from onceway._engine.engine import Engine
from onceway._engine.logs import log, log_fault
from onceway._engine.routed import EnabledProvider
from onceway._engine.router import Router
from onceway._providers.protocol import Provider
from onceway._server.guard import Guard
from onceway._store import tasks
from onceway._store.connection import DATABASE_URL
from onceway._system import known_keys

_LOOK_SECONDS = 0.5  # between looks at the files, on the real clock as they are
_PATIENCE_SECONDS = 1  # of a request, for a reload that is under way


class Reloader:
    current: Snapshot
    _engine: Engine

    def __init__(self, context: Context, address: snapshot.Address) -> None:
        self.address = address
        self.fault: str | None = None  # why the files as they are now are not in force
        self.needs_restart: list[str] = []  # the settings that have changed and cannot follow
        self.adapters = Adapters(lambda: self.current.config)
        self.tracing = Tracing()
        self._store = context.store
        self._watch = Watch(context.files)
        self._first = context.reread(lambda _: None)  # after the watch has begun, so that no edit is missed
        self._had_config = self._has_config()
        self._published = False
        self._reloading: asyncio.Task[None] | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self._requests: set[asyncio.Future[None]] = set()

    async def load(self, guard: Guard) -> Snapshot:
        await self._swap(self._first, guard)
        return self.current

    async def follow(self, engine: Engine) -> None:
        self._engine = engine
        await self.tracing.follow(self.current.env, engine.services)
        self._spawn(self._keep_looking())

    def publish(self) -> None:
        """Tell commands what is in force, now and after each edit."""
        self._published = True
        providers = {
            name: ProviderState.of(each.settings.kind, each.adapter.secrets(), _fault(each.adapter))
            for name, each in self.current.router.providers.items()
        }
        bridge_state.write(self._first.home, BridgeState(providers, self.fault, self.needs_restart))

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self.tracing.close()
        await self.adapters.close(self.adapters.open)

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[Guard]:
        """Round each request, so that one which follows an edit already gets the new settings."""
        if self._watch.touched():
            self._look(again=True)
        if self._reloading:
            await asyncio.wait([self._reloading], timeout=_PATIENCE_SECONDS)
        self._requests.add(ended := asyncio.get_running_loop().create_future())
        try:
            yield self.current.guard
        finally:
            self._requests.remove(ended)
            ended.set_result(None)

    async def _keep_looking(self) -> None:
        while True:
            await asyncio.sleep(_LOOK_SECONDS)
            self._look(again=self._watch.touched())

    def _look(self, *, again: bool) -> None:
        """What failed may depend on another file, so saving the same text `again` is another try."""
        if not self._reloading and (self._watch.changed() or (again and self.fault)):
            self._reloading = self._spawn(self._reload())

    async def _reload(self) -> None:
        try:
            await self._take_up()
            while self._watch.changed():
                await self._take_up()
        finally:
            self._reloading = None

    async def _take_up(self) -> None:
        try:
            read = await self._watch.take(self._read)
            if isinstance(read, Problem):
                raise read
            await self._swap(read, self.current.guard_for(read))
            self._apply(read)
            await self.tracing.follow(read.env, self._engine.services)
        except (Problem, OSError) as problem:
            self.fault = self._first.mask(str(problem))
            log.error("The edit changes nothing, and the earlier settings stay in force. %s", self.fault)
        except Exception as error:
            self.fault = "The bridge met a fault of its own while it read them. Its log has more."
            log_fault("reading the changed settings", error)
        if self._published:
            self.publish()

    def _read(self) -> Context | Problem:
        skipped: list[str] = []
        try:
            context = self._first.reread(skipped.append)
            lost = self.current.env.keys() - context.env.keys()
            if skipped and lost:  # it may be the very line that set a limit
                return Problem(skipped[0].replace(", so it is ignored", ""))
            if self._had_config and not self._has_config():  # which would lift every cap
                return Problem(f"{context.home.config} is empty or gone.")
            _ = context.config
        except Problem as problem:
            return problem
        for warning in skipped:
            log.warning("%s", warning)
        return context

    async def _swap(self, context: Context, guard: Guard) -> None:
        snapshot.check(context.config, guard, self._store, self.address)
        providers = await self.adapters.enable(context)
        secrets = [secret for each in providers for secret in each.adapter.secrets()]
        known_keys.add(context.home, fingerprints.of([guard.api_token, guard.admin_token, *secrets]))
        self.current = Snapshot(context.config, context.env, guard, Router(providers, context.config.models))
        for each in providers:
            if plugin := kinds.as_plugin(each.adapter):
                plugin.on_fault = partial(self._tell_of_plugin, each)
                plugin.on_fault()

    def _tell_of_plugin(self, provider: EnabledProvider) -> None:
        if fault := _fault(provider.adapter):
            log.error("%s", plugins.of_provider(provider.name, provider.settings.kind, fault))
        if self._published:
            self.publish()

    def look_at_plugins(self) -> None:
        """Log the broken ones that no provider uses. Later, since the start need not wait for that."""

        async def look() -> None:
            await asyncio.sleep(_LOOK_SECONDS)
            used = {each.kind for each in self.current.config.providers.values()}
            for fault in await plugins.of_the_unused(used):
                log.warning("%s", self._first.mask(str(fault)))

        self._spawn(look())

    def _apply(self, context: Context) -> None:
        config, engine = context.config, self._engine
        engine.router = self.current.router
        engine.services = structs.replace(engine.services, diagnostics=config.diagnostics)
        if not config.titles:
            engine.note((), tasks.forget_titles)
        if unused := self.adapters.unused():
            self._spawn(self._retire(unused))
        self.fault, self._had_config = None, self._has_config()
        first, now = _fixed(self._first), _fixed(context)
        self.needs_restart = [name for name in first if first[name] != now[name]]
        log.info("The changed settings are in force. Providers: %s", ", ".join(config.providers) or "none")
        if self.needs_restart:
            log.warning("A change of %s needs a restart.", " and ".join(self.needs_restart))

    async def _retire(self, adapters: list[Provider]) -> None:
        """A request from before the swap may still begin a step on one, and a step may outlive it."""
        if self._requests:
            await asyncio.wait(set(self._requests))
        await asyncio.gather(*(running.ended.wait() for running in self._engine.running))
        await self.adapters.close(adapters)

    def _has_config(self) -> bool:
        with suppress(OSError):
            return self._first.home.config.stat().st_size > 0
        return False

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task


def _fault(adapter: Provider) -> str | None:
    return plugin.fault if (plugin := kinds.as_plugin(adapter)) else None


def _fixed(context: Context) -> dict[str, object]:
    url = context.env.get(DATABASE_URL, "").strip()
    return {"`host`": context.config.host, "`port`": context.config.port, DATABASE_URL: url}
