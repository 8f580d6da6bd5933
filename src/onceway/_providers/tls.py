"""Whose certificates are trusted: those of the system's store, and of the file that SSL_CERT_FILE names."""

import functools
import ssl
import sys
from collections.abc import Mapping
from pathlib import Path

from onceway._core.errors import Problem

VARIABLE = "SSL_CERT_FILE"
UNTRUSTED = "has a certificate that this machine does not trust"
REMEDY = f"If its authority is your own, name that in `{VARIABLE}`."

# Elsewhere the system's store is OpenSSL's own, and truststore would read it again for each connection.
_HAS_OWN_STORE = sys.platform in ("darwin", "win32")


def trust(env: Mapping[str, str], *urls: str | None) -> ssl.SSLContext | bool:
    """For a session that reaches these addresses. True is aiohttp's own context, which costs no start-up."""
    named = env.get(VARIABLE, "").strip()
    if not (named or _HAS_OWN_STORE) or not any(url and url.lower().startswith("https:") for url in urls):
        return True
    try:
        path = Path(named).expanduser() if named else None
        return _context(path, path.stat().st_mtime_ns if path else 0)
    except (OSError, RuntimeError, ValueError):
        raise Problem(
            f"{VARIABLE} must name a file of certificates in PEM form, and {named} is none."
        ) from None


@functools.lru_cache(maxsize=1)
def _context(authorities: Path | None, version: int) -> ssl.SSLContext:
    context: ssl.SSLContext
    if _HAS_OWN_STORE:
        import truststore

        context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    else:
        context = ssl.create_default_context()
    context.set_alpn_protocols(["http/1.1"])
    if authorities:
        context.load_verify_locations(authorities)
    return context
