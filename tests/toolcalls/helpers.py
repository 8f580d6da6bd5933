"""Judging and streaming a reply."""

import json

from hypothesis import HealthCheck, settings

from onceway._core.replies import RawReply
from onceway._toolcalls.catalogue import Catalogue
from onceway._toolcalls.judge import Accepted, Contract, judge
from onceway._toolcalls.live import LiveText
from tests.corpus.load import TOOLS

CATALOGUE = Catalogue(list(TOOLS.values()))


def examples(count):
    return settings(
        max_examples=count,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


def contract_of(**given):
    return Contract(**{"decode_text": True, "split_reasoning": True, **given})


def decide(text, finish="stop", catalogue=CATALOGUE, **contract):
    return judge(RawReply.of(finish=finish, text=text), contract_of(**contract), catalogue, seed="seed")


def calls_of(verdict):
    assert isinstance(verdict, Accepted), verdict
    return [{"name": call.name, "arguments": json.loads(call.arguments)} for call in verdict.reply.calls]


def chunks(text, size):
    return [text[start : start + size] for start in range(0, len(text), size)]


def live_text(catalogue=CATALOGUE, **contract):
    return LiveText(contract_of(**contract).reading(catalogue))


def stream(pieces, catalogue=CATALOGUE, **contract):
    live = live_text(catalogue, **contract)
    return "".join(live.feed(piece) for piece in pieces)


def verdict_of(text, finish="stop", catalogue=CATALOGUE, **contract):
    """The calls as (name, arguments) pairs; "reject" or "loop"; "text" if unchanged; or (reasoning, text)."""
    verdict = decide(text, finish, catalogue, **contract)
    if not isinstance(verdict, Accepted):
        return "loop" if verdict.code == "stream_repeated_tool_framing" else "reject"
    if verdict.reply.calls:
        return [(call["name"], call["arguments"]) for call in calls_of(verdict)]
    return "text" if verdict.reply.text == text else (verdict.reply.reasoning, verdict.reply.text)
