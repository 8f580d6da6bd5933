"""One tool's schema, compiled. Every answer takes time and memory linear in the arguments."""

import threading
from functools import cached_property
from typing import Any

import jsonschema_rs

from onceway._toolcalls import effort, patterns, schemas
from onceway._toolcalls.relax import relax
from onceway._toolcalls.schemas import Schema

# Schemas that name no draft, or one of their own, are written to any of these.
_FALLBACKS = (
    jsonschema_rs.Draft202012Validator,
    jsonschema_rs.Draft7Validator,
    jsonschema_rs.Draft4Validator,
)
_DRAFTS = {
    jsonschema_rs.Draft4Validator: jsonschema_rs.Draft4,
    jsonschema_rs.Draft6Validator: jsonschema_rs.Draft6,
    jsonschema_rs.Draft7Validator: jsonschema_rs.Draft7,
    jsonschema_rs.Draft201909Validator: jsonschema_rs.Draft201909,
    jsonschema_rs.Draft202012Validator: jsonschema_rs.Draft202012,
}
_REFUSED = (ValueError, jsonschema_rs.ReferencingError)
_ADDRESS = "https://tool.invalid/schema"  # only a name: nothing is fetched
# Under these, a pattern that passes for want of an answer can make the whole fail.
_INVERTING = ("not", "oneOf", "if", "maxContains")
_MOST_FIELDS_TRIED = 64


class Unusable(Exception):
    """The validator's words for what is wrong with a schema."""


def compiles(schema: Schema) -> bool:
    """As it stands, with nothing relaxed."""
    try:
        jsonschema_rs.validator_for(schema, offline=True)
    except _REFUSED:
        return False
    return True


class Checker:
    def __init__(self, schema: Schema) -> None:
        """Takes the schema over, and may change it."""
        self.changes: list[str] = []
        self._schema = schema
        self._rationed = patterns.Rationed()
        self._lock = threading.Lock()  # the ration is for one question at a time
        self._options: dict[str, Any] = {
            "offline": True,
            "validate_formats": False,
            "pattern_options": patterns.LINEAR,
        }
        try:
            self._validator = jsonschema_rs.validator_for(schema, **self._options)
        except _REFUSED:
            self._validator = self._relaxed()

    def accepts(self, arguments: Schema) -> bool:
        return self._passes(self._validator, arguments)

    def accepts_fields(self, arguments: Schema) -> bool:
        """Whether each value suits its field, whatever the other arguments are."""
        return self._by_field is None or self._passes(self._by_field, arguments)

    def explain(self, arguments: Schema) -> tuple[list[str | int], str]:
        """Where and how arguments that were not accepted go wrong."""
        if effort.can_explain(self._schema, arguments):
            try:
                with self._lock:
                    self._rationed.begin()
                    self._validator.validate(arguments)
            except jsonschema_rs.ValidationError as error:
                return error.instance_path, error.message
        for field in list(arguments)[:_MOST_FIELDS_TRIED]:
            if not self.accepts_fields({field: arguments[field]}):
                return [field], "the value, or something within it, does not meet the field's schema"
        return [], "the arguments do not meet the schema"

    def _passes(self, validator: jsonschema_rs.Validator, arguments: Schema) -> bool:
        with self._lock:
            self._rationed.begin()
            return validator.is_valid(arguments) or (self._rationed.in_doubt and self._inverts)

    def _relaxed(self) -> jsonschema_rs.Validator:
        self.changes = relax(self._schema)
        self._options["keywords"] = {patterns.Rationed.KEYWORD: self._rationed.keyword()}
        try:
            return jsonschema_rs.validator_for(self._schema, **self._options)
        except _REFUSED as error:
            reason = str(error).partition("\n")[0]
        self._schema.pop("$schema", None)
        for draft in _FALLBACKS:
            try:
                return draft(self._schema, **self._options)
            except _REFUSED:
                continue
        raise Unusable(reason)

    @cached_property
    def _inverts(self) -> bool:
        return any(word in schema for schema in schemas.every(self._schema) for word in _INVERTING)

    @cached_property
    def _by_field(self) -> jsonschema_rs.Validator | None:
        kind = type(self._validator)
        try:
            registry = jsonschema_rs.Registry([(_ADDRESS, self._schema)], draft=_DRAFTS[kind])
            return kind(schemas.fields_alone(self._schema, _ADDRESS), registry=registry, **self._options)
        except _REFUSED:
            return None
