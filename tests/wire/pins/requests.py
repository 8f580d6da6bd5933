"""Requests in every wire that release 0.1.0 took: (route, body, headers) by name."""

URL = "data:image/png;base64,iVBORw0KGgo="
PDF = "data:application/pdf;base64,JVBERi0xLjQK"
SCHEMA = {"type": "object", "required": ["path"], "properties": {"path": {"type": "string"}, "at": {}}}
FORMAT = {"name": "verdict", "schema": {"type": "object"}, "strict": True}
SAMPLING = {"top_p": 0.5, "temperature": 0, "top_k": 4, "min_p": 0.1, "seed": 7, "presence_penalty": 1e-07}
ARGUMENTS = '{"path": "é.py", "at": 1.10}'


def said(role, content, **more):
    return {"role": role, "content": content, **more}


def text(words, kind="text", **more):
    return {"type": kind, "text": words, **more}


def chat(*messages, headers=None, **fields):
    return "/v1/chat/completions", {"messages": list(messages), **fields}, headers or {}


def responses(*items, headers=None, **fields):
    return "/v1/responses", {"input": list(items), **fields}, headers or {}


def messages(*entries, headers=None, **fields):
    return "/v1/messages", {"max_tokens": 64, "messages": list(entries), **fields}, headers or {}


HI = said("user", "Hi, ünïcode ✓")


def chat_call(id, arguments=ARGUMENTS, **more):
    return {"id": id, "type": "function", "function": {"name": "read", "arguments": arguments}, **more}


CHAT_TOOLS = [
    {"type": "function", "function": {"name": "read", "description": "Reads.", "parameters": SCHEMA}},
    {"type": "function", "function": {"name": "bare", "strict": False}},
]
CHAT = {
    "plain": chat(HI),
    "streamed": chat(said("system", "Be brief."), HI, stream=True, stream_options={"include_usage": True}),
    "surrogate": chat(said("user", "half \ud83d"), temperature=1e-07),
    "options": chat(HI, **SAMPLING, max_completion_tokens=9, stop="END", logit_bias={"5": 1}, user="u", n=1),
    "null options": chat(HI, temperature=None, max_tokens=5, response_format={"type": "text"}),
    "thinking": chat(HI, thinking={"type": "enabled"}, reasoning_effort="high", search=True),
    "thinking flag": chat(HI, thinking=True),
    "format": chat(said("user", "In json."), response_format={"type": "json_object"}),
    "cache key": chat(HI, prompt_cache_key="task-1"),
    "session": chat(HI, headers={"x-session-id": "s1", "user-agent": "opencode/1.19.5"}),
    "parts": chat(
        said("developer", [text("One."), text("Two.", cache_control={"type": "ephemeral"})]),
        said("user", [text("Only.")], name="ada"),
        said("assistant", [text("A."), {"type": "refusal", "refusal": "B."}]),
        said("user", ""),
    ),
    "attachments": chat(
        said("user", [text("See"), {"type": "image_url", "image_url": {"url": URL, "detail": "auto"}}]),
        said("user", [{"type": "file", "file": {"file_data": PDF, "filename": "a.pdf"}}]),
        said("user", [{"type": "input_audio", "input_audio": {"data": "AAAA", "format": "wav"}}]),
    ),
    "calls": chat(
        HI,
        said("assistant", None, reasoning_content="Look.", tool_calls=[chat_call("a"), chat_call("b", "")]),
        said("tool", "first", tool_call_id="b"),
        said("tool", [text("sec"), text("ond")], tool_call_id="a"),
        said("assistant", "", reasoning_content="", tool_calls=[chat_call("c", {"path": "x"})]),
        said("user", "between"),
        said("tool", None, tool_call_id="c"),
        tools=CHAT_TOOLS,
        parallel_tool_calls=True,
    ),
    "signed": chat(
        HI,
        said("assistant", "So.", reasoning="Why.", tool_calls=[chat_call("a", extra_content={"g": 1})]),
        said("tool", "done", tool_call_id="a"),
        tools=CHAT_TOOLS,
        tool_choice="auto",
    ),
    "named": chat(HI, tools=CHAT_TOOLS, tool_choice={"type": "function", "function": {"name": "read"}}),
    "late system": chat(HI, said("system", "Mind this.")),
}

FUNCTION = {
    "type": "function",
    "name": "read",
    "description": "Reads.",
    "parameters": SCHEMA,
    "strict": False,
}
GRAMMAR = {"type": "grammar", "syntax": "lark", "definition": "start: /.+/"}
CODEX = {
    "user-agent": "codex_exec/0.177.3",
    "originator": "codex_exec",
    "session-id": "s2",
    "thread-id": "s2",
}


def call(id, name="read", **more):
    return {"type": "function_call", "call_id": id, "name": name, "arguments": ARGUMENTS, **more}


def output(id, content="done", kind="function_call_output"):
    return {"type": kind, "call_id": id, "output": content}


def reasoning(**fields):
    return {"type": "reasoning", "summary": [], **fields}


RESPONSES = {
    "plain": ("/v1/responses", {"input": "Hi", "instructions": "Be brief."}, {}),
    "options": responses(
        HI, **SAMPLING, max_output_tokens=9, service_tier="flex", stop="END", user="u", truncation="auto"
    ),
    "thinking": responses(HI, reasoning={"effort": "low", "summary": "auto"}, thinking={"type": "enabled"}),
    "format": responses(HI, text={"format": {"type": "json_schema", **FORMAT}, "verbosity": "low"}),
    "json": responses(said("user", "In json."), text={"format": {"type": "json_object"}}),
    "attachments": responses(
        said("user", [text("See", "input_text"), {"type": "input_image", "image_url": URL, "detail": "low"}]),
        said("user", [{"type": "input_file", "filename": "a.pdf", "file_data": PDF}]),
        said("user", [{"type": "input_audio", "input_audio": {"data": "AAAA", "format": "wav"}}]),
    ),
    "codex": responses(
        said("developer", [text("One.", "input_text"), text("Two.", "input_text")], type="message"),
        said("developer", "Three."),
        HI,
        reasoning(content=[text("Look.", "reasoning_text")]),
        said("assistant", [text("Reading", "output_text"), text(" two.", "output_text")], phase="commentary"),
        call("a"),
        call("b", "spawn", namespace="agents"),
        {"type": "custom_tool_call", "call_id": "c", "name": "apply_patch", "input": '*** "x"\n'},
        output("a", [text("One", "input_text"), {"type": "input_image", "image_url": URL}]),
        output("b"),
        output("c", kind="custom_tool_call_output"),
        tools=[
            FUNCTION,
            {"type": "namespace", "name": "agents", "description": "All.", "tools": [{"name": "spawn"}]},
            {"type": "custom", "name": "apply_patch", "description": "Patches.", "format": GRAMMAR},
            {"type": "web_search"},
        ],
        stream=True,
        store=False,
        include=["reasoning.encrypted_content"],
        prompt_cache_key="s2",
        client_metadata={"turn": "1"},
        parallel_tool_calls=True,
        headers=CODEX,
    ),
    "subagent": responses(HI, prompt_cache_key="s2", headers=CODEX | {"thread-id": "t1"}),
    "reasoning": responses(
        HI,
        reasoning(encrypted_content="onceway1:U2VhbGVkLg=="),
        said("assistant", "One."),
        reasoning(summary=[text("A", "summary_text"), text("B", "summary_text")]),
        said("assistant", "Two."),
        said("assistant", "Three."),
        said("user", "More."),
        reasoning(id="rs_1", encrypted_content="gAAAA"),
        {"type": "web_search_call", "id": "ws_1"},
        said("assistant", "Found."),
        said("user", "More."),
        reasoning(content=[text("Cut off.", "reasoning_text")]),
        said("user", "Again."),
    ),
    "search": responses(
        HI,
        {"type": "tool_search_call", "call_id": "s", "execution": "client", "arguments": {"query": "r"}},
        {"type": "tool_search_output", "call_id": "s", "execution": "client", "tools": [FUNCTION]},
        tools=[{"type": "tool_search", "execution": "client", "parameters": {"type": "object"}}],
    ),
    "allowed": responses(
        HI,
        tools=[FUNCTION, {"type": "function", "name": "other"}],
        tool_choice={"type": "allowed_tools", "mode": "required", "tools": [FUNCTION]},
        parallel_tool_calls=False,
    ),
    "late system": responses(HI, said("developer", "Mind this.")),
}

TOOL = {"name": "read", "description": "Reads.", "input_schema": SCHEMA}
CLAUDE = {"user-agent": "claude-cli/2.1.358 (external, cli)", "x-claude-code-session-id": "s3"}
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "iVBORw0KGgo="}}
MARK = {"cache_control": {"type": "ephemeral"}}


def use(id):
    return {"type": "tool_use", "id": id, "name": "read", "input": {"path": "é.py", "at": 1.5}}


def result(id, content="done", **more):
    return {"type": "tool_result", "tool_use_id": id, "content": content, **more}


def thought(words, signature="onceway"):
    return {"type": "thinking", "thinking": words, "signature": signature}


MESSAGES = {
    "plain": messages(HI, system="Be brief."),
    "options": messages(HI, **SAMPLING, stop_sequences=["END"], metadata={"user_id": "u"}),
    "thinking": messages(HI, thinking={"type": "enabled", "budget_tokens": 2048}),
    "no thinking": messages(HI, thinking={"type": "disabled"}, output_config={"effort": "low"}),
    "format": messages(HI, output_config={"format": {"type": "json_schema", "schema": {"type": "object"}}}),
    "attachments": messages(
        said(
            "user",
            [text("See"), IMAGE, {"type": "image", "source": {"type": "url", "url": "https://a.test"}}],
        ),
        said("user", [{"type": "document", "title": "T", "source": {"type": "text", "data": "Words."}}]),
        said("user", [{"type": "document", "source": IMAGE["source"] | {"media_type": "application/pdf"}}]),
    ),
    "claude code": messages(
        said("user", [text("<system-reminder>A</system-reminder>"), text("Go.")]),
        said(
            "assistant", [thought("Look."), text("Reading"), text(" two."), use("a"), use("toolu_ow1_613a30")]
        ),
        said(
            "user",
            [
                result("a", [text("One"), IMAGE]),
                result("toolu_ow1_613a30", "No file.", is_error=True),
                text("And?", **MARK),
            ],
        ),
        system=[text("x-anthropic-billing-header: cch=1;"), text("One.", **MARK), text("Two.")],
        tools=[TOOL, {"name": "hidden", "input_schema": SCHEMA, "defer_loading": True}],
        thinking={"type": "adaptive"},
        output_config={"effort": "high"},
        context_management={"edits": []},
        stream=True,
        headers=CLAUDE,
    ),
    "subagent": messages(HI, headers=CLAUDE | {"x-claude-code-agent-id": "a1"}),
    "foreign": messages(
        HI,
        said(
            "assistant",
            [
                {"type": "redacted_thinking", "data": "xx"},
                thought("", "Esig"),
                text("Searching."),
                {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}},
                text("Found.", citations=[{"type": "x"}]),
            ],
        ),
        said("assistant", "And more."),
        said("user", "Thanks."),
    ),
    "revealed": messages(
        HI,
        said("assistant", [use("a")]),
        said("user", [result("a", [{"type": "tool_reference", "tool_name": "hidden"}])]),
        tools=[TOOL, {"name": "hidden", "input_schema": SCHEMA, "defer_loading": True}],
        tool_choice={"type": "any", "disable_parallel_tool_use": True},
    ),
    "late system": messages(HI, said("system", "Mind this."), system="Be brief."),
}

REQUESTS = {
    f"{wire}: {name}": request
    for wire, requests in (("chat", CHAT), ("responses", RESPONSES), ("messages", MESSAGES))
    for name, request in requests.items()
}
