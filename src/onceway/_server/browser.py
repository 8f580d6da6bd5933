"""The routes that a tab's controller calls. The guard checks only their Host, so they check the rest."""

from collections.abc import Callable, Iterable

import msgspec
from aiohttp import web

from onceway._core import jsonio
from onceway._core.errors import Stop
from onceway._engine import stops
from onceway._providers.protocol import Provider
from onceway._providers.tabs import TabProvider
from onceway._providers.tabs.job import Stale
from onceway._providers.tabs.notes import Note
from onceway._providers.tabs.pairing import Pairing
from onceway._server.bodies import json_response, read_body
from onceway._server.guard import bearer, from_a_script

_VERBS = ("join", "poll", "take", "move", "decline", "ready", "report", "watch", "leave")
_REMEDY = "Install the scripts that `onceway userscript --output DIR` writes."


class BrowserRoutes:
    def __init__(self, adapters: Callable[[], Iterable[Provider]], pairing: Pairing) -> None:
        self._adapters, self._pairing = adapters, pairing

    @property
    def _providers(self) -> dict[str, TabProvider]:
        return {each.layout.site: each for each in self._adapters() if isinstance(each, TabProvider)}

    def close(self) -> None:
        """Answer the calls that are waiting, which would hold the server open."""
        for provider in self._providers.values():
            provider.hub.close()

    async def handle(self, request: web.Request) -> web.Response:
        site, verb = request.match_info["site"], request.match_info["verb"]
        if not (provider := self._providers.get(site)) or verb not in _VERBS:
            raise web.HTTPNotFound
        if request.method != "POST":
            raise web.HTTPMethodNotAllowed(request.method, ["POST"])
        hub, origins = provider.hub, provider.layout.origins
        self._check_caller(request, origins)
        note = _note(await read_body(request))
        if note.origin not in origins:
            raise _forbidden("The page is not this site's.")
        if (note.ticket or verb != "join") and not self._pairing.issued(site, note.ticket):
            raise _forbidden("Nobody has pressed this tab's button.")
        if hub.closed:
            raise stops.closing()
        if verb == "join":
            return json_response({"ticket": note.ticket or self._pairing.ticket(site)})
        try:
            return json_response(await getattr(hub, verb)(note))
        except Stale:
            raise Stop("stale_lease", "This page does not hold that job.", status=409) from None

    def _check_caller(self, request: web.Request, origins: tuple[str, ...]) -> None:
        if not from_a_script(request, origins):
            raise _forbidden("The `Origin` of this request is another site.")
        if not self._pairing.accepts(bearer(request)):
            raise _forbidden("The pairing key is missing or wrong.")


def _note(body: bytes) -> Note:
    try:
        return jsonio.load(body, Note)
    except (ValueError, msgspec.ValidationError):
        raise Stop("invalid_request_error", "This is not what a tab's controller sends.", _REMEDY) from None


def _forbidden(message: str) -> Stop:
    return Stop("forbidden", message, _REMEDY, status=403)
