"""How much an account may be asked for, and the settings that every account provider has."""

from typing import Annotated, Literal

from msgspec import Meta

from onceway._core import limits
from onceway._core.settings import PromptFormat, ProviderSettings, Seconds, Table

Limit = Annotated[int, Meta(ge=1, le=2000)]

COUNTERS = ("generations", "chats", "http")


class Allowance(Table, frozen=True, kw_only=True):
    """Six rolling limits, and the accepted replies that one conversation takes. None is known to be safe."""

    generations_per_hour: Limit = 12
    generations_per_day: Limit = 60
    chats_per_hour: Limit = 3
    chats_per_day: Limit = 6
    http_per_hour: Limit = 40
    http_per_day: Limit = 200
    replies: Annotated[int, Meta(ge=1, le=1000)] = 20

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
    # Wait for room in the budgets, and look for a lost reply on the site, in place of stopping.
    unattended: bool = False
    max_wait: Annotated[float, Meta(ge=0, le=86_400)] = 3600  # seconds that a request waits for room
    timeout: Seconds = 300
    tools: PromptFormat = "dsml"
    budget: Allowance = Allowance()
    min_interval: Annotated[float, Meta(ge=0, le=3600)] = 30  # seconds between generations
    queue: Annotated[int, Meta(ge=0, le=limits.IN_FLIGHT)] = 16  # requests that may wait their turn
    max_prompt_bytes: Annotated[int, Meta(ge=limits.KIB, le=limits.REQUEST_BYTES)] = 128 * limits.KIB
    # What one conversation is taken to hold. Near it, pruned tool results are shed by a rebuild.
    conversation_bytes: Annotated[int, Meta(ge=limits.KIB)] = limits.MIB
    rebuild: Literal["auto", "ask"] = "auto"
    rollover: bool = False  # rebuild at once when the site says that the conversation is full
    archive_root: str | None = None  # None: a folder in the home
    # Calls that change nothing, so the first reply after a rebuild may make them again.
    repeatable_tools: tuple[str, ...] = ("get_goal", "read", "read_image", "glob", "grep")

    @property
    def between_calls(self) -> float:
        """The pause between two HTTP calls, in seconds."""
        return min(3, self.min_interval)
