"""Send a prompt to one server on one wire."""

from collections.abc import AsyncGenerator

from onceway._core import jsonio
from onceway._core.events import Event
from onceway._core.messages import Original
from onceway._core.prompts import Prompt
from onceway._providers.api.endpoint import Endpoint, LookupFailed, Post
from onceway._providers.protocol import Gate
from onceway._wire import forwarding, server_tools
from onceway._wire.building import Expected
from onceway._wire.fields import Json
from onceway._wire.fitting import Fitting, Recent
from onceway._wire.protocol import Outgoing, Wire
from onceway._wire.quirks import Quirks


class Sender:
    """A service whose needs are more than `Quirks` can say overrides the last four methods."""

    def __init__(
        self, endpoint: Endpoint, root: str, wire: Wire, quirks: Quirks, name: str, *, lenient: bool
    ) -> None:
        self._endpoint, self._root, self._wire, self._quirks = endpoint, root, wire, quirks
        self._name, self._lenient = name, lenient
        self._write = wire.api.request_writer(quirks)
        self._fitted: Recent = {}

    def generate(self, prompt: Prompt, gate: Gate) -> AsyncGenerator[Event, None]:
        return self._endpoint.generate(self.compose(prompt), gate)

    async def count(self, model: str, original: Original) -> object:
        if not (to_count := self._wire.api.to_count):
            return None
        asked = to_count(model, original)
        try:
            return await self._endpoint.look_up(
                self._root + asked.path, body=asked.fields, more=asked.headers
            )
        except LookupFailed:
            return None

    def compose(self, prompt: Prompt) -> Post:
        api, quirks = self._wire.api, self._quirks
        fitted = Fitting(prompt, self._wire.name, api, quirks, self._fitted)
        notes = sorted(fitted.notes)
        outgoing = self._written(self._adjusted(fitted.prompt, notes), notes)
        for field in sorted(quirks.refused_fields.intersection(outgoing.fields)):
            del outgoing.fields[field]
            notes.append(f"dropped `{field}`, which this provider does not take")
        if prompt.original:
            forwarding.change_schemas(outgoing.fields, prompt.original, prompt.tools)
        if prompt.limit_tools and server_tools.give_limits(outgoing.fields):
            notes.append(f"limited the uses of server tools to {server_tools.MOST_USES}, as money is capped")
        data = self._encoded(outgoing.fields, notes)
        expected = Expected(
            issuer=self._name,
            tools={tool.name for tool in fitted.prompt.tools},
            names=fitted.names,
            flat_names=prompt.original.flat_names if prompt.original else {},
            secrets=self._endpoint.secrets,
            relay=prompt.relay,
            lenient=self._lenient,
            omits_finish=quirks.omits_finish,
            only_in_total=quirks.only_in_total,
        )
        url = self._root_for(prompt) + outgoing.path
        return Post(url, data, outgoing.headers, notes, api, expected)

    def _root_for(self, prompt: Prompt) -> str:
        return self._root

    def _adjusted(self, prompt: Prompt, notes: list[str]) -> Prompt:
        return prompt

    def _written(self, prompt: Prompt, notes: list[str]) -> Outgoing:
        outgoing = self._write(prompt)
        notes += outgoing.notes
        return outgoing

    def _encoded(self, fields: Json, notes: list[str]) -> bytes:
        return jsonio.dumps(fields)
