"""`doctor --self-test`: each fault once straight at a built-in provider, and once through a real bridge."""

import asyncio
from functools import partial

from msgspec import Struct

from onceway._app.self_test import bridge, client
from onceway._app.self_test.bridge import Bridge
from onceway._app.self_test.faults import FAULTS, Fault
from onceway._app.self_test.provider import Provider, Script
from onceway._core.errors import Problem

_PATIENCE_SECONDS = 120


class Trial(Struct, frozen=True):
    sends: int  # as the provider counted them
    outcome: str


class Result(Struct, frozen=True):
    fault: str
    direct: Trial | None  # None where there is no such fault without a bridge
    bridged: Trial
    promised: Trial
    passed: bool


async def run() -> list[Result]:
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            return await _results()
    except TimeoutError:
        raise Problem(f"The self-test did not end within {_PATIENCE_SECONDS} seconds.") from None


async def _results() -> list[Result]:
    provider, outcomes = Provider(), {}
    async with provider.listening(), bridge.running(provider.base_url) as running:

        async def meet(fault: Fault, through: Bridge | None) -> None:
            prompt = _prompt(fault, bridged=bool(through))
            outcomes[prompt] = await _try(fault, prompt, provider, through)

        kills = [fault for fault in FAULTS if fault.meanwhile == "kill"]
        others = [fault for fault in FAULTS if fault not in kills]
        await asyncio.gather(*(meet(fault, through) for fault in others for through in (None, running)))
        for fault in kills:
            await meet(fault, running)
    trials = {prompt: Trial(provider.scripts[prompt].sends, outcome) for prompt, outcome in outcomes.items()}
    results = []
    for fault in FAULTS:
        bridged, promised = trials[_prompt(fault, bridged=True)], Trial(fault.sends, fault.outcome)
        direct = trials.get(_prompt(fault, bridged=False))
        results.append(Result(fault.name, direct, bridged, promised, bridged == promised))
    return results


def _prompt(fault: Fault, *, bridged: bool) -> str:
    return f"{fault.name}, {'bridged' if bridged else 'direct'}"


async def _try(fault: Fault, prompt: str, provider: Provider, through: Bridge | None) -> str:
    async def locate() -> str:
        return await through.base_url() if through else provider.base_url

    script = provider.scripts[prompt] = Script(fault.reply)
    ask = partial(client.ask, locate, through.token if through else "none", prompt, stream=fault.stream)
    asking = asyncio.create_task(ask())
    asking.add_done_callback(lambda _: script.reached.set())  # it may end without having got that far
    try:
        await script.reached.wait()
        if fault.meanwhile == "leave":
            asking.cancel()
            await asyncio.wait([asking])
            asking = asyncio.create_task(ask(tried=1))
        elif fault.meanwhile == "kill" and through:
            await through.kill()
            await through.start()
        script.release.set()
        return (await asking).summary
    finally:
        asking.cancel()
