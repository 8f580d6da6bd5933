"""Google's `generateContent`, which Gemini CLI speaks."""

from functools import partial

from msgspec import structs

from onceway._wire.gemini import names, routes
from onceway._wire.gemini.errors import error
from onceway._wire.gemini.read_reply import GeminiReply
from onceway._wire.gemini.read_request import read
from onceway._wire.gemini.write_request import GeminiRequests, to_count
from onceway._wire.protocol import Api, Headers, Wire
from onceway._wire.quirks import Quirks


def _credentials(key: str) -> Headers:
    return {routes.KEY_HEADER: key} if key else {}


API = Api(
    quirks=Quirks(
        tool_names=r"[A-Za-z_][A-Za-z0-9_.:-]{0,63}",
        attachments=frozenset({"image", "audio", "file", "file by address"}),
    ),
    request_writer=GeminiRequests,
    reply_builder=GeminiReply,
    credentials=_credentials,
    models_path=routes.MODELS,
    to_count=to_count,
    issued_keys=names.SIGNATURE_KEYS,
    signs_reasoning=True,
)

WIRE = Wire(names.WIRE, routes.MODELS, names.HISTORY, partial(read, routes.Route()), error, API)


def at(route: routes.Route, wire: Wire = WIRE) -> Wire:
    """The wire for the requests to one path."""
    return structs.replace(wire, from_document=partial(read, route))
