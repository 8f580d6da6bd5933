"""A step on an API, which keeps nothing: every generation is given the whole history."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from msgspec import structs

from onceway._core import jsonio, keys
from onceway._core.messages import Message, thinking
from onceway._core.replies import Raw, Reply
from onceway._engine.course import Desk, Leg, readable
from onceway._engine.job import Job
from onceway._providers.protocol import Cursor, Prompt, Refused
from onceway._store import bodies, steps
from onceway._store.attempts import Attempt
from onceway._store.database import Tx
from onceway._toolcalls import render


class ApiCourse:
    def __init__(self, job: Job, desk: Desk) -> None:
        self._job, self._desk = job, desk
        self._profile = job.route.provider.profile
        self._with_reasoning = bool(
            self._profile.needs_reasoning and job.request.tools and thinking(job.options) is not False
        )

    async def first(self, attempt: str) -> Leg:
        job, request = self._job, self._job.request
        messages, notes = readable(job)
        if self._with_reasoning and any(map(_lacks_reasoning, messages)):
            messages = await self._desk.store.run(_restore_reasoning, job, messages, notes)
        telemetry = {name: value for name, value in request.telemetry.items() if job.route.takes(name)}
        notes += [f"ignored `{name}`" for name in request.telemetry if name not in telemetry]
        prompt = Prompt(
            model=job.model.id,
            messages=messages,
            options=job.options | telemetry,
            stream=request.stream or self._profile.decode_text,  # a loop can be cut only in a stream
        )
        tools, choice, parallel = request.tools, request.tool_choice, request.parallel_calls
        if form := self._profile.prompt_format:
            prompt = structs.replace(prompt, messages=render.to_text(messages, tools, choice, parallel, form))
        else:
            prompt = structs.replace(prompt, tools=tools, tool_choice=choice, parallel_calls=parallel)
        return Leg(prompt, job.contract, tuple(notes))

    async def follow(self, leg: Leg, raw: Raw, cursor: Cursor | None, note: str) -> Leg:
        """Servers refuse a history with a broken call in it, so native calls are quoted instead."""
        if raw.calls:
            written = "\n".join(f"{call.name} {call.arguments}" for call in raw.calls)
            note = f"{note}\n\nThe calls that you made:\n{render.as_data(written)}"
        reasoning = raw.reasoning if self._with_reasoning else None
        said = [Message("assistant", (raw.text,), reasoning=reasoning)] if raw.text.strip() else []
        messages = (*leg.prompt.messages, *said, Message("user", (note,)))
        return replace(leg, prompt=structs.replace(leg.prompt, messages=messages))

    def rolls_over(self, leg: Leg, refusal: Refused) -> bool:
        return False

    # An API has no queue, pacing or counted side calls. Its caps are in the books.

    async def spend(self, attempt: str, call: Literal["http", "chat"]) -> None: ...

    async def pace(self) -> None: ...

    def charge(self, tx: Tx, leg: Leg, attempt: Attempt, now: float) -> None: ...

    def failed(self, tx: Tx, attempt: Attempt, cursor: Cursor | None, now: float) -> None: ...

    def end(self) -> None: ...


def _lacks_reasoning(message: Message) -> bool:
    return message.role == "assistant" and not message.reasoning


def _restore_reasoning(
    tx: Tx, job: Job, messages: Sequence[Message], notes: list[str]
) -> tuple[Message, ...]:
    restored, found, missing = list(messages), 0, 0
    for index, message in enumerate(messages):
        if _lacks_reasoning(message):
            reasoning = _stored_reasoning(tx, job, message, job.trail[index])
            found += bool(reasoning)
            missing += reasoning is None and message.reasoning is None
            restored[index] = structs.replace(message, reasoning=reasoning or "")
    if found:
        notes.append(f"restored `reasoning_content` from the store ({found} of the messages)")
    if missing:
        notes.append(
            f'sent "" for `reasoning_content` that the store does not have ({missing} of the messages)'
        )
    return tuple(restored)


def _stored_reasoning(tx: Tx, job: Job, message: Message, history: str) -> str | None:
    """After compaction the history differs. The reply alone then has to identify its step beyond doubt."""
    client, mark = job.order.client, keys.mark(message)
    step = steps.with_reply(tx, client, mark, history, job.session)
    if not step and (message.calls or job.session):
        step = steps.only_with_reply(tx, client, mark, None if message.calls else job.session)
    body = bodies.body(tx, step.attempt) if step else None
    return jsonio.load(body.reply, Reply).reasoning if body and body.reply else None
