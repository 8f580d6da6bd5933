"""A request on its way in: as the client gave it, where it may go, and what identifies it."""

from collections.abc import Sequence
from functools import cached_property, partial
from itertools import takewhile
from typing import Any

import msgspec
from msgspec import Struct, field

from onceway._core import clients, keys
from onceway._core.agents import Agent
from onceway._core.digests import BodyDigests
from onceway._core.errors import Stop
from onceway._core.histories import HistoryDigest, HistoryDigests
from onceway._core.messages import Message, Original, Request, ToolChoice
from onceway._core.options import Options
from onceway._core.settings import ProviderSettings
from onceway._engine.backend import Backend
from onceway._engine.next_attempt import Policy
from onceway._engine.restoring import Restorer
from onceway._engine.toolsets import Toolsets
from onceway._ledger.ledger import Ledger
from onceway._providers.protocol import Model, Profile, Provider
from onceway._toolcalls.judge import Contract

# The first three may hold secrets. The ledger books prices, and limits change while the bridge runs.
_NOT_ON_RECEIPTS = ("proxy", "headers", "options", "prices", "holidays", "budget")


class Incoming(Struct, frozen=True):
    request: Request
    client: str
    wire: str
    body: bytes  # exactly as it was given
    idempotency_key: str | None = None
    sdk_retry: bool = False
    agent: Agent | None = None  # None: a program
    recover: bool = True  # False: it asks for one attempt


class EnabledProvider(Struct, frozen=True, dict=True):
    name: str
    settings: ProviderSettings
    adapter: Provider
    ledger: Ledger
    backend: Backend
    keeps_requests: bool = False
    # What it remembers of recent histories, of bodies as clients gave them, and of bodies as they were sent.
    histories: HistoryDigests = field(default_factory=HistoryDigests)
    restorer: Restorer = field(default_factory=Restorer)
    given: BodyDigests = field(default_factory=partial(BodyDigests, count_separators=False))
    sent: BodyDigests = field(default_factory=partial(BodyDigests, count_separators=True))

    @cached_property
    def receipt_settings(self) -> dict[str, Any]:
        settings = msgspec.to_builtins(self.settings)
        return {key: value for key, value in settings.items() if key not in _NOT_ON_RECEIPTS}


class Target(Struct, frozen=True):
    """One model of one provider."""

    provider: EnabledProvider
    model: Model

    @property
    def name(self) -> str:
        return f"{self.provider.name}/{self.model.id}"

    def forwards(self, request: Request) -> bool:
        original = request.original
        if original is None or self._refuses(original.wire, request):
            return False
        return self.provider.adapter.profile.forwards(original)

    def client_wire(self, incoming: Incoming) -> str | None:
        """None if the request must go on the provider's own wire, although it has the client's too."""
        return None if self._refuses(incoming.wire, incoming.request) else incoming.wire

    def _refuses(self, wire: str, request: Request) -> bool:
        refuses = self.provider.adapter.profile.refuses
        return refuses is not None and refuses(wire, self.model.id, request)


class Destination(Struct, frozen=True):
    """What a model's name leads to."""

    targets: tuple[Target, ...]
    alias: str = ""  # the name as asked, if it is one of the user's own


class RoutedRequest:
    def __init__(
        self, incoming: Incoming, destination: Destination, history: HistoryDigest, toolsets: Toolsets
    ) -> None:
        """Raises Stop if the first target cannot take the request. A later one that cannot is left out."""
        self.incoming, self.alias = incoming, destination.alias
        self._contract: tuple[Target, Profile, Contract] | None = None
        self.request = request = incoming.request
        self.first = first = destination.targets[0]
        forwarded = any(target.forwards(request) for target in destination.targets)
        self._original = request.original if forwarded else None
        self.toolset = toolsets.compile((self._original or request).tools)
        if stop := self._objection(first):
            raise stop.with_traceback(None)  # it may be remembered, and would gather each request's frames
        self.targets = {target.name: target for target in destination.targets if not self._objection(target)}
        self.session = clients.own(incoming.client, request.session or "")
        self.history, self.trail = history, history.trail
        self.key = self._key()  # the same for identical requests

    def options(self, target: Target) -> Options:
        options = self.request.options
        ignored = [name for name in options.terms if not target.provider.backend.takes(name)]
        return options.without(ignored) if ignored else options

    def contract(self, target: Target) -> Contract:
        """Anew if the provider has turned out to be another kind of server."""
        profile, known = target.provider.adapter.profile, self._contract
        if not (known and known[0] is target and known[1] is profile):
            self._contract = known = target, profile, self._contract_with(target)
        return known[2]

    def _contract_with(self, target: Target) -> Contract:
        profile = target.provider.adapter.profile
        asked = (target.forwards(self.request) and self._original) or self.request
        lenient = target.provider.backend.traits.lenient and profile.prompt_format is None
        unseen = isinstance(asked, Original) and asked.has_unseen_tools
        lenient &= not self.request.summarises  # a blank summary would lose the history
        return Contract(
            choice=asked.tool_choice or ToolChoice(),
            parallel=self.request.parallel_calls is not False,
            validate="syntax" if target.provider.settings.validate == "syntax" else "schema",
            lenient=lenient,
            client_checks=lenient and (unseen or self.incoming.agent is not None),
            after_result=lenient and _ends_in_results(self.request.messages),
            decode_text=profile.decode_text,
            split_reasoning=profile.prompt_format is not None
            or target.client_wire(self.incoming) not in profile.wires,
            output_schema=self._schema_to_check(target),
            wants_json=self.request.options.format is not None,
            thinking_off=profile.obeys_thinking and self.options(target).thinking is False,
        )

    def policy(self, target: Target) -> Policy:
        policy = target.provider.backend.policy
        return policy if self.incoming.recover else policy.one_attempt()

    def extends(self, history: str, length: int) -> bool:
        """Whether this is that history plus nothing but user messages, as a client sends after an error."""
        same_start = length < len(self.trail) and self.trail[length] == history
        return same_start and all(message.role == "user" for message in self.request.messages[length:])

    def _schema_to_check(self, target: Target) -> dict[str, Any] | None:
        profile, form = target.provider.adapter.profile, self.options(target).format
        quirks = profile.wires.get(profile.wire_for(target.client_wire(self.incoming)) or "")
        return form.schema if form and quirks and not quirks.output_schemas else None

    def _objection(self, target: Target) -> Stop | None:
        if self.request.obstacle and not target.forwards(self.request):
            return self.request.obstacle
        return (
            None
            if target.provider.backend.traits.lenient
            else self.request.unpaired or self.toolset.objection()
        )

    def _key(self) -> str:
        """A name of the user's own stands for itself, so that a step keeps its key on every target."""
        request, first = self.request, self.first
        model = ("", self.alias) if self.alias else (first.provider.name, first.model.id)
        options = request.options if self.alias else self.options(first)
        asked = {name: value for name, value in options.terms.items() if value is not None}
        choice = request.tool_choice or ToolChoice()
        calls = (choice.mode, choice.name, request.parallel_calls is not False)
        beyond = [self._original.identity()] if self._original and self._original.identity else []
        what = (self.trail[-1], self.history.details, self.toolset.key, calls, asked, *beyond)
        return keys.digest_of(((self.incoming.client, self.session, *model), what))


def _ends_in_results(messages: Sequence[Message]) -> bool:
    """Agents put reminders of their own after the results."""
    latest = takewhile(lambda message: message.role != "assistant", reversed(messages))
    return any(message.role == "tool" for message in latest)
