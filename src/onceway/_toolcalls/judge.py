"""Decides whether a reply may go to the client: whole and exact, or not at all."""

from collections.abc import Iterator
from typing import Any, Literal

from msgspec import Struct

from onceway._core import keys
from onceway._core.messages import Call, Tool, ToolChoice
from onceway._core.replies import MALFORMED_CALL, RawReply, Reply
from onceway._toolcalls import call_ids, decode, strict
from onceway._toolcalls.catalogue import Catalogue
from onceway._toolcalls.decode import Envelope
from onceway._toolcalls.fault import BREAKS_SCHEMA, NOT_AN_OBJECT, NOT_NAMED, NOT_OFFERED, TWICE, Fault
from onceway._toolcalls.markup import Offer
from onceway._toolcalls.reader import Found, Value
from onceway._toolcalls.splitter import Reading

Code = Literal["invalid_tool_response", "upstream_failure", "stream_repeated_tool_framing"]

NO_ANSWER = "the output limit was reached before any answer"
_LOOPED = "the model kept repeating the framing of a call"
_CUT = "the output limit cut the reply short after a call had begun"

_NORMAL = ("stop", "tool_calls")
_DECLINED = ("content_filter", "refusal")
_AGAINST_THE_CHOICE = "tool-choice-not-met"


class Contract(Struct, frozen=True, kw_only=True):
    """What a reply has to meet, as it stood when the request was sent."""

    choice: ToolChoice = ToolChoice()
    parallel: bool = True
    validate: Literal["schema", "syntax"] = "schema"
    lenient: bool = False  # a native reply is delivered however it ends, if its client would take it
    client_checks: bool = False  # the client tells the model of a wrong native call, so it need only be whole
    after_result: bool = False  # the model has been given a tool's result, and may have nothing to add
    decode_text: bool = False
    split_reasoning: bool = False  # a block between think tags that leads the text is reasoning
    wants_json: bool = False  # the request has a JSON `response_format`
    output_schema: dict[str, Any] | None = None  # that an answer must meet, where its provider sees to none
    thinking_off: bool = False
    executed: tuple[str, ...] = ()  # fingerprints of calls that must not be made again

    def reading(self, catalogue: Catalogue, *, native_calls: bool = False) -> Reading:
        """Beside native calls, text that has no marker is at most an echo of them."""
        may_call = bool(catalogue.tools) and self.choice.mode != "none" and not native_calls
        offer = Offer(catalogue, may_call, self.wants_json)
        return Reading(calls=self.decode_text, reasoning=self.split_reasoning, offer=offer)


class Accepted(Struct, frozen=True):
    reply: Reply
    rules: tuple[str, ...] = ()  # the departures from a format that it took to read the reply


class Rejected(Struct, frozen=True):
    code: Code
    reason: str  # in our own words, fit for a stop
    detail: str = ""  # may quote the model, the provider or the validator
    offset: int | None = None  # in the reply's text
    repairable: bool = False
    cut_call: bool = False  # the output limit cut a reply whose text had opened an envelope


def may_be_delivered(finish: str, contract: Contract) -> bool:
    return finish in (*_NORMAL, "length") or (contract.lenient and finish in _DECLINED)


def fingerprint(call: Call) -> str:
    """The same for calls that do the same, however their arguments are spelt."""
    return keys.digest_of((call.name, keys.same_arguments(call.arguments)))


def judge(raw: RawReply, contract: Contract, catalogue: Catalogue, *, seed: str) -> Accepted | Rejected:
    if unfit := _unfit(raw, contract):
        return unfit
    scanned = decode.scan(raw.text, contract.reading(catalogue, native_calls=bool(raw.calls)))
    opened = scanned.envelope
    text = raw.text if opened else scanned.text
    raw = raw.reworded(text=text, reasoning=raw.reasoning + scanned.reasoning)
    if opened and raw.finish in _DECLINED:
        return _abnormal(raw)
    try:
        accepted = _accept(raw, opened, contract, catalogue, seed)
    except Fault as fault:
        if opened and opened.is_loop():
            return Rejected("stream_repeated_tool_framing", _LOOPED, fault.detail, fault.offset)
        cut = raw.finish == "length"
        may_call = bool(catalogue.tools) and contract.choice.mode != "none"
        repairable = not cut and (may_call or contract.output_schema is not None)
        cut_call = cut and opened is not None and not raw.calls
        return Rejected(
            "invalid_tool_response", fault.reason, fault.detail, fault.offset, repairable, cut_call
        )
    return (contract.executed and _repeated(accepted.reply, contract.executed)) or accepted


def _unfit(raw: RawReply, contract: Contract) -> Rejected | None:
    """What is wrong with the reply as a whole. Asking the model to do better would not mend these."""
    if raw.finish == "looping":
        return Rejected("stream_repeated_tool_framing", _LOOPED, raw.detail)
    if raw.finish == MALFORMED_CALL:
        reason = "the provider could not read the model's call"
        return Rejected(
            "invalid_tool_response", reason, raw.detail, repairable=contract.choice.mode != "none"
        )
    if not may_be_delivered(raw.finish, contract):
        return _abnormal(raw)
    if raw.choices != 1:
        return Rejected("invalid_tool_response", "the reply does not hold exactly one choice")
    if raw.role != "assistant":
        return Rejected("invalid_tool_response", "the reply is not in the assistant's role", raw.role)
    if contract.thinking_off and raw.reasoning.strip():
        return Rejected("invalid_tool_response", "the reply holds reasoning although thinking was off")
    return None


def _abnormal(raw: RawReply) -> Rejected:
    detail = f"{raw.finish}: {raw.detail}" if raw.detail else raw.finish
    return Rejected("upstream_failure", "the provider did not finish the reply normally", detail)


def _accept(
    raw: RawReply, opened: Envelope | None, contract: Contract, catalogue: Catalogue, seed: str
) -> Accepted:
    if contract.lenient and not opened and raw.finish not in _NORMAL:
        finish: Literal["length", "content_filter"] = "length" if raw.finish == "length" else "content_filter"
        reply = Reply.of(finish=finish, text=raw.text, reasoning=raw.reasoning, usage=raw.usage)
        return Accepted(reply, ("calls-withheld",) if raw.calls else ())
    if raw.finish == "length" and (opened or raw.calls):
        raise Fault(_CUT, len(raw.text) if opened else None)
    if opened and raw.calls:
        raise Fault("the reply holds both native calls and an envelope", opened.offset)
    rules: list[str] = []
    if opened:
        decoded = opened.read(catalogue)
        text, found, rules = decoded.text, decoded.calls, list(decoded.rules)
        raw = raw.reworded(reasoning=raw.reasoning + decoded.reasoning)
        stem = call_ids.stem(seed)
        ids = [call_ids.numbered(stem, index) for index in range(len(found))]
    elif raw.calls:
        text, found = (
            raw.text,
            [Found(call.name, _arguments(call, contract, rules), None) for call in raw.calls],
        )
        ids = [call.id or call_ids.numbered(call_ids.stem(seed), n) for n, call in enumerate(raw.calls)]
    else:
        return _text_only(raw, contract)
    for rule, fault in _slips(found, ids, contract, catalogue):
        if opened or not (rule and contract.client_checks):
            raise fault
        rules.append(rule)
    calls = tuple([Call(id, call.name, call.arguments.source) for id, call in zip(ids, found, strict=True)])
    reply = Reply.of(finish="tool_calls", text=text, reasoning=raw.reasoning, calls=calls, usage=raw.usage)
    return Accepted(reply, tuple(dict.fromkeys(rules)))


def _arguments(call: Call, contract: Contract, rules: list[str]) -> Value:
    source, bare = call.arguments, call.arguments.strip(strict.BLANKS)
    if not bare:
        source = "{}"
    elif contract.lenient and bare == "null":
        source = "{}"
        rules.append("null-arguments")
    try:
        data = strict.parse(source, None)
    except Fault as fault:
        if not (contract.client_checks and fault.reason == TWICE):
            raise
        data = strict.parse(source, None, last_key_wins=True)
        rules.append("repeated-key")
    if not isinstance(data, dict):
        raise Fault(NOT_AN_OBJECT, None, source)
    return Value(data, source)


def _text_only(raw: RawReply, contract: Contract) -> Accepted:
    cut, rules = raw.finish == "length", []
    if (not raw.text or raw.text.isspace()) and not raw.is_opaque:
        if not (contract.lenient and contract.after_result):
            raise Fault(NO_ANSWER if cut else "the reply is blank")
        rules.append("blank-answer")
    if raw.finish == "tool_calls":
        if not contract.lenient:
            raise Fault("the reply announces tool calls but holds none")
        rules.append("no-call")
    if contract.choice.mode in ("required", "named"):
        if not contract.client_checks:
            raise Fault("a tool call was required, but the reply holds none")
        rules.append(_AGAINST_THE_CHOICE)
    if contract.output_schema is not None and not cut:
        _check_answer(raw.text, contract.output_schema)
    reply = Reply.of(
        finish="length" if cut else "stop", text=raw.text, reasoning=raw.reasoning, usage=raw.usage
    )
    return Accepted(reply, tuple(rules))


def _check_answer(text: str, schema: dict[str, Any]) -> None:
    try:
        answer = strict.parse(text, None)
    except Fault as fault:
        raise Fault("the answer is not JSON", None, fault.detail) from None
    if violation := Catalogue([Tool("answer", parameters=schema)]).violation("answer", answer):
        raise Fault("the answer does not meet the schema of its format", None, violation)


def _slips(
    calls: list[Found], ids: list[str], contract: Contract, catalogue: Catalogue
) -> Iterator[tuple[str | None, Fault]]:
    """What is wrong with a whole batch, each with the rule by which a client that checks may still get it."""
    if len(set(ids)) < len(ids):
        yield "shared-id", Fault("two calls share an id")
    for call in calls:
        if not call.name:
            yield None, Fault(NOT_NAMED, call.offset)
        elif call.name not in catalogue:
            yield "name-not-offered", Fault(NOT_OFFERED, call.offset, call.name)
    choice, first = contract.choice, calls[0]
    if choice.mode == "none":
        reason = "the reply calls a tool although none was allowed"
        yield _AGAINST_THE_CHOICE, Fault(reason, first.offset, first.name)
    if choice.mode == "named" and (other := next((c for c in calls if c.name != choice.name), None)):
        reason = "the reply calls another tool than the one required"
        yield _AGAINST_THE_CHOICE, Fault(reason, other.offset, other.name)
    if not contract.parallel and len(calls) > 1:
        reason = "the reply holds several calls although only one was allowed"
        yield "several-calls", Fault(reason, calls[1].offset)
    if contract.validate == "schema":
        for call in calls:
            if call.name in catalogue and (violation := catalogue.violation(call.name, call.arguments.data)):
                yield "schema-not-met", Fault(BREAKS_SCHEMA, call.offset, violation)


def _repeated(reply: Reply, executed: tuple[str, ...]) -> Rejected | None:
    done = set(executed)
    for call in reply.calls:
        if fingerprint(call) in done:
            return Rejected(
                "invalid_tool_response", "the reply repeats a call that has already run", call.name
            )
    return None
