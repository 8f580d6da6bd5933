"""Which service an address belongs to, and where that service has each of its wires."""

from fnmatch import fnmatchcase
from itertools import takewhile
from urllib.parse import urlsplit

from onceway._providers.services.service import Service
from onceway._providers.services.table import SERVICES

_VERSIONED = ("chat", "responses")  # the wires whose SDKs take an address with /v1


def host_of(base_url: str) -> str:
    try:
        return urlsplit(base_url).hostname or ""
    except ValueError:
        return ""


def implied(base_url: str) -> str | None:
    """The name of the service whose host this is."""
    return next((name for name, service in SERVICES.items() if _is_at_home(service, base_url)), None)


def usual(service: Service, wire: str) -> str | None:
    if service.origin is None:
        return None
    if wire in service.apis:
        return service.origin + service.apis[wire].path
    root = service.origin + next(iter(service.apis.values())).path.removesuffix("/v1")
    return f"{root}/v1" if wire in _VERSIONED else root


def wire_at(service: Service, base_url: str) -> str:
    """The wire whose path this address has, or else the service's own."""
    fitting = [
        wire
        for wire, api in service.apis.items()
        if _path(base_url) == api.path or _ends_in(base_url, api.path)
    ]
    return max(fitting, key=lambda wire: len(service.apis[wire].path), default=next(iter(service.apis)))


def beside(service: Service, base_url: str, wire: str, other: str) -> str | None:
    """The address of another wire, given that of one. None for a gateway whose paths tell nothing."""
    base_url = base_url.rstrip("/")
    own, wanted = (service.apis[each].path.split("/") for each in (wire, other))
    shared = len([*takewhile(lambda pair: pair[0] == pair[1], zip(own, wanted, strict=False))])
    old, new = ("".join(f"/{step}" for step in steps[shared:]) for steps in (own, wanted))
    if _is_at_home(service, base_url) and own != wanted:
        return base_url.removesuffix(_path(base_url)) + service.apis[other].path
    return base_url.removesuffix(old) + new if _path(base_url).endswith(old) else None


def _is_at_home(service: Service, base_url: str) -> bool:
    host = host_of(base_url)
    # The cheap test comes first, since `fnmatchcase` compiles each pattern.
    return any(host.endswith(each.rpartition("*")[2]) and fnmatchcase(host, each) for each in service.hosts)


def _ends_in(base_url: str, path: str) -> bool:
    return bool(path) and _path(base_url).endswith(path)


def _path(base_url: str) -> str:
    return urlsplit(base_url).path.rstrip("/") if host_of(base_url) else ""
