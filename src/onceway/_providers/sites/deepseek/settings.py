"""DeepSeek's settings, and where its page keeps a sign-in."""

from typing import Annotated

from msgspec import Meta, field

from onceway._core.shapes import at, parsed, word
from onceway._providers.sites.site import HeaderValue, Name, Site, SiteSettings, Storage, Stored

_MODELS = {"deepseek-chat": "default", "deepseek-expert": "expert"}


class Settings(SiteSettings, frozen=True, kw_only=True):
    base_url: str = "https://chat.deepseek.com"
    models: Annotated[dict[Name, Name], Meta(min_length=1)] = field(default_factory=_MODELS.copy)
    """Each model's id, and the site's `model_type` for it. It replaces the whole table."""
    client_version: HeaderValue = "2.4.0"
    """The page's version header; `""` leaves it out."""

    @property
    def cookie_urls(self) -> tuple[str, ...]:
        return (f"{self.origin}/api/v0/chat/completion",)


def _stored(storage: Storage) -> Stored:
    return Stored(
        token=at(parsed(storage.get("userToken")), "value"),
        account=word(at(parsed(storage.get("__appKit_userInfo")), "value", "id")),
    )


SITE = Site(
    title="DeepSeek",
    reports="DeepSeek's users report mutes on the first day, some after one message, mostly for 24 hours.",
    official="DeepSeek's models are also offered through its official API: "
    "`onceway provider add official --kind deepseek-api`.",
    stored=_stored,
)
