"""Kimi's settings, and where its page keeps a sign-in."""

from typing import Annotated, Literal

from msgspec import Meta, field

from onceway._core.settings import Table
from onceway._core.shapes import claims, word
from onceway._providers.sites.renewal import RenewalSettings
from onceway._providers.sites.site import HeaderValue, Name, Site, Storage, Stored

NO_EFFORT = "REASONING_EFFORT_NONE"
# The site has two addresses, and an account belongs to the one at which it signed in.
AUTH_ORIGINS = {
    "https://www.kimi.com": "https://auth.kimi.com",
    "https://www.kimi.ai": "https://auth.kimi.ai",
}


class SiteModel(Table, frozen=True, kw_only=True):
    """How the site's page asks for one model."""

    model: Name
    """The site's name for the model."""
    scenario: Name = "SCENARIO_CHAT"
    """The page's scenario, such as `"SCENARIO_OK_COMPUTER"`."""
    reasoning_effort: Name = NO_EFFORT
    """The page's effort, such as `"REASONING_EFFORT_HIGH"`."""
    kimiplus_id: str | None = None
    """The page's agent, such as `"ok-computer"`."""
    context_length: str | None = None
    """The page's window, such as `"CONTEXT_LENGTH_L"`."""


def _agent(model: str) -> SiteModel:
    return SiteModel(
        model=model,
        scenario="SCENARIO_OK_COMPUTER",
        reasoning_effort="REASONING_EFFORT_HIGH",
        kimiplus_id="ok-computer",
        context_length="CONTEXT_LENGTH_L",
    )


_MODELS = {
    "kimi-instant": SiteModel(model="k28-instant"),
    "kimi-k3": _agent("k3d1-agent"),
    "kimi-k2.8": _agent("k28-agent-preview"),
}


class Settings(RenewalSettings, frozen=True, kw_only=True):
    base_url: str = "https://www.kimi.com"
    models: Annotated[dict[Name, SiteModel], Meta(min_length=1)] = field(default_factory=_MODELS.copy)
    """Each model's id, and how the site's page asks for it. It replaces the whole table."""
    transport: Literal["http", "tab"] = "http"
    client_version: HeaderValue = "2.3.0"

    @property
    def origins(self) -> tuple[str, ...]:
        return tuple(AUTH_ORIGINS) if self.origin in AUTH_ORIGINS else (self.origin,)


def _stored(storage: Storage) -> Stored:
    return Stored(token=storage.get("access_token"), refresh_token=storage.get("refresh_token"))


SITE = Site(
    title="Kimi",
    reports="Free Kimi accounts are often refused on kimi-k3 and kimi-k2.8, and at peak hours on "
    "kimi-instant. The site may do a task in its own sandbox, and such a reply is rejected.",
    official="Kimi's models are also offered through an official API: `onceway provider add moonshot`.",
    stored=_stored,
    account_of=lambda token: word(claims(token).get("sub")),
    renews=True,
)
