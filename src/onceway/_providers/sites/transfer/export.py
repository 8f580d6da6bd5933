"""The userscript, made out for one bridge."""

import json
from importlib import resources
from urllib.parse import urlsplit

from onceway._core.errors import Problem
from onceway._providers.http import is_loopback
from onceway._providers.sites.site import check_origin, origin_of

NAME = "sign-in-transfer"


def scripts(bridge_origin: str) -> dict[str, str]:
    """Each script's name, and its text. The text holds no secret."""
    host = _host(bridge_origin)
    text = (resources.files(__package__) / f"{NAME}.user.js").read_text(encoding="utf-8")
    text = text.replace("BRIDGE_HOST", host).replace('"BRIDGE_ORIGIN"', json.dumps(origin_of(bridge_origin)))
    return {NAME: text}


def _host(origin: str) -> str:
    try:
        check_origin(origin, "origin")
        host = urlsplit(origin).hostname or ""
    except ValueError:
        host = ""
    if not is_loopback(host):
        raise Problem(
            f"A sign-in goes only to a bridge on loopback, such as http://127.0.0.1:8000, not to {origin}."
        )
    return f"[{host}]" if ":" in host else host
