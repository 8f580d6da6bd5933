"""Make credentials of what a person pasted, or of what their signed-in page holds."""

import re
from collections.abc import Mapping

from onceway._core.errors import Problem
from onceway._core.shapes import at, parsed
from onceway._providers.sites.signins import Credentials, is_cookie, is_token
from onceway._providers.sites.site import Site, Storage

_HEADER = re.compile(r"\A(?:authorization:\s*)?bearer(?:\s+|\Z)", re.IGNORECASE)
# What a browser's console shows for a token that is not there.
NOTHING = ("", "null", "undefined")


def from_text(site: Site, text: str) -> Credentials:
    """The token, and on a second line the refresh token. An error never quotes either."""
    text = text.strip()
    lines = [text] if text.startswith("{") else [line for line in text.splitlines() if line.strip()]
    tokens = [_bare(line.strip()) for line in lines]
    if not tokens or tokens[0] in NOTHING:
        raise Problem("No token was given, so nothing was saved. Sign in to the site, and copy its token.")
    if len(tokens) > 1 + site.renews:
        expected = "the token, and perhaps the refresh token on a second" if site.renews else "only the token"
        raise Problem(f"{len(tokens)} lines were given, so nothing was saved. Give one line: {expected}.")
    if not all(is_token(token) and not set(token) & set("\"'{};") for token in tokens):
        raise Problem(
            "That is not a token, so nothing was saved: a token is one word of printable ASCII, without "
            "quotes or braces. Copy it again, whole, and save any file of it as UTF-8."
        )
    refresh_token = tokens[1] if len(tokens) > 1 else None
    return Credentials(token=tokens[0], account=site.account_of(tokens[0]), refresh_token=refresh_token)


def from_page(
    site: Site, storage: Storage, cookies: Mapping[str, str], *, origin: str, user_agent: str
) -> Credentials | None:
    """None while nobody is signed in."""
    stored = site.stored(storage)
    if not isinstance(stored.token, str) or stored.token in NOTHING or not is_token(stored.token):
        return None
    kept = {name: value for name, value in cookies.items() if is_cookie(name, value)}
    refresh_token = kept.pop(site.refresh_cookie, None) if site.refresh_cookie else stored.refresh_token
    return Credentials(
        token=stored.token,
        account=stored.account or site.account_of(stored.token),
        refresh_token=str(refresh_token) if is_token(refresh_token) else None,
        expires_at=stored.expires_at,
        cookies=kept,
        user_agent=user_agent if user_agent.isascii() and user_agent.isprintable() else None,
        origin=origin,
    )


def _bare(line: str) -> str:
    """A token as people copy it: in quotes, as a header, or as the JSON that the page stores."""
    if len(line) > 1 and line[0] == line[-1] and line[0] in "\"'":
        line = line[1:-1].strip()
    if isinstance(stored := parsed(line), dict) and stored.keys() & {"value", "token"}:
        inner = at(stored, "value") or at(stored, "token")
        return inner if isinstance(inner, str) else ""
    return _HEADER.sub("", line)
