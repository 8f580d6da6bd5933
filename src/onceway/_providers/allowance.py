"""How much an account may be asked for, and the settings that every account provider has."""

from typing import Annotated, Literal

from msgspec import Meta

from onceway._core import limits
from onceway._core.settings import PromptFormat, ProviderSettings, Seconds, Table

Limit = Annotated[int, Meta(ge=1, le=2000)]

COUNTERS = ("generations", "chats", "http")
_READ_ONLY = ("get_goal", "read", "read_image", "glob", "grep", "list", "Read", "Glob", "Grep", "view_image")


class Allowance(Table, frozen=True, kw_only=True):
    """Six rolling limits, and the accepted replies that one conversation takes. None is known to be safe."""

    generations_per_hour: Limit = 12
    """Generations in any hour."""
    generations_per_day: Limit = 60
    """Generations in any 24 hours."""
    chats_per_hour: Limit = 3
    """New chats in any hour."""
    chats_per_day: Limit = 6
    """New chats in any 24 hours."""
    http_per_hour: Limit = 40
    """HTTP calls in any hour. Tabs and CLIs have no such count."""
    http_per_day: Limit = 200
    """HTTP calls in any 24 hours."""
    replies: Annotated[int, Meta(ge=1, le=1000)] = 20
    """Accepted replies in one conversation, its branches and its rebuilds."""

    def __post_init__(self) -> None:
        for counter in COUNTERS:
            hour, day = getattr(self, f"{counter}_per_hour"), getattr(self, f"{counter}_per_day")
            if day < hour:
                raise ValueError(
                    f"`{counter}_per_day` ({day}) must be at least `{counter}_per_hour` ({hour})"
                )


PRESETS: dict[str, Allowance] = {
    "default": Allowance(),
    "extended": Allowance(
        generations_per_hour=60,
        generations_per_day=300,
        chats_per_hour=6,
        chats_per_day=24,
        http_per_hour=200,
        http_per_day=1000,
        replies=200,
    ),
}


class AccountSettings(ProviderSettings, frozen=True, kw_only=True):
    repair: bool = False  # the config turns it on with `unattended`
    unattended: bool = False
    """Wait for room in the budgets, and look for a lost reply on the site, in place of stopping."""
    max_wait: Annotated[float, Meta(ge=0, le=86_400)] = 3600
    """Seconds that a request waits for room, if `unattended`."""
    timeout: Seconds = 300
    tools: PromptFormat = "dsml"
    """The format in which the prompt teaches tool calls."""
    budget: Allowance = Allowance()
    min_interval: Annotated[float, Meta(ge=0, le=3600)] = 30
    """Seconds from the end of one generation to the next."""
    queue: Annotated[int, Meta(ge=0, le=limits.IN_FLIGHT)] = 16
    """How many requests may wait their turn."""
    max_prompt_bytes: Annotated[int, Meta(ge=limits.KIB, le=limits.REQUEST_BYTES)] = 128 * limits.KIB
    """The largest prompt, in UTF-8. It also sets the window that clients are told to compact by: three times
    this on a site with branching and once without, at 4 bytes a token."""
    conversation_bytes: Annotated[int, Meta(ge=limits.KIB)] = limits.MIB
    """What one conversation is taken to hold. Near it, a rebuild sheds pruned tool results."""
    rebuild: Literal["auto", "ask"] = "auto"
    """With `"ask"`, a rebuild stops and waits for `history import`."""
    rollover: bool = False
    """Rebuild at once if DeepSeek says, before any text, that the conversation is full."""
    archive_root: str | None = None
    """A folder for archives that the agent may read. Without it, `archives` in the home."""
    repeatable_tools: tuple[str, ...] = _READ_ONLY
    """Tools that change nothing, so the first reply after an import may repeat their calls."""

    @property
    def between_calls(self) -> float:
        """The pause between two HTTP calls, in seconds."""
        return min(3, self.min_interval)
