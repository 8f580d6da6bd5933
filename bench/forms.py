"""One history as each wire's best-known agent writes it: its order of fields, its ids and its marks."""

import json
import re


def encode(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode()


def more(*entries):
    """To append to a list."""
    return b"".join(b"," + encode(each) for each in entries)


class Chat:
    """`turn` is a reply with one call, and that call's result."""

    name, path, kind = "Chat", b"/v1/chat/completions", "openai"
    headers, session_header = b"", b"x-session-id"
    # What a client copies from a reply into its next request, in the place of each of these words.
    echoed = ((b"CALL", rb'"id": ?"(call_[^"]+)"'),)

    def echo(self, turn, answer):
        for word, pattern in self.echoed:
            if word in turn:
                turn = turn.replace(word, re.search(pattern, answer)[1])
        return turn

    def as_sent(self, history):
        return history

    def opening(self, model, system, user):
        said = encode({"role": "system", "content": system}) + more({"role": "user", "content": user})
        return b'{"model":%s,"messages":[%s' % (encode(model), said)

    def turn(self, said, call_id, name, arguments, result):
        call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
        reply = {"role": "assistant", "content": said, "tool_calls": [call]}
        return more(reply, {"role": "tool", "tool_call_id": call_id, "content": result})

    def ending(self, system, tools):
        return _rest(tools=tools, stream=True, stream_options={"include_usage": True})


class Messages(Chat):
    """Claude Code's. Its last message has a cache mark, which the next step takes off again."""

    name, path, kind = "Messages", b"/v1/messages?beta=true", "anthropic"
    headers = b"user-agent: claude-cli/2.1.358 (external, cli)\r\nanthropic-version: 2023-06-01\r\n"
    session_header = b"x-claude-code-session-id"
    mark = (("cache_control", {"type": "ephemeral"}),)

    def as_sent(self, history):
        return b"%s,%s]}" % (history.removesuffix(b"}]}"), encode(dict(self.mark))[1:])

    def opening(self, model, system, user):
        said = {"role": "user", "content": [{"type": "text", "text": user}]}
        return b'{"model":%s,"messages":[%s' % (encode(model), encode(said))

    def turn(self, said, call_id, name, arguments, result):
        call = {"type": "tool_use", "id": call_id, "name": name, "input": json.loads(arguments)}
        answer = {"tool_use_id": call_id, "type": "tool_result", "content": result, "is_error": False}
        reply = {"role": "assistant", "content": [{"type": "text", "text": said}, call]}
        return more(reply, {"role": "user", "content": [answer]})

    def ending(self, system, tools):
        billing = {"type": "text", "text": "x-anthropic-billing-header: cc_version=2.1.358;"}
        return _rest(
            system=[billing, {"type": "text", "text": system, **dict(self.mark)}],
            tools=[_renamed(each, "input_schema") for each in tools],
            metadata={"user_id": "bench"},
            max_tokens=32_000,
            stream=True,
        )


class Responses(Chat):
    """Codex's. Every item has an id."""

    name, path, kind = "Responses", b"/v1/responses", "responses"
    headers, session_header = b"user-agent: codex_cli_rs/0.177.3\r\n", b"session-id"
    echoed = (
        (b"msg_CALL", rb'"id": ?"(msg_[^"]+)"'),
        (b"fc_CALL", rb'"id": ?"(fc_[^"]+)"'),
        (b"CALL", rb'"call_id": ?"([^"]+)"'),
    )

    def opening(self, model, system, user):
        said = [
            {"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}
            for role, text in (("developer", system), ("user", user))
        ]
        return b'{"model":%s,"stream":true,"input":[%s' % (encode(model), more(*said)[1:])

    def turn(self, said, call_id, name, arguments, result):
        content, call = [{"type": "output_text", "text": said}], {"name": name, "arguments": arguments}
        return more(
            {"type": "message", "id": f"msg_{call_id}", "role": "assistant", "content": content},
            {"type": "function_call", "id": f"fc_{call_id}", **call, "call_id": call_id},
            {"type": "function_call_output", "id": f"fco_{call_id}", "call_id": call_id, "output": result},
        )

    def ending(self, system, tools):
        return _rest(
            tools=[{"type": "function", **each["function"], "strict": False} for each in tools],
            tool_choice="auto",
            parallel_tool_calls=True,
            store=False,
            include=["reasoning.encrypted_content"],
            client_metadata={"turn_id": "NONCE"},  # Codex's differs at every step, if only in its order
        )


class Gemini(Chat):
    """Gemini CLI's. It makes up the calls' ids, and sends each call's signature back."""

    name, path, kind = "Gemini", b"/v1beta/models/MODEL:streamGenerateContent?alt=sse", "gemini"
    headers = b"x-goog-api-client: google-genai-sdk/1.30.0 gl-node/v20.20.2\r\n"
    echoed = ((b"signedCALL", rb'"thoughtSignature": ?"([^"]+)"'), (b"CALL", rb'"responseId": ?"([^"]+)"'))

    def opening(self, model, system, user):
        return b'{"contents":[%s' % encode({"parts": [{"text": user}], "role": "user"})

    def turn(self, said, call_id, name, arguments, result):
        call = {"functionCall": {"id": call_id, "args": json.loads(arguments), "name": name}}
        answer = {"functionResponse": {"id": call_id, "name": name, "response": {"output": result}}}
        reply = {"parts": [{"text": said}, call | {"thoughtSignature": f"signed{call_id}"}], "role": "model"}
        return more(reply, {"parts": [answer], "role": "user"})

    def ending(self, system, tools):
        return _rest(
            systemInstruction={"parts": [{"text": system}], "role": "user"},
            tools=[{"functionDeclarations": [_renamed(each, "parametersJsonSchema") for each in tools]}],
            generationConfig={"temperature": 1},
        )


def _rest(**fields):
    return b"]," + encode(fields)[1:]


def _renamed(tool, schema):
    return {schema if key == "parameters" else key: value for key, value in tool["function"].items()}


CHAT = Chat()
FORMS = {each.name: each for each in (CHAT, Messages(), Responses(), Gemini())}
