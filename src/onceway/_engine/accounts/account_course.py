"""A step on an account: it waits its turn, keeps the pace, and pays for each call."""

import asyncio
from dataclasses import replace
from typing import Literal

from msgspec import structs

from onceway._conversations import planner, rebuilds, size
from onceway._conversations.links import Site
from onceway._conversations.plans import Rebuild
from onceway._core import jsonio, keys
from onceway._core.errors import Stop
from onceway._core.messages import Message, Request
from onceway._core.replies import Raw
from onceway._core.states import Purpose, State
from onceway._core.wording import COMPACT
from onceway._engine import stops
from onceway._engine.accounts import allowances, placing, standing
from onceway._engine.accounts.lane import Lane, site_of
from onceway._engine.course import Desk, Leg, readable
from onceway._engine.job import Job
from onceway._engine.receipts import Passage
from onceway._ledger import rolling
from onceway._providers.account import EXACT_OVERFLOW
from onceway._providers.protocol import Cursor, Lost, Prompt, Refused
from onceway._store import accounts
from onceway._store.attempts import Attempt
from onceway._store.database import Tx

_COUNTED = {"http": ("http",), "chat": ("chats", "http")}


class AccountCourse:
    _site: Site

    def __init__(self, job: Job, desk: Desk, lane: Lane) -> None:
        self._job, self._desk, self._lane = job, desk, lane
        self._has_turn = False
        self._rolling_over = False
        self._calls: list[str] = []  # of the attempt in hand

    async def first(self, attempt: str) -> Leg:
        job, lane = self._job, self._lane
        if not self._has_turn:
            await lane.enter()
            self._has_turn = True
        found = await self._desk.store.run(standing.read, job, self._desk.clock.now())
        if (owner := lane.provider.owner()) is None:
            raise stops.login_required(lane.name, attempt)
        self._site = site = site_of(lane.provider, lane.settings, owner, job.model.id)
        messages, notes = readable(job)
        request = structs.replace(job.request, messages=messages)
        # In threads, since a history of thousands of steps takes them up to a second.
        place = await asyncio.to_thread(
            placing.find, request, found, site, lane, attempt, roll_over=self._rolling_over
        )
        if place.plan.replies >= (allowance := lane.allowance).replies:
            raise rolling.out_of_replies(lane.name, allowance, place.plan.replies)
        last_active = await self._require_room(place.cursor)
        leg = await asyncio.to_thread(self._leg, request, place, notes)
        await lane.pace_generation(last_active)
        return leg

    async def follow(self, leg: Leg, raw: Raw, cursor: Cursor | None, note: str) -> Leg:
        if not (cursor and cursor.message and leg.passage):
            raise Lost("the site did not say where its reply is")
        passage = Passage(
            why="it follows the step's own last reply",
            parent=cursor,
            prompt_hash=keys.digest_of(note),
            draft=leg.passage.draft.plus(note),
        )
        await self._lane.pace_generation(await self._require_room(cursor))
        return replace(leg, prompt=self._prompt(note, cursor), passage=passage)

    def rolls_over(self, leg: Leg, refusal: Refused) -> bool:
        exact = (refusal.code, refusal.detail) == (stops.FULL, EXACT_OVERFLOW)
        went_on = leg.prompt.cursor is not None and leg.prompt.cursor.message is not None
        self._rolling_over = self._lane.settings.rollover and exact and went_on
        return self._rolling_over

    async def spend(self, attempt: str, call: Literal["http", "chat"]) -> None:
        await self._lane.pace_call(just_ended=bool(self._calls))
        await self._desk.store.run(self._charge, _COUNTED[call], attempt, self._desk.clock.now())
        self._calls.append(call)

    async def pace(self) -> None:
        await self._lane.pace_call(just_ended=bool(self._calls))
        if self._lane.provider.owner() != self._site.owner:
            message = "The sign-in changed while this request was waiting. Nothing was generated."
            raise Stop("login_required", message, "Send it once more. `onceway status` shows the sign-in.")

    def charge(self, tx: Tx, leg: Leg, attempt: Attempt, now: float) -> None:
        opens_chat = leg.prompt.cursor is None and "chat" not in self._calls  # on some sites, without a call
        self._charge(tx, ("generations", *_COUNTED["chat" if opens_chat else "http"]), attempt.id, now)
        self._calls.append("generation")
        if leg.permit and not accounts.use_up(tx, leg.permit, attempt.id, self._job.trail[-1], now):
            message = "The permit for this history ran out while it was waiting. Nothing was generated."
            raise stops.history_stopped("unknown_history", message, attempt.id)
        accounts.update(tx, attempt.provider, active_at=now)
        if leg.prompt.cursor and leg.prompt.cursor.message is None:
            accounts.update(tx, attempt.provider, spare_chat=None)

    def failed(self, tx: Tx, attempt: Attempt, cursor: Cursor | None, now: float) -> None:
        if attempt.state is State.DROPPED and cursor and cursor.message is None:
            spare = (self._site.owner, self._site.model, cursor.conversation)
            accounts.update(tx, self._lane.name, spare_chat=jsonio.dumps(spare))
        # Clients send again when a connection is never made, so an outage would use up the day's chats.
        if attempt.code == stops.UNREACHABLE and len(self._calls) == 1:
            allowances.void(tx, self._lane.name, attempt.id, now)

    def end(self) -> None:
        if self._has_turn:
            self._lane.leave(called=bool(self._calls))

    def _leg(self, request: Request, place: placing.Place, notes: list[str]) -> Leg:
        job, plan = self._job, place.plan
        text = placing.text(request, job.order.body, place, self._site, self._lane)
        if size(text) > self._site.max_prompt_bytes:
            message = f"{COMPACT} It is over this provider's `max_prompt_bytes`. Nothing was sent."
            raise Stop(
                "local_prompt_too_large", message, "Room returns once the history is compacted or shortened."
            )
        handed_over = place.permit or self._rolling_over
        executed = rebuilds.executed(request, self._lane.settings.repeatable_tools) if handed_over else ()
        draft = planner.link_after(request, plan, self._site, text)
        return Leg(
            self._prompt(text, place.cursor),
            structs.replace(job.contract, executed=executed),
            (*notes, *(f"ignored `{name}`" for name in request.telemetry)),
            Purpose.REBUILD if isinstance(plan, Rebuild) else None,
            Passage(why=plan.why, parent=place.cursor, prompt_hash=keys.digest_of(text), draft=draft),
            place.permit,
        )

    def _prompt(self, text: str, cursor: Cursor | None) -> Prompt:
        job = self._job
        return Prompt(
            model=job.model.id, messages=(Message("user", (text,)),), options=job.options, cursor=cursor
        )

    async def _require_room(self, cursor: Cursor | None) -> float | None:
        """For an attempt's whole sequence, before any of it. Returns when the account was last active."""
        self._calls = []
        needs = self._lane.provider.needs(self._prompt("", cursor))
        spend = {"generations": 1, "chats": needs.chats, "http": needs.http}
        return await self._desk.store.run(self._require, spend, self._desk.clock.now())

    def _require(self, tx: Tx, spend: allowances.Spend, now: float) -> float | None:
        account = standing.unpaused(tx, self._lane.name)
        allowances.require(tx, self._lane.name, self._lane.allowance, spend, now)
        return account.active_at

    def _charge(self, tx: Tx, counted: tuple[str, ...], attempt: str, now: float) -> None:
        accounts.lock(tx, self._lane.name)
        standing.unpaused(tx, self._lane.name)
        if not self._lane.provider.profile.counts_http:
            counted = tuple(counter for counter in counted if counter != "http")
        allowances.charge(tx, self._lane.name, self._lane.allowance, counted, attempt, now)
