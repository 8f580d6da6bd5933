"""Which plug-ins are broken, in the same words for the log, `doctor`, `status` and `provider list`."""

import asyncio
from collections.abc import Collection
from contextlib import suppress

from msgspec import Struct

from onceway._app import bridge_state, kinds
from onceway._app.context import Context
from onceway._core.errors import Problem
from onceway._core.wording import printable


class Fault(Struct, frozen=True):
    kind: str
    provider: str | None  # None: the config does not use it
    packages: list[str]
    fault: str

    def __str__(self) -> str:
        source = f", from {' and '.join(self.packages)}," if self.packages else ""
        user = f" for provider {self.provider}" if self.provider else ""
        return printable(f"The plug-in `{self.kind}`{source} has failed{user}. {self.fault}")


def of_provider(name: str, kind: str, fault: str) -> Fault:
    from onceway._providers.plugins import loading

    return Fault(kind, name, loading.packages(loading.installed().get(kind, [])), fault)


def faults(context: Context) -> list[Fault]:
    """It imports each one that is installed. Of those that a running bridge uses, the bridge knows best."""
    if not kinds.of_plugins():
        return []
    state = bridge_state.read(context.home)
    used = {name: (each.kind, each.fault) for name, each in state.providers.items()} if state else {}
    with suppress(Problem):  # a broken config, which is named elsewhere
        for name, settings in context.config.providers.items():
            if name not in used and kinds.is_plugin(settings.kind):
                used[name] = settings.kind, asyncio.run(tried(name, context))
    found = [of_provider(name, kind, fault) for name, (kind, fault) in used.items() if fault]
    return [*found, *asyncio.run(of_the_unused({kind for kind, _ in used.values()}))]


async def tried(name: str, context: Context) -> str | None:
    """What keeps a provider from starting."""
    if not (adapter := kinds.as_plugin(context.build(name))):
        return None
    with suppress(Problem):  # a variable that this shell lacks is not the plug-in's fault
        await adapter.start()
    await adapter.close()
    return adapter.fault


async def of_the_unused(used: Collection[str]) -> list[Fault]:
    if not kinds.of_plugins():
        return []
    from onceway._providers.plugins import loading

    found = []
    for kind, entries in sorted(loading.installed().items()):
        try:
            if not kinds.is_plugin(kind):
                raise loading.Broken("That kind is built in, so the plug-in is not used.")
            if kind not in used:
                await loading.load(entries)
        except loading.Broken as broken:
            found.append(Fault(kind, None, loading.packages(entries), str(broken)))
    return found
