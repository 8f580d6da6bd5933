"""A request on its way in: as the client gave it, where it may go, and what identifies it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import takewhile
from typing import Any

import msgspec

from onceway._core import clients, keys
from onceway._core.agents import Agent
from onceway._core.digests import BodyDigests
from onceway._core.errors import Stop
from onceway._core.messages import Message, Request, ToolChoice, thinking, wants_json
from onceway._core.settings import ProviderSettings
from onceway._engine.backend import Backend
from onceway._engine.next_attempt import Policy
from onceway._engine.toolsets import Toolset
from onceway._ledger.ledger import Ledger
from onceway._providers.protocol import Model, Provider
from onceway._toolcalls.judge import Contract

# A proxy's address may hold a password. The ledger books prices, and limits change while the bridge runs.
_NOT_ON_RECEIPTS = ("proxy", "prices", "holidays", "budget")


@dataclass(frozen=True)
class Incoming:
    request: Request
    client: str
    wire: str
    body: bytes  # exactly as it was given
    idempotency_key: str | None = None
    sdk_retry: bool = False
    agent: Agent | None = None  # None: a program
    recover: bool = True  # False: it asks for one attempt


@dataclass(frozen=True)
class EnabledProvider:
    name: str
    settings: ProviderSettings
    adapter: Provider
    ledger: Ledger
    backend: Backend
    keeps_requests: bool = False
    # What it remembers of recent histories, of bodies as clients gave them, and of bodies as they were sent.
    trails: keys.Trails = field(default_factory=keys.Trails)
    given: BodyDigests = field(default_factory=partial(BodyDigests, count_separators=False))
    sent: BodyDigests = field(default_factory=partial(BodyDigests, count_separators=True))

    @cached_property
    def receipt_settings(self) -> dict[str, Any]:
        settings = msgspec.to_builtins(self.settings)
        return {key: value for key, value in settings.items() if key not in _NOT_ON_RECEIPTS}


@dataclass(frozen=True)
class Target:
    """One model of one provider."""

    provider: EnabledProvider
    model: Model

    @property
    def name(self) -> str:
        return f"{self.provider.name}/{self.model.id}"


@dataclass(frozen=True)
class Destination:
    """What a model's name leads to."""

    targets: tuple[Target, ...]
    alias: str = ""  # the name as asked, if it is one of the user's own


class RoutedRequest:
    def __init__(self, incoming: Incoming, destination: Destination, toolset: Toolset) -> None:
        """Raises Stop if the first target cannot take the request. A later one that cannot is left out."""
        self.incoming, self.toolset, self.alias = incoming, toolset, destination.alias
        self.request = request = incoming.request
        self.first = first = destination.targets[0]
        if stop := self._objection(first):
            raise stop
        self.targets = {target.name: target for target in destination.targets if not self._objection(target)}
        self.session = clients.own(incoming.client, request.session or "")
        self.trail = first.provider.trails.of(request.messages, len(incoming.body))
        self.key = self._key()  # the same for identical requests

    def options(self, target: Target) -> dict[str, Any]:
        takes = target.provider.backend.takes
        return {name: value for name, value in self.request.options.items() if takes(name)}

    def contract(self, target: Target) -> Contract:
        profile = target.provider.adapter.profile
        lenient = target.provider.backend.traits.lenient and profile.prompt_format is None
        return Contract(
            choice=self.request.tool_choice or ToolChoice(),
            parallel=self.request.parallel_calls is not False,
            validate="syntax" if target.provider.settings.validate == "syntax" else "schema",
            lenient=lenient,
            client_checks=lenient and self.incoming.agent is not None,
            after_result=lenient and _ends_in_results(self.request.messages),
            decode_text=profile.decode_text,
            split_reasoning=profile.prompt_format is not None or profile.wire != self.incoming.wire,
            wants_json=wants_json(self.request.options),
            thinking_off=profile.obeys_thinking and _thinking_disabled(self.options(target)),
        )

    def policy(self, target: Target) -> Policy:
        policy = target.provider.backend.policy
        return policy if self.incoming.recover else policy.one_attempt()

    def extends(self, history: str, length: int) -> bool:
        """Whether this is that history plus nothing but user messages, as a client sends after an error."""
        same_start = length < len(self.trail) and self.trail[length] == history
        return same_start and all(message.role == "user" for message in self.request.messages[length:])

    def _objection(self, target: Target) -> Stop | None:
        return None if target.provider.backend.traits.lenient else self.toolset.objection()

    def _key(self) -> str:
        """A name of the user's own stands for itself, so that a step keeps its key on every target."""
        request, first = self.request, self.first
        model = ("", self.alias) if self.alias else (first.provider.name, first.model.id)
        options = request.options if self.alias else self.options(first)
        asked = {name: value for name, value in options.items() if value is not None}
        choice = request.tool_choice or ToolChoice()
        calls = (choice.mode, choice.name, request.parallel_calls is not False)
        what = (
            self.trail[-1],
            list(map(_beyond_the_trail, request.messages)),
            self.toolset.key,
            calls,
            asked,
        )
        return keys.digest_of(((self.incoming.client, self.session, *model), what))


def _beyond_the_trail(message: Message) -> object:
    """The trail has a message's role and text, which are nearly all of a history's bytes."""
    parts = message.parts
    plain = len(parts) == 1 and isinstance(parts[0], str)
    return message.calls, message.reasoning, message.call_id, message.name, None if plain else parts


def _ends_in_results(messages: Sequence[Message]) -> bool:
    """Agents put reminders of their own after the results."""
    latest = takewhile(lambda message: message.role != "assistant", reversed(messages))
    return any(message.role == "tool" for message in latest)


def _thinking_disabled(options: dict[str, Any]) -> bool:
    """Only `thinking` is an order. Many servers take `reasoning_effort` as a hint."""
    return thinking({"thinking": options.get("thinking")}) is False
