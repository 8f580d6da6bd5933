"""How one provider is reached: its service, and an address and quirks for each wire that is used."""

from typing import NamedTuple

from msgspec import structs

from onceway._core.messages import Request
from onceway._providers.api.local_servers import LocalServer
from onceway._providers.api.settings import Settings
from onceway._providers.http import is_loopback
from onceway._providers.services import addresses, presets, rules
from onceway._providers.services.service import UNKNOWN, Api
from onceway._providers.services.table import SERVICES
from onceway._wire.known import BY_NAME
from onceway._wire.protocol import Headers, Wire
from onceway._wire.quirks import BUILT_IN_TOOLS, Quirks


class Line(NamedTuple):
    root: str  # a request's path follows this
    wire: Wire
    quirks: Quirks
    api: Api


class Reach:
    def __init__(self, settings: Settings, server: LocalServer | None) -> None:
        self.service_name = server.service if server else settings.service
        self.service = SERVICES.get(self.service_name or "", UNKNOWN)
        self._dropped = settings.drop_fields
        own, base_url = presets.WIRES[settings.kind], settings.base_url.rstrip("/")
        listing = self._line(own, base_url)
        self.api, self.lookups = listing.api, listing.wire.api
        self.models_url = base_url + (self.api.models_path or self.lookups.models_path)
        self.root = base_url.removesuffix("/v1")
        self.on_this_machine = is_loopback(addresses.host_of(base_url))
        self.is_free = self.service.free_on_loopback and self.on_this_machine
        self.lines = {own: listing}
        if server and server.only_wire:
            line = self._line(server.only_wire.name, self.root, server.only_wire)
            self.lines = {line.wire.name: line._replace(api=structs.replace(line.api, rules=()))}
            self.models_url = self.root + line.wire.api.models_path
        elif settings.choose_wire and own in self.service.apis:
            for other in self.service.apis.keys() & BY_NAME.keys() - {own}:
                if address := addresses.beside(self.service, base_url, own, other):
                    self.lines[other] = self._line(other, address)
        native = settings.tools == "native"
        self.searches = tuple(
            sorted(wire for wire, line in self.lines.items() if native and line.api.web_search)
        )

    def refuses(self, wire: str, model: str, request: Request) -> bool:
        """Whether it is known to refuse this request on this wire, and has another."""
        line = self.lines.get(wire)
        if line is None or not line.api.refuses or wire == next(iter(self.lines)):
            return False
        facts = rules.facts_of(request, converted=False)
        return any(case.covers(model, facts) for case in line.api.refuses)

    def _line(self, name: str, root: str, wire: Wire | None = None) -> Line:
        wire, api = wire or BY_NAME[name], self.service.apis.get(name, Api(""))
        quirks = structs.replace(wire.api.quirks, **api.quirks)
        quirks = structs.replace(quirks, refused_fields=quirks.refused_fields.union(self._dropped))
        if self.service.runs_tools_on is not None and name not in self.service.runs_tools_on:
            quirks = structs.replace(quirks, lacks=quirks.lacks | {BUILT_IN_TOOLS})
        if {quirks.reasoning_field, "reasoning_content"}.intersection(self._dropped):
            quirks = structs.replace(quirks, reasoning_field=None)
        return Line(root, _with_key_header(wire, *api.key_header) if api.key_header else wire, quirks, api)


def _with_key_header(wire: Wire, header: str, lead: str) -> Wire:
    def credentials(key: str) -> Headers:
        return {**wire.api.credentials(key), **({header: lead + key} if key else {})}

    return structs.replace(wire, api=structs.replace(wire.api, credentials=credentials))
