"""A step on an account: it waits its turn, keeps the pace, and pays for each call."""

import asyncio
from collections.abc import Sequence
from functools import partial
from typing import Literal

from msgspec import structs

from onceway._accounts import allowances, lookups, pauses, placing, rolling, state, stops
from onceway._accounts.patience import Patience
from onceway._accounts.queue import AccountQueue, site_of
from onceway._accounts.side_calls import SideGate
from onceway._conversations import planner, rebuilds, size
from onceway._conversations.links import Site
from onceway._conversations.plans import Rebuild
from onceway._core import jsonio, keys
from onceway._core.errors import Stop
from onceway._core.events import Event, Lost, Refused
from onceway._core.messages import Message, Request, Tool
from onceway._core.prompts import Cursor, Prompt
from onceway._core.replies import RawReply, Reply
from onceway._core.states import Purpose, State
from onceway._core.wording import COMPACT
from onceway._engine import endings, outcomes, receipts
from onceway._engine.backend import PreparedAttempt, Services
from onceway._engine.next_attempt import Ending
from onceway._engine.readable import readable
from onceway._engine.receipts import Passage
from onceway._engine.routed import RoutedRequest, Target
from onceway._engine.stops import UNREACHABLE
from onceway._providers.account import EXACT_OVERFLOW, HasHistory
from onceway._store import accounts
from onceway._store.accounts import Permit
from onceway._store.attempts import Attempt
from onceway._store.database import Tx

_COUNTED = {"http": ("http",), "chat": ("chats", "http")}


class AccountPreparer:
    _site: Site
    _cursor: Cursor | None = None  # where the request itself went on from
    _permit: Permit | None = None

    def __init__(
        self, routed: RoutedRequest, target: Target, services: Services, queue: AccountQueue
    ) -> None:
        self._routed, self._target, self._services, self._queue = routed, target, services, queue
        self._unattended = queue.settings.unattended and routed.incoming.recover
        self._patience = Patience(queue, services, queue.settings.max_wait if self._unattended else 0)
        self._queued = self._has_turn = False
        self._calls: list[str] = []  # of the attempt in hand

    async def first(self, attempt: Attempt) -> PreparedAttempt:
        """While it waits for room, requests that need less have their turns. Then it is placed anew."""
        if not self._queued:
            self._queue.enter()
            self._queued = True
        while True:
            if not self._has_turn:
                await self._queue.take_turn()
                self._has_turn = True
            try:
                return await self._placed(roll_over=attempt.purpose is Purpose.REBUILD)
            except rolling.NoRoomYet:
                if self._patience.left <= 0:
                    raise
            self._end_turn()
            await self._patience.wait_for(self._sequence(self._cursor))

    async def follow(
        self, prepared: PreparedAttempt, raw: RawReply, cursor: Cursor | None, note: str
    ) -> PreparedAttempt:
        if not (cursor and cursor.message and prepared.passage):
            raise Lost("the site did not say where its reply is")
        passage = Passage(
            why="it follows the step's own last reply",
            parent=cursor,
            prompt_hash=keys.digest_of(note),
            draft=prepared.passage.draft.plus(note),
        )
        self._calls = []
        await self._queue.pace_generation(await self._patience.wait_for(self._sequence(cursor)))
        return structs.replace(prepared, prompt=self._prompt(note, cursor), passage=passage)

    def accepted(self, reply: Reply) -> None: ...

    def refused(
        self, tx: Tx, attempt: Attempt, refusal: Refused, *, begun: bool, now: float
    ) -> tuple[Attempt, Ending]:
        paused = pauses.on_refusal(tx, attempt, refusal, now)
        if begun:
            return outcomes.break_off(
                tx, attempt, refusal, stops.broken_off(refusal, now), now
            ), Ending.WITHHELD
        stop = stops.refused(attempt, refusal, now)
        attempt = outcomes.refuse(tx, attempt, stop.code, stop.told, refusal.words, now)
        went_on = self._cursor is not None and self._cursor.message is not None
        if went_on and (refusal.code, refusal.detail) == (pauses.FULL, EXACT_OVERFLOW):
            return attempt, Ending.FULL
        return attempt, Ending.UNAVAILABLE if paused and not stop.retryable else endings.of_stop(stop)

    async def spend(self, attempt: str, call: Literal["http", "chat"]) -> None:
        await self._queue.pace_call(just_ended=bool(self._calls))
        await self._services.store.run(self._charge, _COUNTED[call], attempt, self._services.clock.now())
        self._calls.append(call)

    async def pace(self) -> None:
        await self._queue.pace_call(just_ended=bool(self._calls))
        if self._queue.adapter.owner() != self._site.owner:
            message = "The sign-in changed while this request was waiting. Nothing was generated."
            raise Stop("login_required", message, "If that was you, send it once more.")

    def charge(self, tx: Tx, prepared: PreparedAttempt, attempt: Attempt, now: float) -> None:
        # On some sites the generation's own call opens the chat.
        opens_chat = prepared.prompt.cursor is None and "chat" not in self._calls
        self._charge(tx, ("generations", *_COUNTED["chat" if opens_chat else "http"]), attempt.id, now)
        if "generation" not in self._calls:  # a transaction may be run again
            self._calls.append("generation")
        if self._permit and not accounts.use_up(tx, self._permit, attempt.id, self._routed.trail[-1], now):
            message = "The permit for this history ran out while it was waiting. Nothing was generated."
            raise Stop("unknown_history", message)
        accounts.update(tx, attempt.provider, active_at=now)
        if prepared.prompt.cursor and prepared.prompt.cursor.message is None:
            accounts.update(tx, attempt.provider, spare_chat=None)

    def failed(self, tx: Tx, attempt: Attempt, cursor: Cursor | None, now: float) -> None:
        if attempt.state is State.DROPPED and cursor and cursor.message is None:
            spare = (self._site.owner, self._site.model, cursor.conversation)
            accounts.update(tx, self._queue.name, spare_chat=jsonio.dumps(spare))
        # Clients send again when a connection is never made, so an outage would use up the day's chats.
        if attempt.code == UNREACHABLE and len(self._calls) == 1:
            allowances.void(tx, self._queue.name, attempt.id, now)

    async def look_up(self, attempt: Attempt) -> Sequence[Event]:
        site, services = self._queue.adapter, self._services
        if not (self._unattended and attempt.conversation and isinstance(site, HasHistory)):
            return ()
        await self._queue.pace_generation(services.clock.now())  # the site may still be writing
        await self._patience.wait_for({"http": 1})
        if site.owner() != self._site.owner:
            return ()
        sent = await services.store.run(lookups.sent_of, attempt, receipts.of(attempt), bool(self._tools))
        found = await site.look_up(sent, SideGate(partial(self._spend_on_look_up, attempt)))
        if found and isinstance(refusal := found[-1], Refused):
            await services.store.run(pauses.on_refusal, attempt, refusal, services.clock.now())
        return found

    def end(self) -> None:
        if self._has_turn:
            self._end_turn()
        if self._queued:
            self._queue.leave()

    @property
    def _tools(self) -> Sequence[Tool]:
        return self._routed.toolset.catalogue.tools

    def _end_turn(self) -> None:
        self._has_turn = False
        self._queue.end_turn(called=bool(self._calls))

    async def _placed(self, *, roll_over: bool) -> PreparedAttempt:
        routed, queue = self._routed, self._queue
        found = await self._services.store.run(state.read, routed, queue.name, self._services.clock.now())
        if (owner := queue.adapter.owner()) is None:
            raise stops.login_required(queue.name)
        self._site = site = site_of(queue.adapter, queue.settings, owner, self._target.model.id)
        messages, notes = readable(routed, self._target, images=False)
        request = structs.replace(routed.request, messages=messages)
        # In threads, since a history of thousands of steps takes them up to a second.
        place = await asyncio.to_thread(placing.find, request, found, site, queue, roll_over=roll_over)
        if place.plan.replies >= (allowance := queue.allowance).replies:
            raise rolling.out_of_replies(queue.name, allowance, place.plan.replies)
        self._cursor, self._permit = place.cursor, place.permit
        last_active = await self._patience.require(self._sequence(place.cursor))
        self._calls = []
        prepared = await asyncio.to_thread(self._prepared, request, place, notes, roll_over=roll_over)
        await queue.pace_generation(last_active)
        return prepared

    def _prepared(
        self, request: Request, place: placing.Place, notes: list[str], *, roll_over: bool
    ) -> PreparedAttempt:
        routed, plan = self._routed, place.plan
        text = placing.text(request, routed.incoming.body, place, self._site, self._queue)
        if not self._site.takes(text):
            limit = "max_prompt_bytes" if size(text) > self._site.max_prompt_bytes else "max_body_bytes"
            message = f"{COMPACT} It does not fit this provider's `{limit}`. Nothing was sent."
            raise Stop(
                "local_prompt_too_large", message, "Room returns once the history is compacted or shortened."
            )
        handed_over = place.permit or roll_over
        executed = rebuilds.executed(request, self._queue.settings.repeatable_tools) if handed_over else ()
        draft = planner.link_after(request, plan, self._site, text)
        return PreparedAttempt(
            self._prompt(text, place.cursor),
            structs.replace(routed.contract(self._target), executed=executed),
            (*notes, *(f"ignored `{name}`" for name in request.telemetry)),
            Purpose.REBUILD if isinstance(plan, Rebuild) else None,
            Passage(why=plan.why, parent=place.cursor, prompt_hash=keys.digest_of(text), draft=draft),
        )

    def _prompt(self, text: str, cursor: Cursor | None) -> Prompt:
        routed = self._routed
        return Prompt(
            model=self._target.model.id,
            messages=(Message.of("user", text),),
            options=routed.options(self._target),
            cursor=cursor,
            tools_in_text=bool(self._tools),
        )

    def _sequence(self, cursor: Cursor | None) -> allowances.Spend:
        """All that an attempt spends. There must be room for it before any of it."""
        needs = self._queue.adapter.needs(self._prompt("", cursor))
        return {"generations": 1, "chats": needs.chats, "http": needs.http}

    async def _spend_on_look_up(self, attempt: Attempt) -> None:
        await self.spend(attempt.id, "http")
        await self._services.store.run(lookups.note, attempt, self._services.clock.now())

    def _charge(self, tx: Tx, counted: tuple[str, ...], attempt: str, now: float) -> None:
        accounts.lock(tx, self._queue.name)
        state.unpaused(tx, self._queue.name)
        if not self._queue.adapter.profile.counts_http:
            counted = tuple(counter for counter in counted if counter != "http")
        allowances.charge(tx, self._queue.name, self._queue.allowance, counted, attempt, now)
