"""The userscript, made out for one bridge."""

import json
import re
from collections.abc import Iterable
from importlib import resources
from urllib.parse import urlsplit

from onceway._core.errors import Problem
from onceway._core.settings import ProviderSettings
from onceway._providers.http import is_loopback
from onceway._providers.sites.site import SiteSettings, check_origin, origin_of
from onceway._providers.sites.transfer.offers import SOURCES

NAME = "sign-in-transfer"

_SITES = ("https://chat.deepseek.com", "https://www.kimi.com", "https://www.kimi.ai")
_MATCH = "// @match        {}\n"


def scripts(bridge_origin: str, providers: Iterable[ProviderSettings] = ()) -> dict[str, str]:
    """Each script's name, and its text. The text holds no secret."""
    host = _host(bridge_origin)
    text = (resources.files(__package__) / f"{NAME}.user.js").read_text(encoding="utf-8")
    text = text.replace("BRIDGE_HOST", host).replace('"BRIDGE_ORIGIN"', json.dumps(origin_of(bridge_origin)))
    matches = "".join(map(_MATCH.format, _patterns(providers)))
    return {NAME: text.replace(_MATCH.format("SITE_PATTERN"), matches)}


def _patterns(providers: Iterable[ProviderSettings]) -> Iterable[str]:
    """The sites, and wherever a provider's `base_url` makes its link lead. A pattern has no port."""
    able = [each for each in providers if isinstance(each, SiteSettings) and each.kind in SOURCES]
    origins = (*_SITES, *(origin for each in able for origin in each.origins))
    return dict.fromkeys(re.sub(r":\d+$", "", origin) + "/*" for origin in origins)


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
