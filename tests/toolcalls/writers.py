"""Writes calls, given as (name, arguments) pairs, as each maker's template does, escaping nothing more."""

import json
from functools import partial

M3 = "]<]minimax[>["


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


def _objects(calls, key="arguments"):
    return [{"name": name, key: arguments} for name, arguments in calls]


def _dsml(calls):
    def body(arguments):
        return [parameter(k, _bare(v), to_json(isinstance(v, str))) for k, v in arguments.items()]

    return envelope(*(invoke(name, *body(arguments)) for name, arguments in calls))


def _functions(root, gap, layout, calls):
    def function(name, arguments):
        values = [f"<parameter={k}>{layout}{_bare(v)}{layout}</parameter>" for k, v in arguments.items()]
        return gap.join([f"<{root}>", f"<function={name}>", *values, "</function>", f"</{root}>"])

    return "\n".join(function(*call) for call in calls)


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


def _deepseek(form, calls):
    body = "".join(f"<｜tool▁call▁begin｜>{form.format(n, to_json(a))}<｜tool▁call▁end｜>" for n, a in calls)
    return f"<｜tool▁calls▁begin｜>{body}<｜tool▁calls▁end｜>"


def _gemma(opener, closer, quote, calls):
    def key(name):
        return name if name.isascii() and name.isidentifier() else value(name)

    def value(given):
        if isinstance(given, dict):
            return f"{{{','.join(f'{key(k)}:{value(v)}' for k, v in given.items())}}}"
        if isinstance(given, list):
            return f"[{','.join(map(value, given))}]"
        return f"{quote}{given}{quote}" if isinstance(given, str) else to_json(given)

    return "".join(f"{opener}call:{name}{value(arguments)}{closer}" for name, arguments in calls)


def _minimax_m2(calls):
    lines = []
    for name, arguments in calls:
        values = [f'<parameter name="{k}">{_bare(v)}</parameter>' for k, v in arguments.items()]
        lines += [f'<invoke name="{name}">', *values, "</invoke>"]
    return "\n".join(["<minimax:tool_call>", *lines, "</minimax:tool_call>"])


def _minimax_m3(calls):
    def content(given):
        if not isinstance(given, dict | list):
            return _bare(given)
        children = given.items() if isinstance(given, dict) else [("item", item) for item in given]
        return "".join(f"{M3}<{name}>{content(child)}{M3}</{name}>" for name, child in children)

    invokes = [f'{M3}<invoke name="{name}">{content(arguments)}{M3}</invoke>' for name, arguments in calls]
    return "\n".join([f"{M3}<tool_call>", *invokes, f"{M3}</tool_call>"])


def k3(name, attributes, body):
    return f"<|open|>{name}{attributes}<|sep|>{body}<|close|>{name}<|sep|>"


def _kimi_k3(calls):
    types = {str: "string", bool: "boolean", type(None): "null", list: "array", dict: "object"}

    def argument(key, value):
        return k3("argument", f' key="{key}" type="{types.get(type(value), "number")}"', _bare(value))

    def call(index, name, arguments):
        return k3(
            "call", f' tool="{name}" index="{index}"', "".join(map(argument, arguments, arguments.values()))
        )

    return k3("tools", "", "".join(call(index, *each) for index, each in enumerate(calls, 1)))


def _pythonic(opener, closer, calls):
    written = [f"{name}({', '.join(f'{k}={v!r}' for k, v in given.items())})" for name, given in calls]
    return f"{opener}[{', '.join(written)}]{closer}"


def _llama(opener, calls):
    return opener + "; ".join(map(to_json, _objects(calls, "parameters")))


def _harmony(calls):
    header = "<|start|>assistant<|channel|>commentary to=functions.{} <|constrain|>json<|message|>"
    return "".join(f"{header.format(name)}{to_json(arguments)}<|call|>" for name, arguments in calls)


# Prose may stand before and after these.
WRITERS = {
    "dsml": _dsml,
    "json-fence": lambda calls: f"```tool_calls\n{to_json(_objects(calls))}\n```",
    "hermes": lambda calls: "\n".join(f"<tool_call>\n{to_json(c)}\n</tool_call>" for c in _objects(calls)),
    "qwen-xml": partial(_functions, "tool_call", "\n", "\n"),
    "mimo": partial(_functions, "tool_call", "", ""),
    "seed": partial(_functions, "seed:tool_call", "\n", ""),
    "glm": _glm,
    "kimi": _kimi,
    "kimi-k3": _kimi_k3,
    "mistral": lambda calls: "".join(f"[TOOL_CALLS]{name}[ARGS]{to_json(a)}" for name, a in calls),
    "mistral-array": lambda calls: f"[TOOL_CALLS]{to_json(_objects(calls))}",
    "deepseek-v3": partial(_deepseek, "function<｜tool▁sep｜>{}\n```json\n{}\n```"),
    "deepseek-v3.1": partial(_deepseek, "{}<｜tool▁sep｜>{}"),
    "granite": lambda calls: f"<|tool_call|>{to_json(_objects(calls))}",
    "gemma4": partial(_gemma, "<|tool_call>", "<tool_call|>", '<|"|>'),
    "functiongemma": partial(_gemma, "<start_function_call>", "<end_function_call>", "<escape>"),
    "minimax-m2": _minimax_m2,
    "minimax-m3": _minimax_m3,
    "pythonic": partial(_pythonic, "<|python_start|>", "<|python_end|>"),
}
# These are the whole answer.
ALONE = {
    "harmony": _harmony,
    "llama-json": partial(_llama, "<|python_tag|>"),
    "llama-json, unmarked": partial(_llama, ""),
    "pythonic, tagged": partial(_pythonic, "<|python_tag|>", ""),
    "pythonic, unmarked": partial(_pythonic, "", ""),
}
EVERY = WRITERS | ALONE
