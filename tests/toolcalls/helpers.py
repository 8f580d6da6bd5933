"""Judging and streaming a reply, and writing one in each dialect."""

import json

from onceway._core.replies import Raw
from onceway._toolcalls.catalogue import Catalogue
from onceway._toolcalls.judge import Accepted, Contract, judge
from onceway._toolcalls.live import LiveText
from tests.corpus.load import TOOLS

CATALOGUE = Catalogue(list(TOOLS.values()))


def decide(text, finish="stop", catalogue=CATALOGUE, **contract):
    return judge(
        Raw(finish=finish, text=text), Contract(decode_text=True, **contract), catalogue, seed="seed"
    )


def calls_of(verdict):
    assert isinstance(verdict, Accepted), verdict
    return [{"name": call.name, "arguments": json.loads(call.arguments)} for call in verdict.reply.calls]


def chunks(text, size):
    return [text[start : start + size] for start in range(0, len(text), size)]


def stream(pieces, catalogue=CATALOGUE):
    live = LiveText(catalogue, decode=True)
    return "".join(live.feed(piece) for piece in pieces)
