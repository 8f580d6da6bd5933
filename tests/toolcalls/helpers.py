"""Judging and streaming a reply, and writing one in each markup."""

import json

from onceway._core.replies import RawReply
from onceway._toolcalls.catalogue import Catalogue
from onceway._toolcalls.judge import Accepted, Contract, judge
from onceway._toolcalls.live import LiveText
from tests.corpus.load import TOOLS

CATALOGUE = Catalogue(list(TOOLS.values()))


def decide(text, finish="stop", catalogue=CATALOGUE, **contract):
    return judge(
        RawReply(finish=finish, text=text), Contract(decode_text=True, **contract), catalogue, seed="seed"
    )


def calls_of(verdict):
    assert isinstance(verdict, Accepted), verdict
    return [{"name": call.name, "arguments": json.loads(call.arguments)} for call in verdict.reply.calls]


def chunks(text, size):
    return [text[start : start + size] for start in range(0, len(text), size)]


def stream(pieces, catalogue=CATALOGUE):
    live = LiveText(catalogue, decode=True)
    return "".join(live.feed(piece) for piece in pieces)


def verdict_of(text, finish="stop", catalogue=CATALOGUE):
    """The calls as (name, arguments) pairs, or "text", "reject" or "loop"."""
    verdict = decide(text, finish, catalogue)
    if not isinstance(verdict, Accepted):
        return "loop" if verdict.code == "stream_repeated_tool_framing" else "reject"
    if verdict.reply.calls:
        return [(call["name"], call["arguments"]) for call in calls_of(verdict)]
    assert verdict.reply.text == text
    return "text"


def spelt(text):
    """DSML from a shorthand: § for the marker, and § P for a parameter tag."""
    return text.replace("§ P", "§ parameter").replace("§", "｜DSML｜")


def parameter(name, value, string="true"):
    return spelt(f'<§ P name="{name}" string="{string}">') + value + spelt("</§ P>")


def invoke(name, *body):
    return "\n".join([spelt(f'<§ invoke name="{name}">'), *body, spelt("</§ invoke>")])


def envelope(*invokes):
    return "\n".join([spelt("<§ calls>"), *invokes, spelt("</§ calls>")])


def to_json(value):
    return json.dumps(value, ensure_ascii=False)


def _bare(value):
    return value if isinstance(value, str) else to_json(value)


def _objects(calls):
    return [{"name": name, "arguments": arguments} for name, arguments in calls]


def _dsml(calls):
    def body(arguments):
        return [parameter(k, _bare(v), to_json(isinstance(v, str))) for k, v in arguments.items()]

    return envelope(*(invoke(name, *body(arguments)) for name, arguments in calls))


def _qwen_xml(calls):
    def body(arguments):
        return "".join(f"<parameter={k}>\n{_bare(v)}\n</parameter>\n" for k, v in arguments.items())

    return "\n".join(f"<tool_call>\n<function={n}>\n{body(a)}</function>\n</tool_call>" for n, a in calls)


def _glm(calls):
    def body(arguments):
        return "".join(
            f"<arg_key>{k}</arg_key><arg_value>{_bare(v)}</arg_value>" for k, v in arguments.items()
        )

    return "".join(f"<tool_call>{name}{body(arguments)}</tool_call>" for name, arguments in calls)


def _kimi(calls):
    body = "".join(
        f"<|tool_call_begin|>functions.{name}:{n}<|tool_call_argument_begin|>{to_json(a)}<|tool_call_end|>"
        for n, (name, a) in enumerate(calls)
    )
    return f"<|tool_calls_section_begin|>{body}<|tool_calls_section_end|>"


# Each writes (name, arguments) pairs as its maker's template does, escaping nothing more.
WRITERS = {
    "dsml": _dsml,
    "json-fence": lambda calls: f"```tool_calls\n{to_json(_objects(calls))}\n```",
    "hermes": lambda calls: "\n".join(f"<tool_call>\n{to_json(c)}\n</tool_call>" for c in _objects(calls)),
    "qwen-xml": _qwen_xml,
    "glm": _glm,
    "kimi": _kimi,
    "mistral": lambda calls: "".join(f"[TOOL_CALLS]{name}[ARGS]{to_json(a)}" for name, a in calls),
    "mistral-array": lambda calls: f"[TOOL_CALLS]{to_json(_objects(calls))}",
}
