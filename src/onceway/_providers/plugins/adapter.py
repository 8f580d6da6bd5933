"""A plug-in as an adapter. It opens the gate itself, so the plug-in cannot send what is not on record."""

import asyncio
import itertools
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from contextlib import suppress
from urllib.parse import urlsplit

from msgspec import structs

from onceway._core import jsonio
from onceway._core.errors import Stop
from onceway._core.events import Event, Finished, Lost, Refused
from onceway._core.prompts import Prompt
from onceway._core.wording import neutral
from onceway._providers.http import is_loopback
from onceway._providers.plugins import loading, protocol
from onceway._providers.plugins.loading import Broken, contained
from onceway._providers.plugins.reading import Reader, checked
from onceway._providers.plugins.settings import Settings
from onceway._providers.plugins.setups import Given
from onceway._providers.protocol import Context, Gate, Model, Profile, Provider
from onceway._wire import chat
from onceway._wire.errors import safe
from onceway._wire.fitting import Fitting

_PATIENCE = 10  # seconds, for a list of models and for closing
_ASK_AGAIN = 30  # seconds after a list of models has failed
_EVENTS_A_TURN = 64  # after which other steps run, even if the plug-in never waits


class PluginAdapter:
    def __init__(self, settings: Settings, context: Context) -> None:
        """Only `start` runs any of the plug-in's code."""
        self.profile = Profile(
            prompt_format=None if settings.tools == "native" else settings.tools,
            decode_text=settings.tools != "native",
            on_this_machine=is_loopback(urlsplit(settings.base_url or "").hostname or "unknown"),
            goes_on_generating=True,  # for all that we know
        )
        self.fault: str | None = None  # why it cannot be used, or what went wrong when it last was
        self.on_fault: Callable[[], object] = lambda: None  # called whenever that changes
        self.given = Given(settings, context)
        self._settings, self._context = settings, context
        self._write = chat.API.request_writer(chat.API.quirks)
        self._plugin: protocol.Provider | None = None
        self._models = [Model(id, True, settings.context_window) for id in settings.models or ()] or None
        self._listing: asyncio.Task[None] | None = None
        self._asked_at = 0.0

    @property
    def usable(self) -> bool:
        return self._plugin is not None

    async def start(self) -> None:
        try:
            kind = await loading.load(loading.installed().get(self._settings.kind, []))
            self.given.check()
            with contained("Its constructor"), loading.printing_aside():
                self._plugin = kind(self.given.setup)
        except Broken as broken:
            self._note(broken)

    async def close(self) -> None:
        if self._listing:
            self._listing.cancel()
        if self._plugin:
            await self._end(self._plugin, "close")

    async def models(self) -> Sequence[Model]:
        """Only the first requests wait for the list, so that one which never comes holds up no others."""
        plugin, now = self._usable(), self._context.clock.now()
        if self._models is None:
            if not self._listing or (self._listing.done() and abs(now - self._asked_at) >= _ASK_AGAIN):
                self._listing, self._asked_at = asyncio.create_task(self._list(plugin)), now
            if not self.fault:
                await asyncio.wait([self._listing])
        if self._models is None:
            message = f"{self._who()} gave no list of models. Nothing was sent."
            raise Stop("provider_unreachable", message, "`onceway status` names the fault.", status=503)
        return self._models

    def secrets(self) -> Sequence[str]:
        return self.given.secrets

    async def generate(self, prompt: Prompt, gate: Gate) -> AsyncGenerator[Event, None]:
        plugin, (body, notes) = self._usable(), self._compose(prompt)
        request, reader = jsonio.loads(body), Reader(self.secrets())
        await gate.send(body, notes)
        events: AsyncIterator[protocol.Event] | None = None
        try:
            with contained("Its `generate`", quote=False):
                events = aiter(plugin.generate(request))
            for count in itertools.count(1):
                event, told = reader.read(await _next(events))
                gate.record(jsonio.dumps({type(event).__name__: event}) + b"\n")
                if isinstance(told, Finished):
                    self._note(None if self._models else self.fault)
                if told:
                    yield told
                if isinstance(told, Finished | Refused):
                    return
                if count % _EVENTS_A_TURN == 0:
                    await asyncio.sleep(0)
        except Broken as broken:
            self._note(broken)
            raise Lost("the provider's plug-in failed", detail=self.fault or "") from None
        finally:
            if hasattr(events, "aclose"):
                await self._end(events, "aclose")

    def _compose(self, prompt: Prompt) -> tuple[bytes, list[str]]:
        fitted = Fitting(structs.replace(prompt, stream=False), chat.WIRE.name, chat.API, chat.API.quirks)
        outgoing = self._write(fitted.prompt)
        del outgoing.fields["stream"]
        return jsonio.dumps(outgoing.fields), [*sorted(fitted.notes), *outgoing.notes]

    async def _list(self, plugin: protocol.Provider) -> None:
        try:
            with contained("Its `models`"):
                async with asyncio.timeout(_PATIENCE):
                    listed = [checked(each, [protocol.Model]) for each in await plugin.models()]
        except Broken as broken:
            return self._note(broken)
        window = self._settings.context_window
        self._models = [
            Model(each.id, each.images, window or each.context_window, max_output=each.max_output)
            for each in listed
        ]
        return self._note(None)

    async def _end(self, holder: object, method: str) -> None:
        try:
            with contained("Closing it", quote=False):
                async with asyncio.timeout(_PATIENCE):
                    await getattr(holder, method)()
        except Broken as broken:
            self._note(broken)

    def _usable(self) -> protocol.Provider:
        if not self._plugin:
            message = f"{self._who()} is broken. Nothing was sent."
            raise Stop("upstream_failure", message, "`onceway doctor` names the fault.")
        return self._plugin

    def _who(self) -> str:
        return neutral(f"The plug-in `{self._settings.kind}`", "The provider's plug-in")

    def _note(self, fault: Broken | str | None) -> None:
        if (words := safe(str(fault), self.secrets()) if fault else None) != self.fault:
            self.fault = words
            self.on_fault()


def build(settings: Settings, context: Context) -> Provider:
    return PluginAdapter(settings, context)


async def _next(events: AsyncIterator[protocol.Event]) -> object:
    with contained("Its `generate`", quote=False), suppress(StopAsyncIteration):
        return await anext(events)
    raise Broken("Its `generate` ended without a Finished, Refused or Lost.")
