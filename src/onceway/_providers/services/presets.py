"""A provider's table, with what its service says for each key that the user left out."""

from collections.abc import Mapping
from typing import Any

from onceway._providers.http import is_loopback
from onceway._providers.services import addresses
from onceway._providers.services.table import SERVICES

KINDS = {"chat": "openai", "responses": "responses", "messages": "anthropic", "gemini": "gemini"}  # by wire
WIRES = {kind: wire for wire, kind in KINDS.items()}

_KEY_HEADERS = frozenset({"authorization", "api-key", "x-api-key", "x-goog-api-key"})


def filled(table: Mapping[str, Any]) -> dict[str, Any]:
    """A value of the wrong type is left for the check of the settings to name."""
    base_url = given if isinstance(given := table.get("base_url"), str) else ""
    name, kind = table.get("service") or addresses.implied(base_url), table.get("kind")
    if name not in list(SERVICES) or kind not in (None, *WIRES):
        return dict(table)
    service = SERVICES[str(name)]
    wire = (
        WIRES[kind]
        if kind
        else addresses.wire_at(service, base_url)
        if base_url
        else next(iter(service.apis))
    )
    base_url = base_url or addresses.usual(service, wire) or ""
    is_free = service.free_on_loopback and is_loopback(addresses.host_of(base_url))
    preset = {
        "service": name,
        "kind": KINDS[wire],
        "base_url": base_url,
        "api_key_env": None if _has_key_header(table) else service.key_env,
        "price_list": "free" if is_free else service.price_list,
        "choose_wire": kind is None,
    }
    return {key: value for key, value in preset.items() if value} | dict(table)


def _has_key_header(table: Mapping[str, Any]) -> bool:
    headers = table.get("headers")
    return isinstance(headers, dict) and not _KEY_HEADERS.isdisjoint(map(str.lower, headers))
