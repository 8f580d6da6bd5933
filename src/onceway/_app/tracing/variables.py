"""What the standard `OTEL_*` variables ask for. The SDK reads the rest of them itself."""

from collections.abc import Mapping
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from onceway._core.errors import Problem
from onceway._system import entry_points
from onceway._system.extras import install_command

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

Variables = Mapping[str, str]

_EXPORTERS = "opentelemetry_traces_exporter"  # the group of entry points
_OTLP = {"http/protobuf": "otlp_proto_http", "grpc": "otlp_proto_grpc"}


def of(env: Mapping[str, str]) -> Variables:
    """Empty unless they name an endpoint or an exporter, and leave tracing on."""
    given = {name: value.strip() for name, value in env.items() if name.startswith("OTEL_") and value.strip()}
    disabled = given.get("OTEL_SDK_DISABLED", "").lower() == "true"
    return given if _named(given) and not disabled else {}


def exporters(given: Variables) -> list["EntryPoint"]:
    """Raises Problem if one is not to be had."""
    installed, found = entry_points.in_group(_EXPORTERS), []
    for name in _named(given):
        if name == "otlp" and not (name := _OTLP.get(_otlp(given, "PROTOCOL") or "http/protobuf", "")):
            raise Problem(f"OTEL_EXPORTER_OTLP_PROTOCOL must be {' or '.join(_OTLP)}.")
        if name in installed:
            found.append(installed[name][0])
        elif name in ("console", *_OTLP.values()):
            raise Problem(f"Tracing needs the extra `otel`. Run `{install_command('otel')}`.")
        else:
            raise Problem(f"OTEL_TRACES_EXPORTER names `{name}`, and no such exporter is installed.")
    return found


def destination(given: Variables) -> str:
    """Without the endpoint's user, path and query, which may hold a key."""
    endpoint = _otlp(given, "ENDPOINT").split("://")[-1].partition("/")[0].partition("?")[0]
    place = endpoint.rpartition("@")[2] or "the usual port of this machine"
    return " and ".join(place if name.startswith("otlp") else name for name in _named(given))


def secrets(given: Variables) -> list[str]:
    found = []
    for header in _otlp(given, "HEADERS").split(","):
        value = header.partition("=")[2].strip("= ") or header.strip()
        found += [value, unquote(value), *unquote(value).split()[-1:]]
    endpoint = _otlp(given, "ENDPOINT")
    try:
        parts = urlsplit(endpoint)
    except ValueError:
        return [*found, endpoint]
    return [*found, parts.netloc.rpartition("@")[0], parts.query]


def _named(given: Variables) -> list[str]:
    names = given.get("OTEL_TRACES_EXPORTER") or ("otlp" if _otlp(given, "ENDPOINT") else "")
    return [name for name in dict.fromkeys(names.lower().replace(",", " ").split()) if name != "none"]


def _otlp(given: Variables, setting: str) -> str:
    return given.get(f"OTEL_EXPORTER_OTLP_TRACES_{setting}") or given.get(f"OTEL_EXPORTER_OTLP_{setting}", "")
