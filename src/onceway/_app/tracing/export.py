"""OpenTelemetry's SDK, set up from the bridge's variables. It sends spans in batches, from its own thread."""

import asyncio
import logging
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from opentelemetry.sdk.resources import SERVICE_NAME, SERVICE_VERSION, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter

from onceway._app.tracing import variables
from onceway._core.scrub import scrub
from onceway._engine.logs import log
from onceway._system import release, threads

_FLUSH_SECONDS = 2  # at the end, for a collector that does not answer
_QUIET_SECONDS = 600  # before the log repeats a complaint

_sdk_log = logging.getLogger("opentelemetry")
_sdk_log.propagate = False  # it quotes a malformed header, key and all
_sdk_log.addHandler(logging.NullHandler())


class Export:
    def __init__(self, given: variables.Variables, exporters: Sequence[Callable[[], SpanExporter]]) -> None:
        self._complaints = _Complaints(variables.secrets(given))
        _sdk_log.addHandler(self._complaints)
        version = release.version()
        try:
            with _as_environment(given):
                self._provider = TracerProvider(resource=_resource(version), shutdown_on_exit=False)
                self._exporters = [make() for make in exporters]
                for exporter in self._exporters:
                    self._provider.add_span_processor(BatchSpanProcessor(exporter))
        except Exception:
            _sdk_log.removeHandler(self._complaints)
            raise
        self.tracer = self._provider.get_tracer("onceway", version)

    async def close(self) -> None:
        """Send what is left, and give up at the first failure."""
        failed: asyncio.Future[Any] = self._complaints.next_one()
        flushed = threads.detached(self._provider.shutdown)
        await asyncio.wait([flushed, failed], timeout=_FLUSH_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        failed.cancel()
        if not flushed.done():
            log.warning("Tracing: the last spans were not taken, and are dropped.")
            for exporter in self._exporters:  # which ends its further tries
                threads.detached(exporter.shutdown)
        _sdk_log.removeHandler(self._complaints)


class _Complaints(logging.Handler):
    """The SDK's warnings, without credentials, and not once for each batch that a dead collector misses."""

    def __init__(self, secrets: Sequence[str]) -> None:
        super().__init__(logging.WARNING)
        self._secrets = secrets
        self._quiet_until: dict[tuple[str, int], float] = {}
        self._tell: Callable[[], object] = lambda: None

    def next_one(self) -> asyncio.Task[object]:
        loop, came = asyncio.get_running_loop(), asyncio.Event()
        self._tell = lambda: loop.call_soon_threadsafe(came.set)
        return loop.create_task(came.wait())

    def emit(self, record: logging.LogRecord) -> None:
        place, now = (record.pathname, record.lineno), time.monotonic()
        if now >= self._quiet_until.get(place, now):
            self._quiet_until[place] = now + _QUIET_SECONDS
            log.warning("Tracing: %s", scrub(record.getMessage(), self._secrets))
        with suppress(RuntimeError):  # the loop has ended
            self._tell()


def _resource(version: str) -> Resource:
    named = Resource.create({SERVICE_VERSION: version})
    unnamed = str(named.attributes[SERVICE_NAME]).startswith("unknown_service")
    return named.merge(Resource({SERVICE_NAME: "onceway"})) if unnamed else named


@contextmanager
def _as_environment(given: variables.Variables) -> Iterator[None]:
    """The SDK reads only the process's own. They do not stay there, where a child would inherit them."""

    def put(wanted: variables.Variables) -> dict[str, str]:
        before = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("OTEL_")}
        os.environ.update(wanted)
        return before

    before = put(given)
    try:
        yield
    finally:
        put(before)
