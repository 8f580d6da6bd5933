"""One attempt, from its prompt to the provider's last word. It is the adapter's gate to the record."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from typing import Literal

from msgspec import structs

from onceway._core import jsonio, limits
from onceway._core.clock import Timer
from onceway._core.errors import Problem, Stop
from onceway._core.messages import output_limit, thinking
from onceway._core.replies import Raw
from onceway._core.scrub import scrub, scrub_bytes
from onceway._core.states import State
from onceway._core.surveys import Survey
from onceway._engine.course import Course, Desk, Leg
from onceway._engine.flight import Cut, CutOff, Flight
from onceway._engine.logs import log_fault
from onceway._engine.money import books
from onceway._engine.receipts import Receipt
from onceway._providers.protocol import (
    CUT_SHORT,
    Cursor,
    Finished,
    Located,
    Lost,
    Reasoning,
    Refused,
    Retracted,
    Text,
)
from onceway._store import attempts
from onceway._store.attempts import Attempt, Overtaken
from onceway._store.bodies import Evidence
from onceway._store.database import StoreError, Tx
from onceway._toolcalls.live import LiveText, Looping

Failure = Refused | Lost | Stop | CutOff

_ORDINARY = ("stop", "tool_calls", "length")


class Generation:
    leg: Leg

    def __init__(self, attempt: Attempt, flight: Flight, course: Course, desk: Desk, live: LiveText) -> None:
        self.attempt = attempt
        self.sent = False
        self.cursor: Cursor | None = None
        self._flight, self._job, self._course, self._desk, self._live = flight, flight.job, course, desk, live
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._retracted = False
        self._wire: list[bytes] = []
        self._wire_bytes = 0
        self._deadline: Timer | None = None

    async def run(self, compose: Callable[[], Awaitable[Leg]], *, show_text: bool) -> Raw | Failure:
        try:
            async with self._flight.cuttable():
                self.leg = await compose()
                return await self._listen(show_text)
        except Looping:
            return Raw(finish="looping", text="".join(self._text), reasoning="".join(self._reasoning))
        except (StoreError, Overtaken):
            raise
        except (Lost, CutOff) as failure:
            return failure
        except Stop as stop:
            return Lost("the adapter gave up after sending", detail=str(stop)) if self.sent else stop
        except Problem as problem:
            return Lost("the provider failed", detail=scrub(str(problem), self._job.route.provider.secrets()))
        except Exception as error:
            log_fault(f"running attempt {self.attempt.id}", error)
            return Lost("the bridge met a fault of its own", detail=type(error).__name__)
        finally:
            if self._deadline:
                self._deadline.cancel()

    @property
    def begun(self) -> bool:
        return self.sent and (self._retracted or any(self._text) or any(self._reasoning))

    @property
    def output_bytes(self) -> int:
        """At least as much as the model is known to have written. Calls show only on the wire."""
        seen = "".join(self._text + self._reasoning).encode(errors="surrogatepass")
        return max(len(seen), self._wire_bytes // 8)

    def evidence(self) -> Evidence:
        data = scrub_bytes(b"".join(self._wire), self._job.route.provider.secrets())
        return Evidence(data, truncated=self._wire_bytes > limits.EVIDENCE_BYTES)

    async def spend(self, call: Literal["http", "chat"]) -> None:
        await self._course.spend(self.attempt.id, call)

    async def send(self, body: bytes, notes: Sequence[str] = ()) -> None:
        if self.sent:
            raise RuntimeError("an attempt is sent once")
        await self._course.pace()
        self._flight.check()
        self._flight.sent = True
        sent = self._job.route.sent.of(body)
        self.attempt = await self._desk.store.run(
            self._record_send, self._receipt(sent, notes), self._entry(sent)
        )
        self.sent = self._flight.spent = True
        limit = self._job.route.settings.timeout
        self._deadline = self._desk.clock.call_later(limit, lambda: self._flight.cut_off(Cut.TIME_LIMIT))

    def record(self, data: bytes) -> None:
        if self._wire_bytes <= limits.EVIDENCE_BYTES:
            self._wire.append(data)
        self._wire_bytes += len(data)

    async def _listen(self, show_text: bool) -> Raw | Refused:
        async with aclosing(self._job.route.provider.generate(self.leg.prompt, self)) as events:
            async for event in events:
                match event:
                    case Text(text):
                        self._text.append(text)
                        released = self._live.feed(text)
                        self._flight.publish(released if show_text else "")
                    case Reasoning(text):
                        self._reasoning.append(text)
                        self._flight.publish("" if self.leg.contract.thinking_off else text, reasoning=True)
                    case Retracted():
                        self._retracted = True
                        self._text.clear()
                        self._live = LiveText(
                            self._job.toolset.catalogue, decode=self.leg.contract.decode_text
                        )
                    case Located(cursor):
                        await self._locate(cursor)
                    case Finished(raw):
                        return raw if raw.finish in _ORDINARY else self._scrubbed(raw)
                    case Refused():
                        return event
        raise Lost(CUT_SHORT)

    def _scrubbed(self, raw: Raw) -> Raw:
        """Some servers put an error's words where the reply belongs. Such a reply is never delivered."""
        secrets = self._job.route.provider.secrets()
        return structs.replace(raw, text=scrub(raw.text, secrets), reasoning=scrub(raw.reasoning, secrets))

    async def _locate(self, cursor: Cursor) -> None:
        """On disk at once: after a crash, this is all that leads to the reply on the site."""
        self.cursor = cursor
        if self.sent:
            await self._desk.store.run(attempts.locate, self.attempt.id, cursor.conversation, cursor.message)
            self.attempt = structs.replace(
                self.attempt, conversation=cursor.conversation, message=cursor.message
            )

    def _record_send(self, tx: Tx, receipt: bytes, entry: books.Entry) -> Attempt:
        now, route = self._desk.clock.now(), self._job.route
        self._course.charge(tx, self.leg, self.attempt, now)
        route.books.reserve(tx, entry, now)
        place = self.cursor or self.leg.prompt.cursor
        return attempts.move(
            tx,
            self.attempt,
            State.SENT,
            purpose=self.leg.purpose or self.attempt.purpose,
            sent_at=now,
            lease_until=now + route.settings.timeout,
            conversation=place.conversation if place else None,
            receipt=receipt,
        )

    def _receipt(self, sent: Survey, notes: Sequence[str]) -> bytes:
        job, leg = self._job, self.leg
        receipt = Receipt(
            dialect=job.order.dialect,
            fields=job.request.fields,
            request_hash=job.route.given.of(job.order.body).digest,
            settings=job.route.receipt_settings,
            contract=leg.contract,
            catalogue=job.toolset.key,
            mode=job.route.provider.profile.prompt_format or "native",
            streamed=leg.prompt.stream,
            sent_hash=sent.digest,
            sent_bytes=sent.size,
            notes=(*leg.notes, *notes),
            passage=leg.passage,
        )
        return jsonio.dumps(receipt)

    def _entry(self, sent: Survey) -> books.Entry:
        job = self._job
        return books.Entry(
            attempt=self.attempt.id,
            provider=job.route.name,
            model=job.model.id,
            client=job.order.client,
            session=job.session,
            turn=books.turn_of(job.request, job.trail),
            step=self.attempt.step,
            messages=len(job.request.messages),
            input_bound=books.input_bound(self.leg.prompt, sent),
            output_limit=output_limit(job.options),
            thinking=thinking(job.options),
            effort=job.options.get("reasoning_effort"),
        )
