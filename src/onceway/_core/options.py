"""How a client wants its answer made, whatever its wire calls that."""

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Any

from msgspec import Struct, structs

from onceway._core.shapes import at

Terms = dict[str, Any]

_NUMBERS = ("temperature", "top_p", "top_k", "seed", "presence_penalty", "frequency_penalty")
_WORDS = ("verbosity", "service_tier")
# Step keys, receipts and `drop_fields` know an option by its terms, which are those of Chat Completions.
_TERMS = {
    **{name: (name,) for name in (*_NUMBERS, *_WORDS, "stop", "thinking", "search")},
    "max_output": ("max_tokens", "max_completion_tokens"),
    "effort": ("reasoning_effort",),
    "format": ("response_format",),
}


class Format(Struct, frozen=True):
    """The answer is to be JSON. Without a schema, any object."""

    schema: dict[str, Any] | None = None
    name: str = "answer"
    description: str | None = None
    strict: bool | None = None

    @property
    def described(self) -> dict[str, Any]:
        """Its fields as OpenAI's wires have them."""
        names = ("name", "description", "schema", "strict")
        return {name: value for name in names if (value := getattr(self, name)) is not None}


class Options(Struct, frozen=True, kw_only=True, dict=True):
    max_output: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    top_k: float | None = None
    seed: float | None = None
    presence_penalty: float | None = None
    frequency_penalty: float | None = None
    stop: tuple[str, ...] | None = None
    thinking: bool | None = None  # an order, where `effort` is a hint
    thinking_budget: int | None = None
    effort: str | None = None
    format: Format | None = None
    verbosity: str | None = None
    service_tier: str | None = None
    search: bool | None = None
    # The fields that came in terms already, exactly as they came. Some are known only to one server.
    given: Terms = {}

    @property
    def reasons(self) -> bool | None:
        """Whether reasoning is turned on or off."""
        if self.thinking is not None or self.effort is None:
            return self.thinking
        return self.effort != "none"

    @cached_property
    def terms(self) -> Terms:
        spelt = {
            names[0]: _spelt(field, value)
            for field, names in _TERMS.items()
            if (value := getattr(self, field)) is not None and self.given.keys().isdisjoint(names)
        }
        return self.given | spelt

    def without(self, terms: Collection[str]) -> "Options":
        left = {name: value for name, value in self.terms.items() if name not in terms}
        return structs.replace(of_terms(left), thinking_budget=self.thinking_budget)


_NONE = Options()


def of_terms(given: Terms) -> Options:
    """A value of another type than its option's is only in `given`."""
    if not given:
        return _NONE
    limits = [limit for name in _TERMS["max_output"] if type(limit := given.get(name)) is int]
    budget, effort = at(given, "thinking", "budget_tokens"), given.get("reasoning_effort")
    return Options(
        **{name: given[name] for name in _NUMBERS if type(given.get(name)) in (int, float)},
        **{name: given[name] for name in _WORDS if type(given.get(name)) is str},
        max_output=max(limits, default=None),
        stop=_stops(given.get("stop")),
        thinking=_switch(given.get("thinking")),
        thinking_budget=budget if type(budget) is int else None,
        effort=effort if isinstance(effort, str) else None,
        format=_format(given.get("response_format")),
        search=given["search"] if type(given.get("search")) is bool else None,
        given=given,
    )


def format_of(given: Mapping[str, Any]) -> Format:
    schema, name, about, strict = map(given.get, ("schema", "name", "description", "strict"))
    return Format(
        schema if isinstance(schema, dict) else None,
        name if isinstance(name, str) else "answer",
        about if isinstance(about, str) else None,
        strict if isinstance(strict, bool) else None,
    )


def _spelt(field: str, value: Any) -> object:
    match field, value:
        case "stop", _:
            return list(value)
        case "thinking", _:
            return {"type": "enabled" if value else "disabled"}
        case "format", Format(schema=None):
            return {"type": "json_object"}
        case "format", _:
            return {"type": "json_schema", "json_schema": value.described}
    return value


def _stops(value: object) -> tuple[str, ...] | None:
    stops = [value] if isinstance(value, str) else value if isinstance(value, list) else []
    return tuple(stop for stop in stops if isinstance(stop, str)) or None


def _switch(value: object) -> bool | None:
    match value:
        case bool():
            return value
        case {"type": str(mode)}:
            return mode != "disabled"
    return None


def _format(value: object) -> Format | None:
    match value:
        case {"type": "json_schema", "json_schema": dict(described)}:
            return format_of(described)
        case {"type": "json_object" | "json_schema"}:
            return Format()
    return None
