"""Gemini's paths, which say what the other wires say in the body: the model, and whether to stream."""

import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import quote

MODELS = "/v1beta/models"
KEY_HEADER = "x-goog-api-key"
WHOLE, STREAM, COUNT = "generateContent", "streamGenerateContent", "countTokens"

_OWN = re.compile(r"/v1beta(?:/.*)?|/v1/models/.+:[a-z]+[A-Z]\w+")


class Route(NamedTuple):
    model: str = ""
    stream: bool = False
    events: bool = True  # False: a stream is one JSON array


def is_own(path: str, headers: Mapping[str, str]) -> bool:
    """`/v1/models` is every wire's, so there the key's header tells."""
    return bool(_OWN.fullmatch(path)) or (path.startswith("/v1/models") and KEY_HEADER in headers)


def resource(model: str) -> str:
    return f"models/{model.removeprefix('models/')}"


def path_of(model: str, action: str) -> str:
    return f"/v1beta/{quote(resource(model), safe='/@')}:{action}{'?alt=sse' if action == STREAM else ''}"
