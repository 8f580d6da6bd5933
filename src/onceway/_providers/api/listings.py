"""Read a server's list of models to its last page. Every wire's shape is taken, and every server's keys."""

from collections.abc import Iterator
from urllib.parse import urlencode

from onceway._core.scrub import unmistakable
from onceway._core.shapes import at
from onceway._providers.api.endpoint import Endpoint, LookupFailed
from onceway._providers.api.settings import is_model_id
from onceway._providers.protocol import Model
from onceway._wire.counts import count
from onceway._wire.fields import Json

Entries = dict[str, Json]  # by id

_MOST_PAGES = 200
_WINDOWS = (
    "max_input_tokens",  # Anthropic
    "inputTokenLimit",  # Gemini
    "context_length",  # OpenRouter, Together
    "context_window",  # Groq
    "max_context_length",  # Mistral
    "max_model_len",  # vLLM
    "meta.n_ctx",  # llama.cpp
)
_OUTPUTS = ("max_tokens", "outputTokenLimit", "max_completion_tokens", "top_provider.max_completion_tokens")
_EFFORTS = ("low", "medium", "high", "xhigh", "max")


async def entries(endpoint: Endpoint, url: str, prefix: str) -> Entries:
    """Raises LookupFailed. An id goes to clients as it is, so one that holds a key is left out."""
    secrets = unmistakable(endpoint.secrets)
    found: Entries = {}
    asked = [url]
    while len(asked) <= _MOST_PAGES:
        page = await endpoint.look_up(asked[-1])
        for name, entry in _named(page):
            if is_model_id(model := name.removeprefix(prefix)) and not any(key in model for key in secrets):
                found[model] = entry
        if not (cursor := _next_page(page)) or (following := f"{url}?{urlencode(cursor)}") in asked:
            return found
        asked.append(following)
    raise LookupFailed(200, "its list of models has no end")


def described(model: str, entry: Json) -> Model:
    efforts = at(entry, "capabilities", "effort")
    return Model(
        model,
        images=_takes_images(entry),
        context_window=count(entry, *_WINDOWS) or None,
        max_output=count(entry, *_OUTPUTS) or None,
        reasoning_levels=tuple(level for level in _EFFORTS if at(efforts, level, "supported")),
    )


def _named(page: object) -> Iterator[tuple[str, Json]]:
    match page:
        case {"data": list(listed)} | list(listed):
            yield from ((e["id"], e) for e in listed if isinstance(at(e, "id"), str))
        case {"models": list(listed)}:
            usable = (e for e in listed if isinstance(at(e, "name"), str) and _generates(e))
            yield from ((e["name"].removeprefix("models/"), e) for e in usable)
        case {"data": None}:  # Ollama, before its first model is pulled
            return
        case _:
            raise LookupFailed(200, "its answer is not a list of models")


def _next_page(page: object) -> dict[str, str] | None:
    match page:
        case {"has_more": True, "last_id": str(last)} if last.isprintable():
            return {"after_id": last}
        case {"nextPageToken": str(token)} if token and token.isprintable():
            return {"pageToken": token}
    return None


def _generates(entry: Json) -> bool:
    methods = entry.get("supportedGenerationMethods")
    return not isinstance(methods, list) or "generateContent" in methods


def _takes_images(entry: Json) -> bool:
    """Yes, unless it is said otherwise."""
    if isinstance(modalities := at(entry, "architecture", "input_modalities"), list):
        return "image" in modalities
    return at(entry, "capabilities", "vision") is not False
