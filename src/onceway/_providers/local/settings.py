"""The settings of kind `local`."""

from typing import Annotated, Literal

from msgspec import Meta

from onceway._pricing.settings import ApiSettings

DEFAULT_MODEL = "ibm-granite/granite-4.0-350m"


class Settings(ApiSettings, frozen=True, kw_only=True):
    model: Annotated[str, Meta(min_length=1)] = DEFAULT_MODEL
    """A Hugging Face repository as `owner/name`, or a GGUF file. A relative path starts at the home."""
    context_window: Annotated[int, Meta(ge=256, le=2**24)] | None = None
    """Tokens of prompt and reply together. Without it, the model's, and at most 16,384."""
    threads: Annotated[int, Meta(ge=1, le=512)] | None = None
    """Without it, the usable CPUs, and at most 4."""
    # A generation costs nothing and has no effect outside this machine.
    on_unknown: Literal["hold", "resend"] = "resend"
    price_list: str | None = "free"
