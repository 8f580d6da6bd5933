"""The routes of a sign-in transfer. The guard leaves the capture's checks to its handler."""

import msgspec
from aiohttp import web

from onceway._core import limits
from onceway._core.errors import Stop
from onceway._operator.chat_commands import Said
from onceway._operator.chat_text import paragraphs
from onceway._operator.operator import Operator
from onceway._operator.transfers import STEPS, Transfer, Transfers
from onceway._providers.http import is_loopback
from onceway._providers.sites.transfer.offers import Offer
from onceway._server.bodies import json_response, read_body
from onceway._server.guard import bearer, from_a_script
from onceway._wire import fields

_OFFER_BYTES = 32 * limits.KIB
_GO_ON = 'No goal is resumed. Send any message, such as "continue", to go on. For a goal, type /goal resume.'


class TransferRoutes:
    def __init__(self, operator: Operator) -> None:
        self._transfers = Transfers(operator)

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/admin/session/{name}/start", self._start),
            web.get("/admin/session/{name}/status", self._status),
            web.post("/admin/session/{name}/cancel", self._cancel),
            web.post("/admin/plugin/commands/transfer/{name}/start", self._start_in_chat),
            web.post("/admin/plugin/commands/transfer/{name}/status", self._status_in_chat),
            web.post("/session/{site}/capture", self._capture),
        ]

    async def _start(self, request: web.Request) -> web.Response:
        """As `login NAME --transfer`. Gives `url`, `nonce`, `expires_in` and `account_bound`."""
        return json_response(await self._transfers.start(request.match_info["name"]))

    async def _status(self, request: web.Request) -> web.Response:
        """Gives the transfer's `status` (`idle` before any), `message` and `open`."""
        return json_response(await self._transfers.watch(request.match_info["name"]))

    async def _cancel(self, request: web.Request) -> web.Response:
        """Voids the transfer's link, and gives its status."""
        return json_response(await self._transfers.watch(request.match_info["name"], cancel=True))

    async def _start_in_chat(self, request: web.Request) -> web.Response:
        invitation = await self._transfers.start(name := request.match_info["name"])
        text = paragraphs(STEPS, invitation.url, f"Then type /{name}-login-status.")
        return json_response(Said(text, link=invitation.url))

    async def _status_in_chat(self, request: web.Request) -> web.Response:
        report = await self._transfers.watch(name := request.match_info["name"])
        onward = (
            _GO_ON if report.saved else "" if report.open else f"To start a transfer, type /{name}-login."
        )
        return json_response(Said(paragraphs(report.note, onward)))

    async def _capture(self, request: web.Request) -> web.Response:
        """The userscript's call. It takes the nonce as Bearer, at most 32 KiB, and only from loopback."""
        transfer = self._admitted(request)
        offer = await _offer(request)
        if offer.origin not in (None, *transfer.origins):
            raise _foreign(transfer)
        return json_response(await self._transfers.capture(transfer, offer))

    def _admitted(self, request: web.Request) -> Transfer:
        if not is_loopback(request.remote or ""):
            raise Stop("forbidden", "A sign-in is taken only from this machine.", status=403)
        transfer = self._transfers.find(request.match_info["site"], bearer(request))
        if transfer is None:
            message = "The bridge does not know this link, so nothing was saved."
            raise Stop("forbidden", message, "Use the latest link, or start the transfer anew.", status=403)
        if not from_a_script(request, transfer.origins):
            raise _foreign(transfer)
        return transfer


async def _offer(request: web.Request) -> Offer:
    try:
        body = await read_body(request.clone(client_max_size=_OFFER_BYTES + 1))
    except Stop as stop:
        raise _too_large() if stop.status == 413 else stop from None
    if len(body) > _OFFER_BYTES:
        raise _too_large()
    try:
        return msgspec.convert(fields.document(body), Offer)
    except (msgspec.ValidationError, UnicodeError):  # its words could quote the body
        raise fields.invalid((), "does not have the fields of a sign-in") from None


def _too_large() -> Stop:
    return Stop("request_too_large", "That is far larger than a sign-in, so nothing was saved.", status=413)


def _foreign(transfer: Transfer) -> Stop:
    message = f"This page is not the {transfer.source.title} that the bridge uses, so nothing was saved."
    return Stop("forbidden", message, "Open the link as it was given.", status=403)
