"""The settings that every provider has, whatever its kind. Each kind adds its own."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

PromptFormat = Literal["dsml", "json-fence", "hermes"]
Journal = Literal["stops", "full"]
Seconds = Annotated[float, Meta(gt=0, le=86_400)]


class Table(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A table of the config file. A ValueError from `__post_init__` is shown to the user as it is."""


class ProviderSettings(Table, frozen=True, kw_only=True):
    kind: str
    enabled: bool = True
    repair: bool = True
    validate: Literal["auto", "schema", "syntax"] = "auto"
    on_unknown: Literal["hold", "resend"] = "hold"
    max_attempts: Annotated[int, Meta(ge=1, le=100)] = 3  # that may have been billed, for one step
    max_continuations: Annotated[int, Meta(ge=0, le=16)] = 0
    timeout: Seconds = 1800  # for one generation, from sending to the last byte
    journal: Journal | None = None  # None: as the top-level setting says


class Diagnostics(Table, frozen=True, kw_only=True):
    """Which failures leave their bytes, as they came over the wire, in the store."""

    replies: bool = True  # a reply that was rejected
    streams: bool = True  # a refusal, or an unknown outcome
