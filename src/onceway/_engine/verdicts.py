"""From a stored raw reply to a verdict. The live path, crash recovery and `recheck` all come through here."""

from msgspec import Struct

from onceway._core.replies import RawReply, Reply
from onceway._engine.logs import log_fault
from onceway._toolcalls.catalogue import Catalogue
from onceway._toolcalls.judge import Accepted, Contract, Rejected, judge

_UNJUDGED = Rejected("invalid_tool_response", "the bridge failed while judging it", "", None, False, False)


class Carried(Struct, frozen=True, omit_defaults=True):
    """What the step's earlier attempts add to this one's reply."""

    cut_text: str = ""  # the text that a continuation goes on from
    kept_text: str = ""  # what a client had been sent before a repair, and so stays
    kept_reasoning: str = ""


class StoredReply(Struct, frozen=True, omit_defaults=True):
    raw: RawReply
    carried: Carried = Carried()
    looked_up: bool = False  # in the provider's history, after its stream was lost

    @property
    def text(self) -> str:
        return self.carried.cut_text + self.raw.text


def verdict(
    stored: StoredReply, contract: Contract, catalogue: Catalogue, attempt: str
) -> Accepted | Rejected:
    try:
        found = judge(stored.raw.reworded(text=stored.text), contract, catalogue, seed=attempt)
    except Exception as error:  # or one such reply would stop every start-up, where it is judged again
        log_fault(f"judging attempt {attempt}", error)
        return _UNJUDGED
    if isinstance(found, Rejected):
        return found
    reasoning = stored.carried.kept_reasoning + found.reply.reasoning
    text = _text(stored.carried.kept_text, found.reply)
    reply = stored.raw.released(found.reply).reworded(text=text, reasoning=reasoning)
    skipped = [f"skipped-frame:{name}" for name in stored.raw.skipped]
    return Accepted(reply, (*found.rules, *skipped, *["looked-up"] * stored.looked_up))


def _text(kept: str, reply: Reply) -> str:
    if not kept:
        return reply.text
    if reply.calls:
        return kept
    new = reply.text.strip().removeprefix(kept.strip()).lstrip()
    return f"{kept}\n\n{new}" if new else kept
