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
    """Which adapter serves it. A `service` fills this in."""
    enabled: bool = True
    """With `false`, the provider is off and its table stays."""
    repair: bool = True
    """Ask once more after a blank or invalid reply. An account does so if it is `unattended`."""
    validate: Literal["auto", "schema", "syntax"] = "auto"
    """How strictly tool calls are judged."""
    on_unknown: Literal["hold", "resend"] = "hold"
    """After an unknown outcome, `"hold"` stops at once. The bridge never resends on an account."""
    max_attempts: Annotated[int, Meta(ge=1, le=100)] = 3
    """The most attempts for one step that may have been billed. Refusals do not count, nor do continuations,
    or the first three attempts that the client itself left."""
    max_continuations: Annotated[int, Meta(ge=0, le=16)] = 0
    """How often a text-only model may go on with a call that the output limit cut."""
    timeout: Seconds = 1800
    """Seconds for one generation, from sending to the last byte. Keep-alives do not extend it."""
    journal: Journal | None = None
    """Whose requests are kept. Without it, the setting at the top holds."""


class Diagnostics(Table, frozen=True, kw_only=True):
    """Which failures leave their bytes, as they came over the wire, in the store."""

    replies: bool = True
    """Keep the bytes of a reply that was rejected."""
    streams: bool = True
    """Keep the bytes of a refusal, or of an unknown outcome."""
