"""What `login` has to know of a site, and the settings that all sites share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated
from urllib.parse import urlsplit

from msgspec import Meta

from onceway._providers import http
from onceway._providers.allowance import AccountSettings

HeaderValue = Annotated[str, Meta(pattern=r"\A[ -~]*\Z")]  # "" leaves the header out
Name = Annotated[str, Meta(min_length=1)]
Storage = Mapping[str, str]  # a page's localStorage


class SiteSettings(AccountSettings, frozen=True, kw_only=True):
    base_url: str
    """The site's bare origin."""

    def __post_init__(self) -> None:
        check_origin(self.base_url, "base_url")

    @property
    def origin(self) -> str:
        return origin_of(self.base_url)

    @property
    def origins(self) -> tuple[str, ...]:
        """Where a person may be when they have signed in."""
        return (self.origin,)

    @property
    def cookie_urls(self) -> tuple[str, ...]:
        """The addresses whose cookies belong to a sign-in."""
        return ()


@dataclass(frozen=True, kw_only=True)
class Stored:
    """What a signed-in page keeps in its storage. Nothing in it has been checked."""

    token: object
    account: str | None = None
    refresh_token: object = None
    expires_at: float | None = None


@dataclass(frozen=True, kw_only=True)
class Site:
    title: str
    reports: str  # what is known to happen to those who use it in this way
    official: str  # the API that offers the same models
    stored: Callable[[Storage], Stored]
    account_of: Callable[[str], str | None] = lambda token: None
    renews: bool = False
    refresh_cookie: str | None = None  # the cookie that holds the refresh token


def origin_of(url: str) -> str:
    """As a browser spells it."""
    parts = urlsplit(url)
    default_port = ":443" if parts.scheme == "https" else ":80"
    return f"{parts.scheme}://{parts.netloc.lower().removesuffix(default_port)}"


def check_origin(url: str, key: str) -> None:
    try:
        http.check_base_url(url)
    except ValueError as error:
        raise ValueError(str(error).replace("base_url", key)) from None
    if urlsplit(url).path.strip("/"):
        raise ValueError(f"`{key}` must be the site's bare origin, such as {origin_of(url)}")
