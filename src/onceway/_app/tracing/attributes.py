"""What a span says, by OpenTelemetry's conventions for generative AI.

As in the log: names, numbers and codes, and never a prompt, a reply, a credential or a provider's words.
"""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from onceway._core.options import Options
from onceway._core.scrub import scrub
from onceway._engine.admission import Answer
from onceway._engine.routed import Incoming, RoutedRequest, Target
from onceway._ledger.bookings import Booking
from onceway._store.attempts import Attempt

Attributes = dict[str, Any]

OPERATION, MODEL, ERROR = "gen_ai.operation.name", "gen_ai.request.model", "error.type"

# By service or kind, where the conventions have another name for it.
_PROVIDERS = {
    "azure": "azure.ai.openai",
    "deepseek-api": "deepseek",
    "gemini": "gcp.gemini",
    "mistral": "mistral_ai",
    "responses": "openai",
    "xai": "x_ai",
}
_OPTIONS = {
    "max_tokens": "max_output",
    **{name: name for name in ("temperature", "top_p", "top_k", "presence_penalty", "frequency_penalty")},
    "seed": "seed",
}
_USAGE = {
    "input_tokens": "input_tokens",
    "output_tokens": "output_tokens",
    "cache_read.input_tokens": "cache_hit_tokens",
    "cache_write.input_tokens": "cache_write_tokens",
    "cache_creation.input_tokens": "cache_write_tokens",  # its name in the conventions' Python package
    "reasoning.output_tokens": "reasoning_tokens",
}
_NAME = re.compile(r"[\w.:/@+\[\]-]{1,200}", re.ASCII)


def of_request(incoming: Incoming) -> Attributes:
    return _known(
        {
            OPERATION: _operation(incoming.wire),
            "gen_ai.request.stream": incoming.request.stream,
            "onceway.wire": incoming.wire,
            "onceway.agent": incoming.agent and incoming.agent.name,
        }
    )


def of_step(routed: RoutedRequest, target: Target, step: str, answer: Answer | None) -> Attributes:
    """Usage and cost stand on attempts alone, so that a sum over spans counts them once."""
    return _known(
        {
            **_asked(routed, target, routed.request.model),
            "gen_ai.response.finish_reasons": answer and [answer.reply.finish],
            "onceway.step": step or None,
            "onceway.attempt": answer and answer.attempt,
            "onceway.replayed": answer and answer.replayed,
        }
    )


def of_attempt(
    routed: RoutedRequest, attempt: Attempt, booking: Booking | None, status: int | None
) -> Attributes:
    target = routed.targets[attempt.target]
    address = urlsplit(getattr(target.provider.settings, "base_url", None) or "")
    return _known(
        {
            OPERATION: _operation(target.provider.settings.kind),
            **_asked(routed, target, attempt.model),
            **_options(routed.options(target)),
            **(_booked(booking, target) if booking else {}),
            "server.address": address.hostname,
            "server.port": address.port or {"http": 80, "https": 443}.get(address.scheme),
            "http.response.status_code": status,
            ERROR: attempt.code,
            "onceway.step": attempt.step,
            "onceway.attempt": attempt.id,
            "onceway.purpose": attempt.purpose.value,
            "onceway.state": attempt.state.value,
            "onceway.waited": attempt.sent_at and attempt.sent_at - attempt.created_at,
        }
    )


def span_name(attributes: Mapping[str, Any]) -> str:
    return f"{attributes[OPERATION]} {attributes.get(MODEL, '')}".rstrip()


def _asked(routed: RoutedRequest, target: Target, model: str) -> Attributes:
    settings = target.provider.settings
    provider = getattr(settings, "service", None) or settings.kind
    return {
        MODEL: _name(model, target),
        "gen_ai.provider.name": _PROVIDERS.get(provider, provider),
        "gen_ai.conversation.id": _name(routed.request.session, target),
        "onceway.provider": target.provider.name,
    }


def _options(options: Options) -> Attributes:
    numbers = {f"gen_ai.request.{name}": getattr(options, field) for name, field in _OPTIONS.items()}
    # One that 64 bits cannot hold would spoil its whole batch.
    return {name: number for name, number in numbers.items() if number is not None and abs(number) < 2**63}


def _booked(booking: Booking, target: Target) -> Attributes:
    booked: Attributes = {"gen_ai.response.model": _name(booking.reported_model, target)}
    if booking.usage:
        booked |= {f"gen_ai.usage.{name}": getattr(booking.usage, field) for name, field in _USAGE.items()}
    if cost := booking.cost:
        booked["onceway.cost.amount"] = float(cost.amount)
        booked |= {"onceway.cost.currency": cost.currency, "onceway.cost.basis": cost.basis}
    return booked


def _operation(wire: str) -> str:
    return "generate_content" if wire == "gemini" else "chat"


def _name(text: str | None, target: Target) -> str | None:
    """A client or a provider may put any words where a name belongs."""
    plain = text and _NAME.fullmatch(text) and scrub(text, target.provider.adapter.secrets()) == text
    return text if plain else None


def _known(attributes: Attributes) -> Attributes:
    return {name: value for name, value in attributes.items() if value is not None}
