"""What a plug-in is written against. `onceway.providers` exports it, so it stays compatible."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal


@dataclass(frozen=True, kw_only=True)
class Setup:
    """From the provider's table. In `options`, each `${NAME}` has been replaced by that variable."""

    name: str
    base_url: str | None = None
    api_key: str | None = field(default=None, repr=False)
    options: Mapping[str, Any] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Model:
    """A model on offer. `max_output` is the most that it writes if a request sets no limit."""

    id: str
    _: KW_ONLY
    context_window: int | None = None
    max_output: int | None = None
    images: bool = False


@dataclass(frozen=True)
class Text:
    """The next piece of the answer."""

    text: str


@dataclass(frozen=True)
class Reasoning:
    """The next piece of the model's reasoning."""

    text: str


@dataclass(frozen=True)
class Call:
    """One whole tool call. `arguments` is JSON text, as the model wrote it. The bridge makes a missing id."""

    name: str
    arguments: str
    id: str = ""


@dataclass(frozen=True, kw_only=True)
class Usage:
    """Tokens as reported, and None for what was not. Input includes the cache's; output, reasoning."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_hit_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None


@dataclass(frozen=True)
class Finished:
    """The reply came to its end."""

    reason: Literal["stop", "length", "content_filter"] = "stop"
    usage: Usage | None = None


@dataclass(frozen=True)
class Refused:
    """Nothing was generated or billed, for certain. "busy" and "unreachable" are waited out."""

    cause: Literal["busy", "unreachable", "key", "quota", "too_long", "other"]
    detail: str = ""
    retry_after: float | None = None  # seconds


@dataclass(frozen=True)
class Lost:
    """No whole reply came, and one may have been generated."""

    detail: str = ""


Event = Text | Reasoning | Call | Finished | Refused | Lost


class Provider(ABC):
    """One for each table of the plug-in's kind. It is made and used on the bridge's event loop.

    Its constructor may raise to refuse the setup. It must not block, or use the network.
    """

    def __init__(self, setup: Setup) -> None:
        self.setup = setup

    @abstractmethod
    async def models(self) -> Sequence[Model]:
        """It is asked once, unless it fails or the table lists `models`."""

    @abstractmethod
    def generate(self, request: dict[str, Any]) -> AsyncIterator[Event]:
        """An async generator: any `Text`, `Reasoning` and `Call`s, then one `Finished`, `Refused` or `Lost`.

        `request` is a Chat Completions body, whatever the client speaks. The attempt is on disk and within
        its budget before this is called. Send it once, never retry, and keep to its limit on output tokens.
        The generator is closed if nobody waits for the reply any more.
        """

    async def close(self) -> None:  # noqa: B027
        """Release what it holds."""
