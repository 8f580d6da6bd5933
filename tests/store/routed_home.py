"""What a home holds since 0.2.0: fallbacks, resends, tasks, signed reasoning, kept requests and replays."""

import json

from tests.support.apis import KEY, KEY_VARIABLE, MessagesApi
from tests.support.upstream import A_CALL, drop, say, status
from tests.support.world import AGENT, TOOLS, openai, user

ENV = {KEY_VARIABLE: KEY}
MODELS = {"smart": {"targets": ["first/m1", "claude/m1"]}}
TASK, SUBAGENT = AGENT | {"x-session-id": "ses_task"}, AGENT | {"x-session-id": "ses_sub"}
TITLE = "Mend the lighthouse"
HISTORY = [{"role": "system", "content": "Working directory: /srv/lighthouse"}, user(TITLE)]
THINKING = {"model": "smart", "tools": TOOLS, "reasoning_effort": "low", "max_tokens": 2000}
# A request on each other wire, whose key a later release must find again.
WIRES = {
    "/v1/messages": {"model": "claude/m1", "max_tokens": 9, "messages": [user("By Messages")]},
    "/v1/responses": {"model": "first/m1", "input": "By Responses", "max_output_tokens": 9},
    "/v1beta/models/smart:generateContent": {"contents": [{"parts": [{"text": "By Gemini"}]}]},
}


class Signing(MessagesApi):
    """It still knows the signatures that it gave when the home was written."""

    def __init__(self):
        super().__init__()
        self._secret = "lasting"


def providers(upstream, api):
    prices = [{"model": "m1", "input": "1", "output": "4", "max_output": 100}]
    settings = {"on_unknown": "resend", "journal": "full", "prices": prices, "budget": {"cost_per_day": "5"}}
    return {"first": openai(upstream, **settings), "claude": api.table(**settings)}


async def on_each_wire(world):
    return [
        await world.call("POST", path, body, headers={"Idempotency-Key": path})
        for path, body in WIRES.items()
    ]


async def write(world, upstream, api):
    upstream.script(status(429), drop(), say("Looked."))
    api.script(say("Reading.", [A_CALL], reasoning="Look first."))
    signed = await world.chat(HISTORY, headers=TASK, **THINKING)
    await world.chat("Look round", model="first/m1", headers=SUBAGENT | {"x-parent-session-id": "ses_task"})
    await on_each_wire(world)
    answers = await on_each_wire(world)
    assert all(each.replayed for each in answers)
    reply, result = signed.with_results()
    del reply["reasoning_content"]
    return {
        "signed": signed.attempt,
        "history": [*HISTORY, reply, result],
        "signature": api.issued[0],
        "answers": [each.attempt for each in answers],
        "tasks": await tasks(world),
        "pauses": await pauses(world),
    }


async def tasks(world):
    listed = (await world.cli("tasks", "--json")).json
    return [{key: task[key] for key in ("session", "title", "steps", "cost")} for task in listed]


async def pauses(world):
    listed = (await world.admin("GET", "/status")).json["pauses"]
    return [{key: pause[key] for key in ("provider", "code", "until")} for pause in listed]


async def check(world, upstream, api, expected):
    assert (await tasks(world), await pauses(world)) == (expected["tasks"], expected["pauses"])
    assert (
        [task["steps"] for task in expected["tasks"] if task["title"] == TITLE],
        len(expected["pauses"]),
    ) == ([2], 1)
    assert expected["pauses"][0]["until"]
    assert {"fallback", "resend"} <= {attempt["purpose"] for attempt in await world.attempts()}
    kept = await world.cli("show", expected["signed"], "--part", "request")
    assert json.loads(kept.out) == world.body(HISTORY, **THINKING)
    assert [each.attempt for each in await on_each_wire(world)] == expected["answers"]
    assert (upstream.generations, api.generations) == (0, 0)

    # The session stays on the target that it fell back to, which gets its own signature again.
    answer = await world.chat(expected["history"], headers=TASK, **THINKING)
    assert (answer.code, answer.headers["x-onceway-target"], upstream.generations) == (None, "claude/m1", 0)
    assert (api.gist(api.requests[-1]).signatures, api.refused) == ([expected["signature"]], [])
