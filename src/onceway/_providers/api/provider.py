"""Kinds `openai`, `responses`, `anthropic` and `gemini`: any server that speaks one of the wires."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing

from msgspec import structs

from onceway._core.events import Event, Finished
from onceway._core.messages import Original
from onceway._core.prompts import Prompt
from onceway._providers.api.catalogue import Catalogue
from onceway._providers.api.endpoint import Endpoint
from onceway._providers.api.reach import Reach
from onceway._providers.api.sender import Sender
from onceway._providers.api.service_sender import ServiceSender
from onceway._providers.api.settings import Settings
from onceway._providers.protocol import Context, Gate, Model, Profile, Provider


class ApiProvider:
    profile: Profile

    def __init__(self, settings: Settings, context: Context) -> None:
        self._settings, self._name = settings, context.name
        self._endpoint = Endpoint(
            context,
            Reach(settings, None).lookups,
            settings.base_url,
            key_env=settings.api_key_env,
            headers=settings.headers,
            proxy=settings.proxy,
        )
        self._catalogue = Catalogue(settings, self._endpoint, context)
        self._reach: Reach | None = None
        self._senders: dict[str | None, Sender] = {}
        self._follow()

    async def start(self) -> None:
        self._endpoint.start()

    async def close(self) -> None:
        await self._catalogue.close()
        await self._endpoint.close()

    async def models(self) -> Sequence[Model]:
        models = await self._catalogue.models()
        self._follow()
        return models

    def secrets(self) -> Sequence[str]:
        return self._endpoint.secrets

    def generate(self, prompt: Prompt, gate: Gate) -> AsyncGenerator[Event, None]:
        return self._send(prompt, gate) if self._catalogue.has_answered else self._ask_then_send(prompt, gate)

    async def count_tokens(self, model: str, original: Original) -> object:
        return (
            await self._senders[original.wire].count(model, original)
            if self.profile.forwards(original)
            else None
        )

    def _send(self, prompt: Prompt, gate: Gate) -> AsyncGenerator[Event, None]:
        self._follow()
        return self._senders[self.profile.wire_for(prompt.client_wire)].generate(prompt, gate)

    async def _ask_then_send(self, prompt: Prompt, gate: Gate) -> AsyncGenerator[Event, None]:
        """A server that came up just now might be one that cuts the history, so it is not tried unasked."""
        if unconnected := await self._catalogue.ask():
            await gate.send(b"")
            yield unconnected
            return
        async with aclosing(self._send(prompt, gate)) as events:
            async for event in events:
                self._catalogue.has_answered |= isinstance(
                    event, Finished
                )  # it is up, and only lists nothing
                yield event

    def _follow(self) -> None:
        """Speak to the server as what it has turned out to be."""
        reach, answered = self._catalogue.reach, self._catalogue.has_answered
        if reach is self._reach:
            if answered != self.profile.sends_at_once:
                self.profile = structs.replace(self.profile, sends_at_once=answered)
            return
        self._reach, settings = reach, self._settings
        self.profile = Profile(
            wires={wire: line.quirks for wire, line in reach.lines.items()},
            refuses=reach.refuses,
            sends_at_once=answered,
            prompt_format=None if settings.tools == "native" else settings.tools,
            decode_text=settings.decode_text or settings.tools != "native",
            on_this_machine=reach.on_this_machine,
            goes_on_generating=reach.service.goes_on_generating,
            checks_schemas=reach.service_name is not None,
            ignored_options=frozenset(settings.drop_fields),
        )
        lenient = settings.validate != "schema"
        self._senders = {
            wire: ServiceSender(self._endpoint, line, self._name, lenient=lenient)
            for wire, line in reach.lines.items()
        }


def build(settings: Settings, context: Context) -> Provider:
    return ApiProvider(settings, context)
