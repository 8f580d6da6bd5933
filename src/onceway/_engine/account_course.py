"""A step on an account: it waits its turn, finds its place in a conversation, and pays for each call."""

import asyncio
from dataclasses import replace
from typing import Literal

from msgspec import structs

from onceway._conversations import planner, rebuilds
from onceway._conversations.links import Site
from onceway._conversations.plans import Extend, Foreign, Full, Open, Plan, Rebuild
from onceway._core import jsonio, keys
from onceway._core.errors import Problem, Stop
from onceway._core.messages import Message, Request
from onceway._core.replies import Raw
from onceway._core.states import Purpose
from onceway._core.wording import COMPACT, neutral
from onceway._engine import allowances, standing, stops
from onceway._engine.course import Desk, Leg, readable
from onceway._engine.job import Job
from onceway._engine.lane import Lane, site_of
from onceway._engine.receipts import Passage
from onceway._ledger import rolling
from onceway._providers.account import EXACT_OVERFLOW
from onceway._providers.protocol import Cursor, Lost, Prompt, Refused
from onceway._store import accounts, conversations
from onceway._store.accounts import Permit
from onceway._store.attempts import Attempt
from onceway._store.database import Tx

_COUNTED = {"http": ("http",), "chat": ("chats", "http")}


class AccountCourse:
    _site: Site

    def __init__(self, job: Job, desk: Desk, lane: Lane) -> None:
        self._job, self._desk, self._lane = job, desk, lane
        self._has_turn = False
        self._rolling_over = False
        self._opened_chat = False

    async def first(self, attempt: str) -> Leg:
        job, lane = self._job, self._lane
        if not self._has_turn:
            await lane.enter()
            self._has_turn = True
        found = await self._desk.store.run(standing.read, job, self._desk.clock.now())
        if (owner := lane.provider.owner()) is None:
            raise stops.login_required(lane.name, attempt)
        self._site = site_of(lane.provider, lane.settings, owner, job.model.id)
        messages, notes = readable(job)
        request = structs.replace(job.request, messages=messages)
        permit = next((each for each in found.permits if self._holds(each)), None)
        plan = self._allowed(planner.plan(request, found.known, self._site), permit, attempt)
        if isinstance(plan, Rebuild):
            text = await self._rebuilt(request, permit)
        else:
            text, permit = plan.text, None
        cursor = await self._cursor(plan, found.account.spare_chat)
        handed_over = permit or self._rolling_over
        executed = rebuilds.executed(request, lane.settings.repeatable_tools) if handed_over else ()
        leg = Leg(
            Prompt(
                model=job.model.id, messages=(Message("user", (text,)),), options=job.options, cursor=cursor
            ),
            structs.replace(job.contract, executed=executed),
            (*notes, *(f"ignored `{name}`" for name in job.request.telemetry)),
            Purpose.REBUILD if isinstance(plan, Rebuild) else None,
            Passage(
                why=plan.why,
                parent=cursor,
                prompt_hash=keys.digest_of(text),
                draft=planner.link_after(request, plan, self._site, text),
            ),
            permit,
        )
        return await self._cleared(leg, text)

    async def follow(self, leg: Leg, raw: Raw, cursor: Cursor | None, note: str) -> Leg:
        if not (cursor and cursor.message and leg.passage):
            raise Lost("the site did not say where its reply is")
        passage = Passage(
            why="it follows the step's own last reply",
            parent=cursor,
            prompt_hash=keys.digest_of(note),
            draft=leg.passage.draft.plus(note),
        )
        prompt = structs.replace(leg.prompt, messages=(Message("user", (note,)),), cursor=cursor)
        return await self._cleared(replace(leg, prompt=prompt, passage=passage), note)

    def rolls_over(self, leg: Leg, refusal: Refused) -> bool:
        exact = (refusal.code, refusal.detail) == (stops.FULL, EXACT_OVERFLOW)
        went_on = leg.prompt.cursor is not None and leg.prompt.cursor.message is not None
        self._rolling_over = self._lane.settings.rollover and exact and went_on
        return self._rolling_over

    async def spend(self, attempt: str, call: Literal["http", "chat"]) -> None:
        await self._lane.pace_call()
        await self._desk.store.run(self._charge, _COUNTED[call], attempt, self._desk.clock.now())
        self._lane.calling()
        self._opened_chat |= call == "chat"

    async def pace(self) -> None:
        await self._lane.pace_call()
        if self._lane.provider.owner() != self._site.owner:
            message = "The sign-in changed while this request was waiting. Nothing was generated."
            raise Stop("login_required", message, "Send it once more. `onceway status` shows the sign-in.")

    def charge(self, tx: Tx, leg: Leg, attempt: Attempt, now: float) -> None:
        opens_chat = leg.prompt.cursor is None and not self._opened_chat  # on some sites, without a call
        self._charge(tx, ("generations", *_COUNTED["chat" if opens_chat else "http"]), attempt.id, now)
        if leg.permit and not accounts.use_up(tx, leg.permit, attempt.id, now):
            message = "The permit for this history ran out while it was waiting. Nothing was generated."
            raise stops.history_stopped("unknown_history", message, attempt.id)
        accounts.update(tx, attempt.provider, active_at=now)
        if leg.prompt.cursor and leg.prompt.cursor.message is None:
            accounts.update(tx, attempt.provider, spare_chat=None)

    def unused(self, tx: Tx, cursor: Cursor) -> None:
        if cursor.message is None:
            spare = (self._site.owner, self._site.model, cursor.conversation)
            accounts.update(tx, self._lane.name, spare_chat=jsonio.dumps(spare))

    def end(self) -> None:
        if self._has_turn:
            self._lane.leave()

    def _holds(self, permit: Permit) -> bool:
        return permit.owner == self._site.owner and self._lane.archives.verify(permit.archive, permit.digest)

    def _allowed(self, plan: Plan, permit: Permit | None, attempt: str) -> Open | Extend | Rebuild:
        if (permit or self._rolling_over) and not isinstance(plan, Open):
            link, replies = (None, 0) if isinstance(plan, Foreign) else (plan.link, plan.replies)
            why = (
                "the user imported the history" if permit else "the conversation was full, and rollover is on"
            )
            plan = Rebuild(link=link, replies=replies, why=why)
        elif isinstance(plan, Foreign | Full) or (
            isinstance(plan, Rebuild) and self._lane.settings.rebuild == "ask"
        ):
            code = stops.FULL if isinstance(plan, Full) else "unknown_history"
            message = f"This history cannot go on in its conversation: {plan.why}. Nothing was sent."
            raise stops.history_stopped(code, message, attempt)
        if plan.replies >= (allowance := self._lane.allowance).replies:
            raise rolling.out_of_replies(self._lane.name, allowance, plan.replies)
        return plan

    async def _rebuilt(self, request: Request, permit: Permit | None) -> str:
        text = rebuilds.rebuild_text(request, self._site, permit.archive if permit else None)
        while not isinstance(text, str):
            try:
                archive = await asyncio.to_thread(self._lane.archives.write, self._job.order.body)
            except Problem as problem:
                why = neutral(str(problem), "Run `onceway prune` to make room for it.")
                raise Stop(
                    "unknown_history", "The archive for a rebuild was not written. Nothing was sent.", why
                ) from None
            text = rebuilds.rebuild_text(request, self._site, str(archive.path))
        return text

    async def _cursor(self, plan: Open | Extend | Rebuild, spare_chat: bytes | None) -> Cursor | None:
        if not isinstance(plan, Extend):
            owner, model, conversation = jsonio.loads(spare_chat) if spare_chat else (None, None, "")
            return Cursor(conversation) if (owner, model) == (self._site.owner, self._site.model) else None
        conversation = plan.link.conversation
        if self._site.branches:
            return Cursor(conversation, plan.link.message)
        return Cursor(
            conversation,
            await self._desk.store.run(conversations.last_message, self._lane.name, conversation),
        )

    async def _cleared(self, leg: Leg, text: str) -> Leg:
        """Room for the whole sequence is checked before any of it is spent, and before any wait."""
        if len(text.encode(errors="surrogatepass")) > self._site.max_prompt_bytes:
            message = f"{COMPACT} It is over this provider's `max_prompt_bytes`. Nothing was sent."
            raise Stop(
                "local_prompt_too_large", message, "Room returns once the history is compacted or shortened."
            )
        needs = self._lane.provider.needs(leg.prompt)
        spend = {"generations": 1, "chats": needs.chats, "http": needs.http}
        await self._lane.pace_generation(
            await self._desk.store.run(self._require, spend, self._desk.clock.now())
        )
        return leg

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
