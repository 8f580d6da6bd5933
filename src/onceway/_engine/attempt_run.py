"""One attempt, from its prompt to the provider's last word. It is the adapter's gate to the record."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing, suppress
from functools import partial
from typing import Literal

from msgspec import structs

from onceway._core import limits
from onceway._core.errors import Problem, Stop
from onceway._core.events import CUT_SHORT, Finished, Located, Lost, Refused, Relayed, Retracted
from onceway._core.messages import Reasoning, Text
from onceway._core.prompts import Cursor
from onceway._core.replies import RawReply
from onceway._core.scrub import scrub, scrub_bytes
from onceway._core.states import State
from onceway._engine import commits, sending
from onceway._engine.admission import Admission, Unforeseen
from onceway._engine.backend import PreparedAttempt, Preparer, Services
from onceway._engine.logs import log_fault
from onceway._engine.routed import Target
from onceway._engine.running import Cut, CutOff, RunningStep
from onceway._engine.watchdog import Watchdog
from onceway._ledger import ledger, output_limits
from onceway._pricing.caps import Crowded
from onceway._store import attempts
from onceway._store.attempts import Attempt, Overtaken
from onceway._store.bodies import Evidence
from onceway._store.database import StoreError, Tx
from onceway._toolcalls.judge import may_be_delivered
from onceway._toolcalls.live import LiveText, Looping

Failure = Refused | Lost | Stop | CutOff


class AttemptRun:
    prepared: PreparedAttempt

    def __init__(
        self,
        attempt: Attempt,
        target: Target,
        running: RunningStep,
        preparer: Preparer,
        services: Services,
        unwritten: Admission | None,
    ) -> None:
        self.attempt, self.preparer = attempt, preparer
        self.sent = False
        self.looked_up = False  # its reply came from the provider's history
        self.cursor: Cursor | None = None
        self._running, self._routed, self._services = running, running.routed, services
        self._unwritten = unwritten
        self._store = services.store.about(attempt.step, *(unwritten.keys if unwritten else ()))
        self._target, self._provider = target, target.provider
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._retracted = False
        self._wire: list[bytes] = []
        self._wire_bytes = 0
        self._watch: Watchdog | None = None

    async def run(
        self,
        prepare: Callable[[Attempt], Awaitable[PreparedAttempt]],
        live_text: Callable[[], LiveText],
        *,
        wait: float,
        show_text: bool,
    ) -> RawReply | Failure:
        try:
            async with self._running.cuttable():
                if wait:
                    await self._services.clock.sleep(wait)
                await self._services.breaks.before_stage(self._routed.incoming.body)
                self.prepared = await prepare(self.attempt)
                await self._services.breaks.before_stage(self._routed.incoming.body)
                # An answer that must meet a schema is of no use before the judge has seen it.
                return await self._listen(
                    live_text, show_text and self.prepared.contract.output_schema is None
                )
        except Looping:
            return RawReply.of(finish="looping", text="".join(self._text), reasoning="".join(self._reasoning))
        except (StoreError, Overtaken, Unforeseen):
            raise
        except (Lost, CutOff) as failure:
            return failure
        except Stop as stop:
            return Lost("the adapter gave up after sending", detail=stop.told) if self.sent else stop
        except Problem as problem:
            return Lost("the provider failed", detail=scrub(str(problem), self._provider.adapter.secrets()))
        except Exception as error:
            log_fault(f"running attempt {self.attempt.id}", error)
            return Lost("the bridge met a fault of its own", detail=type(error).__name__)
        finally:
            if self._watch:
                self._watch.cancel()

    async def look_up(self, ended: RawReply | Failure) -> RawReply | Failure:
        """`ended`, unless that is an unknown outcome and the provider turns out to have the reply."""
        if not (self.sent and isinstance(ended, Lost | CutOff)) or self._running.closing:
            return ended
        self._running.forget_cut()
        try:
            async with self._running.cuttable():
                found = await self.preparer.look_up(self.attempt)
        except CutOff as cut:
            return cut
        except (Lost, Stop, StoreError):
            return ended
        match found:
            case [Located(cursor), *_, Finished(raw)]:
                await self._locate(cursor)
                self.looked_up = True
                return raw
        return ended

    @property
    def begun(self) -> bool:
        return self.sent and (self._retracted or any(self._text) or any(self._reasoning))

    @property
    def output_bytes(self) -> int | None:
        """At least as much as the model had written when it was cut off. None if it may have gone on.

        Only a stream tells a server that its reader has left, and calls show only on the wire.
        """
        streaming = self.prepared.prompt.stream and self._wire_bytes > 0
        one_sample = output_limits.read(self._routed.options(self._target).terms).samples == 1
        if not (streaming and one_sample) or self._provider.adapter.profile.goes_on_generating:
            return None
        seen = "".join(self._text + self._reasoning).encode(errors="surrogatepass")
        return max(len(seen), self._wire_bytes // 8)

    def evidence(self) -> Evidence:
        data = scrub_bytes(b"".join(self._wire), self._provider.adapter.secrets())
        return Evidence(data, truncated=self._wire_bytes > limits.EVIDENCE_BYTES)

    async def spend(self, call: Literal["http", "chat"]) -> None:
        await self.preparer.spend(self.attempt.id, call)

    async def send(self, body: bytes, notes: Sequence[str] = ()) -> None:
        if self.sent:
            raise RuntimeError("an attempt is sent once")
        await self.preparer.pace()
        await self._services.breaks.before_stage(body)
        services, sent = self._services, self._provider.sent.of(body)
        what = self._routed, self._target, self.prepared, body, sent
        reserve = partial(self._reserve, sending.receipt(*what, notes), sending.entry(*what, self.attempt))
        patience = self._routed.policy(self._target).max_wait
        self.attempt = await services.room.within(self.attempt.id, patience, services.clock, reserve)
        if self._unwritten and not self._running.subscribers:  # it left during that commit
            self._running.cut_off(Cut.LEFT)
            self._running.check()
        self.sent = self._running.spent = True
        self._running.stand_for(self.attempt)
        silence = self._provider.backend.traits.silence if self.prepared.prompt.stream else None
        self._watch = Watchdog(self._running, self._services.clock, self._provider.settings.timeout, silence)

    def record(self, data: bytes) -> None:
        if self._wire_bytes <= limits.EVIDENCE_BYTES:
            self._wire.append(data)
        self._wire_bytes += len(data)
        if self._watch:
            self._watch.heard()

    async def _listen(self, live_text: Callable[[], LiveText], show_text: bool) -> RawReply | Refused:
        broadcast, live = self._running.broadcast, None
        relays = not broadcast.pieces  # a client that has had an earlier attempt's events takes no others
        async with aclosing(self._provider.adapter.generate(self.prepared.prompt, self)) as events:
            async for event in events:
                match event:
                    case Relayed(told_by, reasoning, text):
                        self._text.append(text)
                        self._reasoning.append(reasoning)
                        unwanted = bool(reasoning) and self.prepared.contract.thinking_off
                        if relays := relays and not unwanted:
                            broadcast.relay(told_by, reasoning, text)
                        else:
                            broadcast.publish("" if unwanted else reasoning, reasoning=True)
                            broadcast.publish(text if show_text else "")
                    case Text(text):
                        self._text.append(text)
                        live = live or live_text()
                        released, thought = live.feed(text), live.reasoning()
                        if show_text:
                            broadcast.publish(thought, reasoning=True)
                            broadcast.publish(released)
                    case Reasoning(text):
                        self._reasoning.append(text)
                        broadcast.publish("" if self.prepared.contract.thinking_off else text, reasoning=True)
                    case Retracted():
                        self._retracted = True
                        self._text.clear()
                        live = LiveText(self.prepared.contract.reading(self._routed.toolset.catalogue))
                    case Located(cursor):
                        await self._locate(cursor)
                    case Finished(raw):
                        ordinary = may_be_delivered(raw.finish, self.prepared.contract)
                        return raw if ordinary else self._scrubbed(raw)
                    case Refused():
                        return event
        raise Lost(CUT_SHORT)

    def _scrubbed(self, raw: RawReply) -> RawReply:
        """Some servers put an error's words where the reply belongs. Such a reply is never delivered."""
        secrets = self._provider.adapter.secrets()
        return raw.reworded(text=scrub(raw.text, secrets), reasoning=scrub(raw.reasoning, secrets))

    async def _locate(self, cursor: Cursor) -> None:
        """On disk at once: after a crash, this is all that leads to the reply on the site."""
        self.cursor = cursor
        if self.sent:
            await commits.insist(
                self._running,
                self._store.run,
                lambda tx: attempts.locate(tx, self.attempt.id, cursor.conversation, cursor.message),
            )
            self.attempt = structs.replace(
                self.attempt, conversation=cursor.conversation, message=cursor.message
            )

    async def _reserve(self, receipt: bytes, entry: ledger.Entry) -> Attempt:
        running = self._running
        running.check()
        running.sent = True
        try:
            return await self._store.run(
                self._admit_and_send if self._unwritten else self._record_send, receipt, entry
            )
        except (Crowded, Unforeseen):
            running.sent = False
            if running.last_attempt:
                running.cut_off(Cut.SHUTDOWN)
            running.await_client()
            raise

    def _admit_and_send(self, tx: Tx, receipt: bytes, entry: ledger.Entry) -> Attempt:
        assert self._unwritten
        self._unwritten.confirm(tx, self.attempt, self._services.clock.now())
        with suppress(Stop):
            attempt = self._record_send(tx, receipt, entry)
            if self._running.subscribers:  # or else its client has left while the store was busy
                return attempt
        raise Unforeseen

    def _record_send(self, tx: Tx, receipt: bytes, entry: ledger.Entry) -> Attempt:
        now = self._services.clock.now()
        self.preparer.charge(tx, self.prepared, self.attempt, now)
        place = self.cursor or self.prepared.prompt.cursor
        attempt = attempts.move(
            tx,
            self.attempt,
            State.SENT,
            purpose=self.prepared.purpose or self.attempt.purpose,
            sent_at=now,
            lease_until=now + self._provider.settings.timeout,
            conversation=place.conversation if place else None,
            receipt=receipt,
        )
        self._provider.ledger.reserve(tx, entry, now)  # last, since other steps wait for a cap's lock
        return attempt
