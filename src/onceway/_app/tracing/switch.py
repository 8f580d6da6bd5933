"""Turn tracing on, off or elsewhere as the variables change. Nothing that goes wrong here stops a bridge."""

import asyncio
import importlib
from collections.abc import Mapping
from typing import TYPE_CHECKING

from onceway._app.tracing import variables
from onceway._core.errors import Problem
from onceway._core.scrub import scrub
from onceway._engine.backend import Services
from onceway._engine.logs import log

if TYPE_CHECKING:
    from onceway._app.tracing.spans import Tracer


class Tracing:
    def __init__(self) -> None:
        self.tracer: Tracer | None = None
        self._given: variables.Variables = {}
        self._closing: set[asyncio.Task[None]] = set()

    async def follow(self, env: Mapping[str, str], services: Services) -> None:
        given = variables.of(env)
        if given == self._given and (self.tracer or not given):
            return
        tracer = None
        try:
            tracer = await _start(given, services) if given else None
        except Exception as error:
            said = str(error) if isinstance(error, Problem) else f"{type(error).__name__}: {error}"
            log.warning("No traces are exported. %s", scrub(said, variables.secrets(given)))
        self._retire()
        self.tracer, self._given = tracer, given

    async def close(self) -> None:
        """The steps have ended, and the store is still open."""
        self._retire()
        await asyncio.gather(*self._closing)

    def _retire(self) -> None:
        if self.tracer:
            self._closing.add(task := asyncio.create_task(self.tracer.close()))
            task.add_done_callback(self._closing.discard)
            self.tracer = None


async def _start(given: variables.Variables, services: Services) -> "Tracer":
    exporters = [await asyncio.to_thread(each.load) for each in variables.exporters(given)]
    await asyncio.to_thread(importlib.import_module, f"{__package__}.spans")
    from onceway._app.tracing.export import Export
    from onceway._app.tracing.spans import Tracer

    tracer = Tracer(Export(given, exporters), services.store, services.clock, services.owner)
    log.info("Traces go to %s.", variables.destination(given))
    return tracer
