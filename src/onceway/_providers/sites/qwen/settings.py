"""Qwen's settings, and where its page keeps a sign-in."""

from typing import Annotated, Literal

from msgspec import Meta, field

from onceway._core import limits
from onceway._core.shapes import at, claims, number, parsed, word
from onceway._providers.sites.renewal import RenewalSettings
from onceway._providers.sites.site import HeaderValue, Name, Site, Storage, Stored

REFRESH_COOKIE = "refresh_token"

_ORIGIN = "https://chat.qwen.ai"
_MODELS = {name: name for name in ("qwen3.8-omni-flash", "qwen3.8-max", "qwen3.7-plus")}


class Settings(RenewalSettings, frozen=True, kw_only=True):
    base_url: str = _ORIGIN
    models: Annotated[dict[Name, Name], Meta(min_length=1)] = field(default_factory=_MODELS.copy)
    """Each model's id, and the site's id for it. It replaces the whole table."""
    transport: Literal["http", "tab"] = "http"
    """With `"tab"`, the site is reached through your own browser tab."""
    client_version: HeaderValue = "0.3.49"
    max_body_bytes: Annotated[int, Meta(ge=2 * limits.KIB, le=limits.REQUEST_BYTES)] = 128 * limits.KIB
    """The site's gateway is reported to challenge every body of this size, so none is sent. Quotes and line
    ends count twice in it."""

    @property
    def renewal_url(self) -> str:
        return self.auth_origin(self.origin, {_ORIGIN: "https://auth.qwen.ai"}) + "/api/v2/auths/refresh"

    @property
    def cookie_urls(self) -> tuple[str, ...]:
        return (f"{self.origin}/api/v2/chat/completions", self.renewal_url)


def _stored(storage: Storage) -> Stored:
    state = parsed(storage.get("qwen_access_token_state"))
    token, milliseconds = at(state, "token"), number(at(state, "expiresAt"))
    if not token:  # the older place
        token, milliseconds = storage.get("token"), number(parsed(storage.get("at_expire_time")))
    return Stored(token=token, expires_at=milliseconds / 1000 if milliseconds else None)


SITE = Site(
    title="Qwen",
    reports="Qwen's gateway is reported to stop many plain HTTP clients with a challenge, "
    'and then only `transport = "tab"` works.',
    official="Qwen's models are also offered through an official API: `onceway provider add dashscope`.",
    stored=_stored,
    account_of=lambda token: word(claims(token).get("id")),
    renews=True,
    refresh_cookie=REFRESH_COOKIE,
)
