"""The settings of kind `local`."""

from typing import Annotated, Literal

from msgspec import Meta

from onceway._pricing.settings import ApiSettings

DEFAULT_MODEL = "ibm-granite/granite-4.0-350m"


class Settings(ApiSettings, frozen=True, kw_only=True):
    model: Annotated[str, Meta(min_length=1)] = DEFAULT_MODEL  # a hub repository, or a GGUF file
    context_window: Annotated[int, Meta(ge=256, le=2**24)] | None = None
    threads: Annotated[int, Meta(ge=1, le=512)] | None = None
    # A generation costs nothing and has no effect outside this machine.
    on_unknown: Literal["hold", "resend"] = "resend"
    price_list: str | None = "free"
