"""What an API's error means, whatever its wire.

A status alone says too little: an empty balance may be a 429, a bad key a 400, and either may come inside a
200. The signs are specific enough to hold for every server, so a gateway in between changes nothing.
"""

import re
from collections.abc import Iterator
from typing import Any, Literal

from msgspec import Struct

from onceway._core.shapes import at

ErrorClass = Literal[
    "overflow",
    "key",
    "balance",
    "quota",
    "busy",
    "bad_request",  # a resend would meet the same
    "malformed_call",  # the model generated it, and the provider could not read it
    "spent_limit",  # the model generated up to the output limit
]


class _Signs(Struct, frozen=True):
    means: ErrorClass
    labels: str = ""  # a pattern for the whole of a code, type, status or reason
    words: str = ""  # a pattern to be found in the message
    statuses: tuple[int, ...] = ()


OVERFLOW = (
    r"context_length_exceeded|exceeds the context window|input tokens exceed the configured limit"  # OpenAI
    r"|maximum context length"  # OpenAI, DeepSeek, vLLM, OpenRouter, Mistral
    r"|(?:longer than|exceeds) the maximum model length|exceeds model's maximum context"  # vLLM
    r"|the model's context length is only"  # vLLM
    r"|exceed_context_size|exceeds the available context size|context size has been exceeded"  # llama.cpp
    r"|larger than the max context size"  # llama.cpp
    r"|exceed(?:s|ed)? (?:the )?(?:max )?context (?:length|limit)"  # Ollama, Anthropic
    r"|prompt (?:is )?too long"  # the same two
    r"|longer than the (?:model's )?context length"  # Ollama, SGLang, Together
    r"|input is too long|input token count.{0,40}exceeds the maximum"  # Bedrock, Gemini
    r"|too_many_prompt_tokens|total length of all messages is too long"  # Perplexity
    r"|maximum prompt length|reduce the length of the messages"  # xAI, Groq
    r"|current length is \d+ while limit is|exceeded model token limit"  # Cerebras, Moonshot
    r"|prompt exceeds max length|range of input length should be"  # Z.ai, DashScope
    r"|context window exceeds limit|greater than the context length"  # MiniMax, LM Studio
    r"|`inputs` tokens \+ `max_new_tokens` must be <="  # Together
)

# The first that fits wins.
_SIGNS = (
    _Signs(
        "malformed_call",
        labels=r"tool_use_failed|output_parse_failed|json_validate_failed",  # Groq
        words=r"\Aerror parsing tool call|\AFailed to parse input at pos",  # Ollama, llama.cpp
    ),
    _Signs("spent_limit", words=r"could not finish the (?:message|tool call) because max_tokens"),  # OpenAI
    _Signs("overflow", labels=r"1261", words=OVERFLOW),
    _Signs(
        "balance",
        labels=r"billing_error|billing_not_active|insufficient_(?:balance|credits|funds)|Arrearage"
        r"|exceeded_current_quota_error|1113|base_resp 1008",  # Moonshot, Z.ai, MiniMax
        words=r"insufficient (?:balance|credits|funds)|credit balance is too low|credits are depleted"
        r"|used all available credits",
        statuses=(402,),
    ),
    _Signs(
        "quota",
        labels=r"insufficient_quota|\w+_spend_limit_reached|(?:usage|billing_hard)_limit_reached"
        r"|\w+PerDay[\w-]*|130[89]|13[12]\d|base_resp 2056",  # Gemini, Z.ai, MiniMax
        words=r"reached your (?:specified (?:workspace )?API|hourly|daily|weekly|session) usage limit"
        r"|per day limit exceeded|free-models-per-day|exceeded its monthly spending cap|key limit exceeded",
    ),
    _Signs(
        "key",
        labels=r"authentication_error|API_KEY_INVALID|UNAUTHENTICATED|(?:invalid|wrong)_api_key"
        r"|base_resp (?:1004|2049)",
        words=r"(?:incorrect|invalid|check the) api.key|api key (?:is )?(?:not valid|invalid|expired)",
        statuses=(401,),
    ),
    _Signs("busy", statuses=(429, 503, 529)),
    # These two servers give a 500 at once, before they generate.
    _Signs(
        "bad_request",
        words=r"\A(?:image|audio) input is not supported|Jinja Exception"
        r"|\AFailed to parse (?:tools|tool call arguments|messages)"  # llama.cpp
        r'|\Ainvalid JSON schema in format|\Aoption "\w+" must be of type'
        r"|missing data required for image input"
        r"|\Amodel requires more system memory|\Aunable to load model",  # Ollama
    ),
)
# Inside a 200, these stand in for a status.
_SIGNS_IN_A_REPLY = (
    _Signs(
        "busy",
        labels=r"overloaded_error|server_is_overloaded|slow_down|rate_limit_(?:error|exceeded)"
        r"|too_many_requests"
        r"|RESOURCE_EXHAUSTED|UNAVAILABLE|Throttling[\w.]*|limit_requests|130[235]|base_resp 10(?:02|39)",
        words=r"\boverloaded\b|rate.limit|too many requests",
    ),
    _Signs(
        "bad_request",
        labels=r"invalid_request(?:_error)?|invalid_prompt|INVALID_ARGUMENT|base_resp 2013",
        statuses=(400, 403, 404, 413, 422),
    ),
)
_LABELS = ("code", "type", "status", "reason", "quotaId", "error_code")
# A validation error quotes the request, and a prompt may hold any words at all.
_QUOTES_REQUEST = re.compile(r"""['"]loc['"]:|input_value=""")
_WAIT = re.compile(r"(\d{1,9}(?:\.\d{1,9})?)s", re.ASCII)
_DEPTH = 4


def of_answer(status: int, document: object, words: str) -> ErrorClass | None:
    """For an HTTP error. `document` is its body, decoded if it is JSON, and `words` its message."""
    return _first(_SIGNS, status, document, words)


def of_reply(document: object, words: str) -> ErrorClass | None:
    """For an error inside a 200. `document` is the event or the body that holds it."""
    statuses = (int(label) for label in _labels(document) if re.fullmatch(r"[45]\d\d", label))
    return _first((*_SIGNS, *_SIGNS_IN_A_REPLY), next(statuses, 200), document, words)


def wait_in(document: object) -> float | None:
    """Gemini names its wait in the body."""
    delays = (str(part.get("retryDelay")) for part in _parts(error_in(document), _DEPTH))
    return next((float(found[1]) for delay in delays if (found := _WAIT.fullmatch(delay))), None)


def error_in(document: object) -> object:
    """The part of a body or an event that is about the error."""
    match document:
        case [dict() as first, *_]:
            return error_in(first)
        case {"error": dict() as error} | {"response": {"error": dict() as error}}:
            return error
        case {"choices": [{"error": dict() as error}, *_]}:
            return error
    return document


def _first(table: tuple[_Signs, ...], status: int, document: object, words: str) -> ErrorClass | None:
    labels = list(_labels(document))
    words = "" if _QUOTES_REQUEST.search(words) else words
    for signs in table:
        if (
            status in signs.statuses
            or (signs.labels and any(re.fullmatch(signs.labels, label) for label in labels))
            or (signs.words and re.search(signs.words, words, re.IGNORECASE))
        ):
            return signs.means
    return None


def _labels(document: object) -> Iterator[str]:
    if code := at(document, "base_resp", "status_code"):  # MiniMax, whose numbers others use too
        yield f"base_resp {code}"
    for part in _parts(error_in(document), _DEPTH):
        yield from (str(label) for key in _LABELS if isinstance(label := part.get(key), str | int))


def _parts(error: object, depth: int) -> Iterator[dict[str, Any]]:
    if isinstance(error, list) and depth:
        yield from (part for each in error for part in _parts(each, depth - 1))
    elif isinstance(error, dict):
        yield error
        for key in ("details", "violations"):
            yield from _parts(error.get(key), depth - 1) if depth else ()
