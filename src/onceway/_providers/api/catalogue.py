"""One provider's models: what the config says, over what its server says, over its service's row."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from msgspec import structs

from onceway._core.events import Refused
from onceway._pricing.pricelist import PriceList
from onceway._providers.api import listings
from onceway._providers.api.discovery import Discovery
from onceway._providers.api.endpoint import Endpoint, LookupFailed
from onceway._providers.api.listings import Entries
from onceway._providers.api.local_servers import LocalServer, candidates
from onceway._providers.api.reach import Reach
from onceway._providers.api.settings import Settings, takes_images
from onceway._providers.protocol import Context, Model

_NO_LIST = (404, 405)


class Catalogue:
    """A table without `service` is asked what it is, even if it names its `models`."""

    def __init__(self, settings: Settings, endpoint: Endpoint, context: Context) -> None:
        self._settings, self._endpoint, self._prices = settings, endpoint, PriceList(settings)
        self.reach = Reach(settings, None)
        self._candidates = candidates(
            self.reach.service_name, endpoint, self.reach.root, context.env, self._model
        )
        self._server: LocalServer | None = None
        self.has_answered = not self._candidates  # until then, it is not known how to speak to it
        for named in self._candidates if settings.service else ():
            if settings.choose_wire or not named.only_wire:  # else the `kind` holds, unless it answers as one
                self._recognised(named)
        self._discovery = Discovery(self._fetch, context)

    async def close(self) -> None:
        await self._discovery.close()

    async def models(self) -> Sequence[Model]:
        if self._settings.models is None:
            return await self._discovery.models()
        if self.reach.service.self_hosted and (self.reach.service_name or self._candidates):
            await self._discovery.models(needed=False)
        return self._discovery.known or self._configured

    async def ask(self) -> Refused | None:
        """Now, and not when it is due. Returns why there was no connection, if there was none."""
        failure = await self._discovery.refresh()
        return failure.unconnected if failure else None

    def _model(self, id: str) -> Model:
        known = self._discovery.known or self._configured
        return next((each for each in known if each.id == id), None) or self._described(Model(id, True))

    async def _fetch(self) -> Sequence[Model]:
        entries = await self._entries()
        await self._recognise(entries)
        models = self._named(entries)
        if self._server:
            models = await self._server.described(models, entries)
        self.has_answered |= not self._candidates
        return [*map(self._described, models)]

    async def _entries(self) -> Entries:
        try:
            return await listings.entries(self._endpoint, self.reach.models_url, self.reach.api.listed_prefix)
        except LookupFailed as failure:
            if self._settings.models is not None and not failure.is_down:
                return {}
            service = self.reach.service
            if failure.status in _NO_LIST and service.may_lack_list and service.default_model:
                return {service.default_model: {}}
            raise

    async def _recognise(self, entries: Entries) -> None:
        """Each candidate is ruled in or out once."""
        with suppress(LookupFailed):
            while self._candidates:
                if await self._candidates[0].is_there(entries):
                    self._recognised(self._candidates[0])
                else:
                    del self._candidates[0]

    def _recognised(self, server: LocalServer) -> None:
        self._server, self.reach, self._candidates = server, Reach(self._settings, server), []

    @cached_property
    def _configured(self) -> Sequence[Model]:
        return [*map(self._described, self._named({}))]

    def _named(self, entries: Entries) -> Sequence[Model]:
        """The first is the default."""
        ids = self._settings.models or sorted(entries, key=lambda id: id != self.reach.service.default_model)
        return [listings.described(id, entries.get(id, {})) for id in ids]

    def _described(self, model: Model) -> Model:
        settings, efforts = self._settings, self.reach.service.efforts
        sees = takes_images(settings.images, model.id, default=model.images and settings.tools == "native")
        window = self._own_window(model.id) or model.context_window or self._prices.context_window(model.id)
        usual = next((levels for ids, levels in efforts.items() if re.match(ids, model.id)), ())
        return structs.replace(
            model,
            images=sees,
            context_window=window,
            reasoning_levels=model.reasoning_levels or usual,
            web_search=self.reach.searches,
            free=self.reach.is_free,
        )

    def _own_window(self, model: str) -> int | None:
        """To Ollama, an id is the same with and without its usual tag."""
        windows = self._settings.context_window
        if not isinstance(windows, dict):
            return windows
        short = model.removesuffix(":latest")
        return windows.get(model) or windows.get(short) or windows.get(f"{short}:latest")
