"""For each wire: how a task opens, the runs of entries that may follow, and the other fields of a request."""

import json
from dataclasses import dataclass

from onceway._core import limits

PADDING = "~" * 4200  # a smaller request is not worth remembering
ONES = (1, 1.0, True)
MARK = {"cache_control": {"type": "ephemeral"}}


@dataclass
class History:
    field: str
    opening: list
    runs: list  # the first three are plain turns
    options: list  # the first offers tools
    faults: list

    def body(self, *runs, **options):
        entries = [*self.opening, *(entry for run in runs for entry in run)]
        return json.dumps({"model": "m", self.field: entries} | options).encode()


def said(role, content, **more):
    return {"role": role, "content": content, **more}


def nested(levels):
    return json.loads("[" * levels + "]" * levels)


def for_any_wire(field):
    return [
        {"stop": ["a"], "seed": 10**30},
        *({"tools": value} for value in ([], None, {}, "f", [7])),
        {field: "none"},
        {field: [], "padding": PADDING},
        {"temperature": float("nan")},
        *({"deep": nested(limits.NESTING - above)} for above in (0, 1)),
        *({"deep": {"in": nested(limits.NESTING - above)}} for above in (1, 2)),
    ]


def turn(call_id, result="ok", arguments="{}", between=()):
    call = {"id": call_id, "type": "function", "function": {"name": "f", "arguments": arguments}}
    return [said("assistant", None, tool_calls=[call]), *between, said("tool", result, tool_call_id=call_id)]


OPENING = [said("developer", PADDING), said("user", "Go"), *turn("a")]
CHAT = History(
    "messages",
    OPENING,
    [
        *(turn("b", arguments={"n": one}) for one in ONES),
        turn("b", "naïve →"),
        turn("c1", arguments="{"),
        turn("d", between=[said("user", "Wait")]),
        turn("e")[:1],
        turn("e")[1:],
        *([said("user", [{"type": "image_url", "image_url": {"url": "x"}, "n": one}])] for one in ONES),
        [said("user", [{"type": "video"}])],
        [said("system", "Go")],
        [said("assistant", "Go")],
        [said("assistant", "Go", reasoning_content="Hm")],
        [said("user", "Go", **MARK)],
        [said("user", "Go", **{f"key{n}": 1 for n in range(40)})],
        [said("user", "Go", deep=nested(limits.NESTING - 3))],
    ],
    [
        *({"tools": [{"function": {"name": "f", "parameters": {"const": one}}}]} for one in ONES),
        {"tools": [{"function": {"name": "f"}}] * 2},
        {"tools": [{"type": "custom", "name": "f"}, {"type": "web_search"}]},
        *({"tools": [{"function": {"name": "f"}, "x": nested(limits.NESTING - above)}]} for above in (2, 3)),
        *for_any_wire("messages"),
    ],
    [turn("c", "clipped \ud83d"), [7], [said("user", "Go", deep=nested(limits.NESTING - 2))]],
)


def used(id, input, *more):
    return said("assistant", [*more, {"type": "tool_use", "id": id, "name": "f", "input": input}])


def answered(id, content="ok", **more):
    return said("user", [{"type": "tool_result", "tool_use_id": id, "content": content, **more}])


PICTURE = {"type": "image", "source": {"type": "url", "url": "https://example.com/a.png"}}
MESSAGES = History(
    "messages",
    [said("user", PADDING), said("system", "Mind"), used("a", {}), answered("a")],
    [
        *([used("b", {"n": one}), answered("b")] for one in ONES),
        [used("c1", {"n": 0.1}), answered("c1", **MARK)],
        *(
            [
                used("d", {}, {"type": "thinking", "thinking": "Hm", "signature": by}),
                answered("d", is_error=True),
            ]
            for by in ("onceway", "another")
        ),
        [used("e", {})],
        [answered("e")],
        [answered("e", [PICTURE])],
        [answered("e", status="running")],
        [used("g", {}), answered("g", [{"type": "tool_reference", "tool_name": "g"}])],
        [said("user", [{"type": "tool_removal", "tool": {"name": "f"}}])],
        [
            said(
                "user",
                [{"type": "tool_addition", "tool": {"type": "tool_definition", "definition": {"name": "h"}}}],
            )
        ],
        [said("user", [{"type": "video"}])],
        [said("assistant", [{"type": "thinking", "thinking": "Hm", "signature": "onceway"}])],
        [said("assistant", "Go")],
        [said("user", "Go")],
        [said("system", "Go")],
    ],
    [
        *(
            {"tools": [{"name": "f", "input_schema": {"const": one}}, {"name": "g", "defer_loading": True}]}
            for one in ONES
        ),
        {"tools": [{"name": "g", "defer_loading": True}], "tool_choice": {"type": "tool", "name": "g"}},
        {"tools": [{"name": "g", "defer_loading": True}]},
        {"mcp_servers": [{}]},
        {"max_tokens": 0},
        *({"system": text} for text in ("One", "Two", "x-anthropic-billing-header: 1\nOne")),
        *(
            {"system": [{"type": "text", "text": f"x-anthropic-billing-header: {text}"}, *more]}
            for text in ("1\nOne", "2\nOne", "2\nTwo")
            for more in ([], [{"type": "text", "text": "More"}])
        ),
        *for_any_wire("messages"),
    ],
    [[said("user", "clipped \ud83d")], [7]],
)


def called(id, arguments="{}", **more):
    return {
        "type": "function_call",
        "id": f"fc_{id}",
        "call_id": id,
        "name": "f",
        "arguments": arguments,
        **more,
    }


def output(id, text="ok"):
    return {"type": "function_call_output", "call_id": id, "output": text}


SPACED = {"type": "namespace", "name": "n", "tools": [{"name": "f"}]}
RESPONSES = History(
    "input",
    [said("developer", PADDING), said("user", "Go"), called("a"), output("a")],
    [
        *([called("b", n=one), output("b")] for one in ONES),
        [said("assistant", "So"), called("c1", "{"), called("c2", namespace="n"), output("c1"), output("c2")],
        [{"type": "reasoning", "id": "rs_bcdfghjkmnpqrt_0", "summary": [{"text": "Hm"}]}],
        [{"type": "reasoning", "id": "rs_1", "encrypted_content": "sealed"}],
        [called("e")],
        [output("e")],
        [output("e", [{"type": "input_image", "image_url": "data:,x"}])],
        [{"type": "additional_tools", "tools": [SPACED]}],
        [{"type": "additional_tools", "tools": [{"name": "n__f"}]}],
        [
            {"type": "tool_search_call", "call_id": "s"},
            {"type": "tool_search_output", "call_id": "s", "tools": [SPACED]},
        ],
        [{"type": "item_reference", "id": "x"}],
        [{"type": "compaction", "encrypted_content": "sealed"}],
        [{"type": "compaction_trigger"}],
        [said("assistant", "Go")],
        [said("user", "Go")],
        [said("developer", "Go")],
    ],
    [
        *({"tools": [{"name": "f", "parameters": {"const": one}}]} for one in ONES),
        {"tools": [SPACED, {"type": "custom", "name": "c"}]},
        {"tool_choice": {"type": "web_search"}},
        *({"instructions": text} for text in ("One", "Two")),
        {"previous_response_id": "resp_1"},
        *for_any_wire("input"),
    ],
    [[said("user", "clipped \ud83d")], [7]],
)


def content(role, *parts):
    return {"role": role, "parts": list(parts)}


def asked(args, **more):
    return {"functionCall": {"name": "f", "args": args}, **more}


RESULT = {"functionResponse": {"name": "f", "response": {"output": "ok"}}}
GEMINI = History(
    "contents",
    [
        content("user", {"text": PADDING}),
        content("user", {"text": "Go"}),
        content("model", asked({})),
        content("user", RESULT),
    ],
    [
        *([content("model", asked({"n": one})), content("user", RESULT)] for one in ONES),
        [content("model", asked({}, thoughtSignature="abcd"), asked({})), content("user", RESULT)],
        [content("model", asked({}))],
        [content("user", RESULT)],
        [content("model", {"text": "Hm", "thought": True})],
        [content("model", {"text": "So"})],
        [content("user", {"text": "Go"})],
        [content("user", {"fileData": {"fileUri": "files/1"}})],
    ],
    [
        *(
            {"tools": [{"functionDeclarations": [{"name": "f", "parametersJsonSchema": {"const": one}}]}]}
            for one in ONES
        ),
        *(
            {name: {"parts": [{"text": text}]}}
            for name in ("systemInstruction", "system_instruction")
            for text in "ab"
        ),
        *({name: {"functionCallingConfig": {"mode": "NONE"}}} for name in ("toolConfig", "tool_config")),
        {"cachedContent": "c"},
        *for_any_wire("contents"),
    ],
    [[content("user", {"text": "clipped \ud83d"})], [7]],
)
HISTORIES = {"chat": CHAT, "messages": MESSAGES, "responses": RESPONSES, "gemini": GEMINI}
