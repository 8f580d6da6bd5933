"""What the engine asks of a provider, and what it gives one."""

from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from pathlib import Path
from typing import Literal, Protocol

from msgspec import Struct

from onceway._core.clock import Clock
from onceway._core.events import Event
from onceway._core.messages import Original, Request
from onceway._core.prompts import Prompt
from onceway._core.settings import PromptFormat
from onceway._wire.quirks import Quirks

PLUGINS = "onceway.providers"  # the group of entry points in which other packages add kinds


class Profile(Struct, frozen=True, kw_only=True):
    """A provider's quirks, as data. Shared code reads these and never checks for a vendor."""

    # The wires that its API speaks, its own first. A client of one of them is served on that.
    wires: Mapping[str, Quirks] = {}
    # Whether it would refuse a request for a model on one of those, so that its own wire must be used.
    refuses: Callable[[str, str, Request], bool] | None = None
    # The bridge writes tools, calls and results into the messages' text, in this format.
    prompt_format: PromptFormat | None = None
    # Calls may come as markup in the reply's text. Always so with a prompt format.
    decode_text: bool = False
    # Whether the provider keeps conversations, and whether one can go on from an earlier reply.
    memory: Literal["none", "linear", "tree"] = "none"
    # An account that is reached through a tab or a program has no count of HTTP calls.
    counts_http: bool = True
    in_browser: bool = False  # it works only while the user has a tab connected
    max_escaped_bytes: int | None = None  # the room that a site's largest body has for a prompt, as JSON
    # Reasoning under `thinking: disabled` shows that another request was answered.
    obeys_thinking: bool = False
    checks_schemas: bool = False  # it refuses a request with a tool's schema that is wrong, or has no type
    on_this_machine: bool = False
    sends_at_once: bool = False  # before `gate.send`, it neither waits nor does anything that lasts
    # It finishes and bills a stream whose reader has left.
    goes_on_generating: bool = False
    # Request options that never reach the provider.
    ignored_options: frozenset[str] = frozenset()

    def wire_for(self, client_wire: str | None) -> str | None:
        return client_wire if client_wire in self.wires else next(iter(self.wires), None)

    def forwards(self, original: Original | None) -> bool:
        """Whether it gets the request as the client wrote it."""
        if original is None or self.prompt_format or original.wire not in self.wires:
            return False
        return original.features.isdisjoint(self.wires[original.wire].lacks)


class Model(Struct, frozen=True):
    id: str
    images: bool = False
    context_window: int | None = None
    listed: bool = True  # False for an old name that still answers
    max_output: int | None = None
    reasoning_levels: tuple[str, ...] = ()  # the efforts that it takes, where those are known
    web_search: tuple[str, ...] = ()  # the wires on which the provider runs a client's search tool
    free: bool = False  # it runs on this machine, and so costs nothing unless the config gives a price
    experimental: bool = False  # less is known of how its site asks for it than of the others


class Gate(Protocol):
    """An adapter's way to the record. Either coroutine may raise a Stop, which the adapter lets pass."""

    async def spend(self, call: Literal["http", "chat"]) -> None:
        """Await this before a counted side call. "chat" is an HTTP call that opens a conversation."""

    async def send(self, body: bytes, notes: Sequence[str] = ()) -> None:
        """Await this once, just before the irreversible act. Any exception after it means unknown.

        `body` is what goes out, and `notes` say what the adapter dropped or rewrote.
        """

    def record(self, data: bytes) -> None:
        """Hand over the reply's bytes as they arrive. They are kept only if the attempt fails."""


class Provider(Protocol):
    profile: Profile

    async def start(self) -> None:
        """Get ready, before the bridge serves. Raises Problem if the user has something to put right."""

    async def close(self) -> None: ...

    async def models(self) -> Sequence[Model]:
        """The models on offer. Raises Stop if they cannot be found out."""

    def secrets(self) -> Sequence[str]:
        """The credentials to scrub from evidence."""

    def generate(self, prompt: Prompt, gate: Gate) -> AsyncGenerator[Event, None]:
        """Yield any events, then exactly one Finished or Refused. Closing it ends the generation."""


class Context(Struct, frozen=True, kw_only=True):
    """What a provider is built with, besides its settings."""

    name: str
    home: Path
    env: Mapping[str, str]  # the environment, over the .env file
    clock: Clock
