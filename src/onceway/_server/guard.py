"""Who may ask: the Host, the Origin and the token of every request."""

import hmac
import ipaddress
import re
from collections.abc import Sequence
from functools import lru_cache
from urllib.parse import urlsplit

from aiohttp import web
from msgspec import Struct

from onceway._core import clients
from onceway._core.clients import OWNER
from onceway._core.errors import Stop
from onceway._providers.http import is_loopback
from onceway._store import tokens
from onceway._store.writer import Writer

CLIENT = web.RequestKey("client", str)  # whose token it is, on the routes that clients call
# A script in the user's browser calls these. Each checks its own origin and its own secret.
_FROM_A_PAGE = re.compile(r"/browser/.+|/session/[^/]+/capture")
# The dashboard's routes take no token. They check the pass that `onceway dashboard` gives a browser.
_DASHBOARD = re.compile(r"/|/dashboard/.+")
_KEY_HEADERS = ("x-api-key", "x-goog-api-key")
_MANAGERS = ("chrome-extension://", "moz-extension://", "safari-web-extension://")


class Guard(Struct, frozen=True):
    api_token: str
    admin_token: str
    public: bool = False  # bound beyond loopback
    hosts: frozenset[str] = frozenset()  # more names that the bridge is reached by
    line_token: str = ""  # opens the status line's route alone

    async def check(self, request: web.BaseRequest, store: Writer) -> None:
        host = request.headers.get("Host", "")
        if not _is_ours(host, self.hosts, self.public):
            raise _forbidden(
                "The `Host` of this request is not this bridge's.", "Use its address, such as 127.0.0.1."
            )
        if _FROM_A_PAGE.fullmatch(request.path):
            return
        origin = request.headers.get("Origin")
        if origin is not None and origin.lower() not in _own_origins(host.lower()):
            raise _forbidden(
                "The `Origin` of this request is another site.", "Call the bridge from a program."
            )
        if request.path == "/healthz" or _DASHBOARD.fullmatch(request.path):
            return
        given = bearer(request), *(request.headers.get(name, "").strip() for name in _KEY_HEADERS)
        if request.path == "/admin/line" and self.line_token and _includes(given, self.line_token):
            return
        if request.path.startswith("/admin/") or request.path == "/metrics":
            if not _includes(given, self.admin_token):
                raise _forbidden(
                    "This route needs the admin token.", "It is in the file `admin-token` in the home."
                )
        else:
            request[CLIENT] = OWNER if _includes(given, self.api_token) else await _holder(given, store)


@lru_cache(maxsize=16)
def _is_ours(host: str, names: frozenset[str], public: bool) -> bool:
    """A page can point a name of its own at this machine, so names are checked. Addresses cannot lie."""
    try:
        parts = urlsplit(f"//{host}")
        name = parts.hostname or ""
        if parts.netloc != host or "@" in host or parts.port == 0:
            return False
        return is_loopback(name) or name in names or (public and bool(ipaddress.ip_address(name)))
    except ValueError:
        return False


def _own_origins(host: str) -> tuple[str, ...]:
    """Beyond loopback, a browser may well reach the bridge through TLS that stands in front of it."""
    plain = f"http://{host}"
    return (plain,) if is_loopback(urlsplit(plain).hostname or "") else (plain, f"https://{host}")


def bearer(request: web.BaseRequest) -> str:
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else ""


def from_a_script(request: web.BaseRequest, origins: Sequence[str]) -> bool:
    """A script manager makes the call for a userscript. It gives its own origin, the page's, or none."""
    origin = request.headers.get("Origin")
    return origin is None or origin in origins or origin.startswith(_MANAGERS)


def _includes(given: Sequence[str], token: str) -> bool:
    """A named token stays one, even where a shell has handed it to the bridge as ONCEWAY_API_TOKEN."""
    same = any(hmac.compare_digest(each.encode(errors="replace"), token.encode()) for each in given)
    return same and not clients.is_secret(token)


async def _holder(given: Sequence[str], store: Writer) -> str:
    """The store is asked every time, so a token that any process has revoked fails at once."""
    secret = next(filter(clients.is_secret, given), None)
    if not secret or not (token := await store.about().note(tokens.with_secret, secret)):
        raise Stop(
            "authentication_error",
            "The bridge's API token is missing or wrong. Nothing was sent.",
            "It is in the file `api-token` in the home, which `onceway status` names.",
            status=401,
        )
    if token.revoked_at is not None:
        raise clients.revoked()
    return token.name


def _forbidden(message: str, remedy: str) -> Stop:
    return Stop("forbidden", message, remedy, status=403)
