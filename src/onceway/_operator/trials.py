"""The generation of `probe --generate`: one ordinary, journalled attempt that should call one tool."""

from msgspec import Struct, structs

from onceway._core import jsonio
from onceway._core.clients import OWNER
from onceway._core.errors import Stop
from onceway._core.ids import new_id
from onceway._engine import receipts
from onceway._engine.admission import Answer
from onceway._engine.engine import Engine
from onceway._engine.routed import Incoming, Target
from onceway._operator.captures import document
from onceway._operator.captures.document import Call, Generation
from onceway._operator.captures.shapes import Shaper
from onceway._providers import recording
from onceway._store import attempts
from onceway._store.attempts import Attempt
from onceway._wire import chat

TOOL = "report_status"

_SCHEMA = {"type": "object", "properties": {"status": {"type": "string"}}, "required": ["status"]}
_REQUEST = {
    "messages": [{"role": "user", "content": f'Call the tool {TOOL} once, with the status "ready".'}],
    "tools": [
        {
            "type": "function",
            "function": {"name": TOOL, "description": "Report a status.", "parameters": _SCHEMA},
        }
    ],
    "max_tokens": 2048,
    "stream": True,
}


class Trial(Struct, frozen=True):
    attempt: str | None
    code: str | None  # None: it passed
    message: str
    calls: list[Call]


async def run(engine: Engine, model: str) -> Trial:
    """In a client session of its own, so that it is never the repeat of an earlier one."""
    body = jsonio.dumps({"model": model, **_REQUEST})
    request = structs.replace(chat.WIRE.read(body, {}).request, session=f"probe-{new_id()}")
    await engine.router.resolve(model, OWNER)  # any look-up of models is no part of the recording
    with recording.calls() as made:
        async with engine.subscribe(Incoming(request, OWNER, chat.WIRE.name, body, recover=False)) as client:
            await (running := client.running).ended.wait()
            if isinstance(outcome := running.outcome, Answer):
                engine.delivered(running, streamed=False)
    attempt = await engine.services.store.run(attempts.find, running.attempt)
    calls = _shaped(made, running.routed.first, attempt)
    if isinstance(outcome, Stop):
        return Trial(outcome.attempt, outcome.code, str(outcome), calls)
    if outcome and outcome.reply.calls:
        return Trial(
            outcome.attempt, None, f"{model} made a valid call, in attempt {outcome.attempt}.", calls
        )
    message = f"{model} answered without a call. `onceway show {running.attempt} --part reply` has its words."
    return Trial(running.attempt, "no_call", message, calls)


def _shaped(made: list[recording.Call], target: Target, attempt: Attempt | None) -> list[Call]:
    sent = attempt if attempt and attempt.sent_at is not None else None
    passage = receipts.of(sent).passage if sent else None
    prompt = passage.prompt_hash if passage else ""
    shaper = Shaper(document.private_to(target.provider.adapter), (TOOL, target.model.id), prompt)
    calls = document.shaped(made, shaper)
    if sent and calls:
        conversation = sent.conversation and shaper.stand_in(sent.conversation)
        calls[-1] = structs.replace(calls[-1], generation=Generation(sent.model, prompt, conversation))
    return calls
