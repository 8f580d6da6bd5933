"""OpenAI's Chat Completions."""

from functools import partial

from onceway._dialects import fields
from onceway._dialects.chat import request, response
from onceway._dialects.protocol import Dialect, Headers, Reading


def _read(body: bytes, headers: Headers) -> Reading:
    document = fields.document(body)
    asked = request.from_document(document, headers)
    return Reading(asked, partial(response.Completion, asked.model, request.wants_usage(document), headers))


DIALECT = Dialect(request.DIALECT, "/v1/chat/completions", _read, response.error)
