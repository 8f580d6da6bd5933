"""The settings of a kind that has no other way than a tab."""

from typing import Literal

from onceway._providers.allowance import AccountSettings
from onceway._providers.sites.site import check_origin, origin_of


class Settings(AccountSettings, frozen=True, kw_only=True):
    transport: Literal["tab"] = "tab"
    """These sites have no other way."""
    base_url: str | None = None
    """An origin in place of the site's own."""

    def __post_init__(self) -> None:
        if self.base_url is not None:
            check_origin(self.base_url, "base_url")

    @property
    def origins(self) -> tuple[str, ...]:
        return (origin_of(self.base_url),) if self.base_url else ()
