"""Changes to a request's fields that one service needs. Each is noted on the receipt."""

import re
from collections.abc import Iterator, Mapping, Sequence
from enum import Flag, auto
from typing import Any

from msgspec import Struct

from onceway._core import jsonio
from onceway._core.messages import Request
from onceway._core.prompts import Prompt
from onceway._core.shapes import at
from onceway._wire import forwarding
from onceway._wire.fields import Json


class When(Flag):
    ALWAYS = 0
    CONVERTED = auto()  # the client spoke another wire
    TOOLS = auto()
    FORCED_CALL = auto()
    MAY_THINK = auto()  # the client has not turned reasoning off
    THINKING_ON = auto()
    THINKING_OFF = auto()
    THINKING_UNSAID = auto()
    # The client said so in words that are not this wire's own: on another wire, or with `thinking`.
    TURNED_ON = auto()
    TURNED_OFF = auto()


class Case(Struct, frozen=True, kw_only=True):
    models: str = ""  # a pattern for the start of their ids
    when: When = When.ALWAYS  # all of these hold

    def covers(self, model: str, facts: When) -> bool:
        return self.when in facts and re.match(self.models, model) is not None


class Rule(Case, frozen=True, kw_only=True):
    """Its parts apply in this order. A name that gets a value may have a dot. The client's own value wins."""

    drop: tuple[str, ...] = ()
    only: Mapping[str, tuple[object, ...]] = {}  # each is dropped unless it has one of these values
    values: Mapping[str, Mapping[str, str]] = {}  # for a field, what to send in place of each value
    rename: Mapping[str, str] = {}
    add: Mapping[str, object] = {}
    roles: Mapping[str, str] = {}  # in a forwarded history; the bridge itself writes only the standard ones


def facts_of(asked: Prompt | Request, *, converted: bool) -> When:
    reasons, choice = asked.options.reasons, asked.tool_choice
    foreign = converted or "thinking" in asked.options.given
    holding = {
        When.CONVERTED: converted,
        When.TOOLS: bool(asked.tools),
        When.FORCED_CALL: choice is not None and choice.mode in ("required", "named"),
        When.MAY_THINK: reasons is not False,
        When.THINKING_ON: reasons is True,
        When.THINKING_OFF: reasons is False,
        When.THINKING_UNSAID: reasons is None,
        When.TURNED_ON: foreign and reasons is True,
        When.TURNED_OFF: foreign and reasons is False,
    }
    return When(sum(fact.value for fact, holds in holding.items() if holds))


def apply(rules: Sequence[Rule], prompt: Prompt, fields: Json) -> list[str]:
    """Changes `fields`, but none of its values, which are shared with the client's request. Returns notes."""
    facts = facts_of(prompt, converted=prompt.original is None)
    return [
        note for rule in rules if rule.covers(prompt.model, facts) for note in _apply(rule, prompt, fields)
    ]


def _apply(rule: Rule, prompt: Prompt, fields: Json) -> Iterator[str]:
    refused = [name for name, taken in rule.only.items() if _value(fields, name) not in taken]
    for name in (*rule.drop, *refused):
        if name in fields:
            del fields[name]
            yield f"dropped `{name}`, which this model does not take here"
    for name, instead in rule.values.items():
        if isinstance(given := _value(fields, name), str) and given in instead:
            outer, _, inner = name.partition(".")
            fields[outer] = _value(fields, outer) | {inner: instead[given]} if inner else instead[given]
            yield f'sent `{name}` as "{instead[given]}", since this model does not take "{given}" here'
    for name, new in rule.rename.items():
        if name in fields:
            value = fields.pop(name)
            sent = value is not None and _put(fields, new, value)
            yield (
                f"sent `{name}` as `{new}`"
                if sent
                else f"dropped `{name}`, which this provider calls `{new}`"
            )
    for name, value in rule.add.items():
        if _put(fields, name, value):
            yield f"added `{name}`: {jsonio.dumps(value).decode()}"
    for role, new in rule.roles.items():
        given = prompt.original.document["messages"] if prompt.original else ()
        if any(entry.get("role") == role for entry in given) and _change_role(fields, role, new):
            yield f"sent the role `{role}` as `{new}`"


def _put(fields: Json, name: str, value: object) -> bool:
    """False if the client has set it."""
    outer, _, inner = name.partition(".")
    given = _value(fields, outer)
    if not inner:
        fields[outer] = value if given is None else given
        return given is None
    fields[outer] = dict(given) if isinstance(given, dict) else {}
    return _put(fields[outer], inner, value)


def _value(fields: Json, name: str) -> Any:
    outer, *inner = name.split(".")
    return at(forwarding.decoded(fields.get(outer)), *inner)


def _change_role(fields: Json, role: str, new: str) -> bool:
    entries = list(forwarding.entries_of(fields["messages"]))
    places = [place for place, entry in enumerate(entries) if forwarding.role_of(entry) == role]
    for place in places:
        entries[place] = forwarding.decoded(entries[place]) | {"role": new}
    fields["messages"] = entries
    return bool(places)
