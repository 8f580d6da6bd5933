"""A step on an API, which keeps nothing: every generation is given the whole history."""

from collections.abc import Sequence
from itertools import islice
from typing import Literal

from msgspec import structs

from onceway._core.errors import Stop
from onceway._core.events import Event, Refused
from onceway._core.messages import Message, Original, Tool
from onceway._core.prompts import Cursor, Prompt
from onceway._core.replies import RawReply, Reply
from onceway._core.wording import neutral
from onceway._engine import endings, issuers, outcomes, output_schema, stops
from onceway._engine.backend import PreparedAttempt, Services, Traits
from onceway._engine.next_attempt import UNKNOWN_HOLD, Ending, Policy
from onceway._engine.origins import Asker, Given
from onceway._engine.readable import readable
from onceway._engine.routed import RoutedRequest, Target
from onceway._pricing.settings import ApiSettings
from onceway._providers.protocol import Model, Profile
from onceway._store.attempts import Attempt
from onceway._store.database import Tx
from onceway._toolcalls import render
from onceway._wire import server_tools
from onceway._wire.known import BY_NAME

_SILENCE = 300  # seconds
_MOST_NAMED = 16  # tools in one note


def policy(settings: ApiSettings) -> Policy:
    resends = settings.on_unknown == "resend"
    return Policy(
        max_attempts=settings.max_attempts,
        recovers=resends,
        max_wait=settings.max_wait,
        repair=settings.repair,
        max_continuations=settings.max_continuations,
        unknown_hold=0 if resends else UNKNOWN_HOLD,
    )


class ApiBackend:
    def __init__(self, settings: ApiSettings, profile: Profile) -> None:
        self.policy = policy(settings)
        # A model on this machine may take any time to load, or to read a long prompt.
        silence = settings.silence or (None if profile.on_this_machine else _SILENCE)
        self.traits = Traits(lenient=settings.validate != "schema", silence=silence)
        self._ignored = profile.ignored_options

    def takes(self, option: str) -> bool:
        return option not in self._ignored

    def described(self, model: Model) -> Model:
        return model

    def marked(self, attempt: Attempt) -> Attempt:
        return attempt

    def stop(self, tx: Tx, attempt: Attempt, policy: Policy, now: float) -> Stop:
        return stops.of(tx, attempt, policy, now)

    def preparer(self, routed: RoutedRequest, target: Target, services: Services) -> "ApiPreparer":
        return ApiPreparer(routed, target, services)


class ApiPreparer:
    def __init__(self, routed: RoutedRequest, target: Target, services: Services) -> None:
        self._routed, self._target, self._services = routed, target, services
        self._profile, self._options = target.provider.adapter.profile, routed.options(target)
        self._client_wire = target.client_wire(routed.incoming)
        self._wire = BY_NAME.get(wire := self._profile.wire_for(self._client_wire) or "")
        self._with_reasoning = bool(
            wire
            and self._profile.wires[wire].needs_reasoning
            and routed.request.tools
            and self._options.reasons is not False
        )

    async def first(self, attempt: Attempt) -> PreparedAttempt:
        routed, request, target = self._routed, self._routed.request, self._target
        messages, notes = readable(routed, target, images=target.model.images)
        original = request.original if target.forwards(request) else None
        if self._wire and not self._profile.prompt_format:
            asker = Asker(
                client=routed.incoming.client,
                session=routed.session,
                provider=target.provider.name,
                wire=self._wire.name,
                catalogue=routed.toolset.key,
                forwarded=original is not None,
                needs_reasoning=self._with_reasoning,
            )
            restorer, store = target.provider.restorer, self._services.store
            messages = await restorer.restored(store, asker, self._wire.api, messages, routed.history, notes)
        if original and request.compactions:
            messages = await issuers.without_foreign_compactions(
                self._services.store, routed, target, messages, notes
            )
        takes = target.provider.backend.takes
        telemetry = {name: value for name, value in request.telemetry.items() if takes(name)}
        notes += [f"ignored `{name}`" for name in request.telemetry if name not in telemetry]
        prompt = Prompt(
            model=target.model.id,
            messages=messages,
            options=self._options,
            telemetry=telemetry,
            original=original,
            size=len(routed.incoming.body),
            client_wire=self._client_wire,
            relay=original is not None and not self._profile.decode_text,
            max_output=target.model.max_output,
            limit_tools=await self._must_limit_tools(original),
            stream=request.stream or self._profile.decode_text,  # a loop can be cut only in a stream
        )
        tools, choice, parallel = (original or request).tools, request.tool_choice, request.parallel_calls
        if form := self._profile.prompt_format:
            prompt = structs.replace(prompt, messages=render.to_text(messages, tools, choice, parallel, form))
        else:
            tools = self._taken(tools, notes, forwarded=original is not None)
            prompt = structs.replace(prompt, tools=tools, tool_choice=choice, parallel_calls=parallel)
        contract = routed.contract(target)
        if contract.output_schema is not None:
            prompt = structs.replace(output_schema.in_prompt(prompt, contract.output_schema), relay=False)
            notes.append(output_schema.NOTE)
        return PreparedAttempt(prompt, contract, tuple(notes))

    async def follow(
        self, prepared: PreparedAttempt, raw: RawReply, cursor: Cursor | None, note: str
    ) -> PreparedAttempt:
        """Servers refuse a history with a broken call in it, so native calls are quoted instead."""
        if self._wire and self._wire.api.binds_history:  # a message that the client never saw would break it
            return prepared
        if raw.calls:
            written = "\n".join(f"{call.name} {call.arguments}" for call in raw.calls)
            note = f"{note}\n\nThe calls that you made:\n{render.as_data(written)}"
        reasoning = raw.reasoning if self._with_reasoning else None
        said = [Message.of("assistant", raw.text, reasoning=reasoning)] if raw.text.strip() else []
        messages = (*prepared.prompt.messages, *said, Message.of("user", note))
        return structs.replace(prepared, prompt=structs.replace(prepared.prompt, messages=messages))

    def accepted(self, reply: Reply) -> None:
        routed = self._routed
        if reply.calls or any(part.native for part in reply.parts):  # by nothing else is it known again
            given = Given(reply.parts, routed.toolset.key)
            self._target.provider.restorer.gave(routed.incoming.client, routed.trail[-1], given)

    def refused(
        self, tx: Tx, attempt: Attempt, refusal: Refused, *, begun: bool, now: float
    ) -> tuple[Attempt, Ending]:
        stop = stops.refused(attempt, refusal)
        return outcomes.refuse(tx, attempt, stop.code, stop.told, refusal.words, now), endings.of_refusal(
            refusal
        )

    async def _must_limit_tools(self, original: Original | None) -> bool:
        ledger, client = self._target.provider.ledger, self._routed.incoming.client
        if not (original and ledger.may_cap_money(client) and server_tools.offered(original.document)):
            return False
        return await self._services.store.about().note(ledger.caps_money, client)

    def _taken(self, tools: tuple[Tool, ...], notes: list[str], *, forwarded: bool) -> tuple[Tool, ...]:
        """Of a server that nothing is known of, the client of its own wire knows best."""
        checks = self._profile.checks_schemas or (
            not forwarded and self._wire and self._wire.api.checks_schemas
        )
        if not (checks and self._target.provider.backend.traits.lenient):
            return tools
        if not (mended := self._routed.toolset.catalogue.mended):
            return tools
        names = [neutral(f"`{name}`", "a tool") for name in islice(mended, _MOST_NAMED)]
        notes.append(f"loosened or typed the schema of {', '.join(names)}, which this provider would refuse")
        return tuple(
            structs.replace(tool, parameters=mended[tool.name]) if tool.name in mended else tool
            for tool in tools
        )

    async def look_up(self, attempt: Attempt) -> Sequence[Event]:
        return ()

    # An API has no queue, pacing or counted side calls. Its caps are in the books.

    async def spend(self, attempt: str, call: Literal["http", "chat"]) -> None: ...

    async def pace(self) -> None: ...

    def charge(self, tx: Tx, prepared: PreparedAttempt, attempt: Attempt, now: float) -> None: ...

    def failed(self, tx: Tx, attempt: Attempt, cursor: Cursor | None, now: float) -> None: ...

    def end(self) -> None: ...
