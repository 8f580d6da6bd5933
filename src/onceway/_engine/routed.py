"""A request on its way in: as the client gave it, where it goes, and what identifies it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import msgspec

from onceway._core import clients, keys
from onceway._core.digests import BodyDigests
from onceway._core.messages import Message, Request, ToolChoice, thinking
from onceway._core.settings import ProviderSettings
from onceway._engine.toolsets import Toolset
from onceway._ledger.ledger import Ledger
from onceway._providers.allowance import AccountSettings
from onceway._providers.protocol import Model, Provider
from onceway._toolcalls.judge import Contract

_ACCOUNT_OPTIONS = ("thinking", "reasoning_effort", "search")
# A proxy's address may hold a password. The ledger books prices, and limits change while the bridge runs.
_NOT_ON_RECEIPTS = ("proxy", "prices", "holidays", "budget")


@dataclass(frozen=True)
class Incoming:
    request: Request
    client: str
    dialect: str
    body: bytes  # exactly as it was given
    idempotency_key: str | None = None
    sdk_retry: bool = False


@dataclass(frozen=True)
class EnabledProvider:
    """One provider that is turned on."""

    name: str
    settings: ProviderSettings
    adapter: Provider
    ledger: Ledger
    current: Callable[[], ProviderSettings]  # the settings as the config now has them, for their limits
    keeps_requests: bool = False
    # What it remembers of recent histories, of bodies as clients gave them, and of bodies as they were sent.
    trails: keys.Trails = field(default_factory=keys.Trails)
    given: BodyDigests = field(default_factory=partial(BodyDigests, count_separators=False))
    sent: BodyDigests = field(default_factory=partial(BodyDigests, count_separators=True))

    @cached_property
    def account(self) -> bool:
        return isinstance(self.settings, AccountSettings)

    @cached_property
    def receipt_settings(self) -> dict[str, Any]:
        settings = msgspec.to_builtins(self.settings)
        return {key: value for key, value in settings.items() if key not in _NOT_ON_RECEIPTS}

    def takes(self, option: str) -> bool:
        return (
            option in _ACCOUNT_OPTIONS if self.account else option not in self.adapter.profile.ignored_options
        )


class RoutedRequest:
    def __init__(self, incoming: Incoming, route: EnabledProvider, model: Model, toolset: Toolset) -> None:
        self.incoming, self.route, self.model, self.toolset = incoming, route, model, toolset
        self.request = request = incoming.request
        self.session = clients.own(incoming.client, request.session or "")
        self.options = {name: value for name, value in request.options.items() if route.takes(name)}
        self.trail = route.trails.of(request.messages, len(incoming.body))
        profile = route.adapter.profile
        self.contract = Contract(
            choice=request.tool_choice or ToolChoice(),
            parallel=request.parallel_calls is not False,
            validate=route.settings.validate,
            decode_text=profile.decode_text,
            split_reasoning=profile.prompt_format is not None or profile.wire != incoming.dialect,
            wants_json=_wants_json(request.options),
            thinking_off=_thinking_disabled(self.options),
        )
        asked = {name: value for name, value in self.options.items() if value is not None}
        who = (incoming.client, self.session, route.name, model.id)
        choice = (self.contract.choice.mode, self.contract.choice.name, self.contract.parallel)
        what = (self.trail[-1], list(map(_beyond_the_trail, request.messages)), toolset.key, choice, asked)
        self.key = keys.digest_of((who, what))  # the same for identical requests

    def extends(self, history: str, length: int) -> bool:
        """Whether this is that history plus nothing but user messages, as a client sends after an error."""
        same_start = length < len(self.trail) and self.trail[length] == history
        return same_start and all(message.role == "user" for message in self.request.messages[length:])


def _beyond_the_trail(message: Message) -> object:
    """The trail has a message's role and text, which are nearly all of a history's bytes."""
    parts = message.parts
    plain = len(parts) == 1 and isinstance(parts[0], str)
    return message.calls, message.reasoning, message.call_id, message.name, None if plain else parts


def _wants_json(options: dict[str, Any]) -> bool:
    wanted = options.get("response_format")
    return isinstance(wanted, dict) and wanted.get("type") != "text"


def _thinking_disabled(options: dict[str, Any]) -> bool:
    """Only `thinking` is an order. Many servers take `reasoning_effort` as a hint."""
    return thinking({"thinking": options.get("thinking")}) is False
