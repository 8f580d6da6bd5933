"""chat.qwen.ai and its host for renewal, as far as they are known."""

import json
import re
import uuid
from typing import ClassVar

from aiohttp import web

from tests.support.sites.base import No, document, event, pieces
from tests.support.sites.behaviours import Wire
from tests.support.sites.renewing import RenewingSite

MODELS = ("qwen3.8-omni-flash", "qwen3.8-max", "qwen3.7-plus")
NOTICE = (
    "You've reached today's Qwen3.8-Max limit. "
    "Upgrade your membership or switch to another model above to continue."
)
_TIMEZONE = re.compile(r"[A-Z][a-z]{2} [A-Z][a-z]{2} \d\d \d{4} \d\d:\d\d:\d\d GMT[+-]\d{4}")
_BODY = {"stream": True, "version": "2.1", "incremental_output": True, "chat_mode": "normal"}
_MESSAGE = {"role": "user", "childrenIds": [], "user_action": "chat"}


def failure(code, details="No.", status=200, **more):
    return document({"success": False, "data": {"code": code, "details": details, **more}}, status)


def created(chat_id, response_id, index="0"):
    about = {"chat_id": chat_id, "parent_id": "u", "response_id": response_id, "response_index": index}
    return event({"response.created": about})


def delta(response_id, content="", phase="answer", status="typing", finish_reason=None, **extra):
    said = {"role": "assistant", "content": content, "phase": phase, "status": status}
    choice = {"delta": said | ({"extra": extra} if extra else {}), "finish_reason": finish_reason}
    usage = {"input_tokens": 8, "output_tokens": 2}
    return event({"choices": [choice], "response_id": response_id, "usage": usage})


def tool_loop(name, phase, result):
    """The model's call, whose arguments grow, and the site's answer to it."""
    calls = [
        {"role": "assistant", "function_call": {"name": name, "arguments": so_far}} for so_far in ("{", "{}")
    ]
    deltas = [
        *({**call, "status": "typing"} for call in calls),
        {"role": "function", "name": name, "content": result, "status": "typing"},
        {"role": "function", "name": name, "content": "", "status": "finished"},
    ]
    return [{"choices": [{"delta": {**each, "phase": phase}}]} for each in deltas]


_TOOLS = {
    "code": tool_loop("code_interpreter", "code_interpreter", "3 passed"),
    "search": tool_loop("web_search", "web_search", "Found.")
    + tool_loop("web_extractor", "web_extractor", "Read."),
    "client's": tool_loop("read", "answer", "Tool read does not exists."),
}
_DOCUMENTS = {
    "rate_limited": ("quota_exceeded", failure("RateLimited", num=7)),
    "rate_limited_429": ("quota_exceeded", failure("RateLimited", status=429, num=7)),
    "unauthorized": ("session_expired", failure("unauthorized")),
    "Unauthorized": ("session_expired", failure("Unauthorized")),
    "http_401": ("session_expired", document({"detail": "No."}, 401)),
    "forbidden": ("access_denied", failure("forbidden")),
    "access_prohibited": ("access_denied", failure("access_prohibited")),
    "account_pending": ("account_restricted", failure("ACCOUNT_PENDING")),
    "retired_model": ("upstream_failure", failure("Not_Found")),
    "bad_request": ("upstream_failure", failure("Bad_Request")),
    "html": (
        "gateway_challenge",
        Wire([b"\n<!doctype html><script>\ndata: 1\n\n</script>"], 200, "text/html"),
    ),
    "user_validate": ("gateway_challenge", document({"ret": ["FAIL_SYS_USER_VALIDATE"]})),
    "rgv587": ("gateway_challenge", Wire([b"RGV587_ERROR::SM"], 200, "text/plain")),
    "tmd": ("gateway_challenge", document({"data": {"url": "/_____tmd_____/punish"}}, 403)),
}
# The refusals that are an error frame: our code, and the site's.
_FRAMES = {
    "too_many_requests": ("quota_exceeded", "Too_Many_Requests"),
    "full": ("conversation_context_exceeded", "ContextLengthExceeded"),
    "internal_error": ("upstream_failure", "internal_error"),
    "invalid_input": ("upstream_failure", "invalid_input"),
    "content_filter": ("upstream_failure", "data_inspection_failed"),
}
# The daily limit as an ordinary answer: its text, and what else its deltas carry.
_NOTICES = {
    "daily_limit": (NOTICE, {"update_member": True}),
    "daily_limit_flag_only": ("今日额度已用完。", {"update_member": True}),
    "daily_limit_text_only": (NOTICE.replace("'", "’").replace(". ", ".\n ").upper(), {}),
}


class QwenSite(RenewingSite):
    kind = "qwen-web"
    model = MODELS[0]
    menu = MODELS
    renewal_path = "/api/v2/auths/refresh"
    REFUSALS: ClassVar = {
        **{name: row[0] for name, row in (_DOCUMENTS | _FRAMES).items()},
        **dict.fromkeys(_NOTICES, "quota_exceeded"),
        "error_event": "upstream_failure",
    }
    SIDE_REFUSALS = tuple(_DOCUMENTS)

    def _claims(self, account):
        return {"id": account, "type": "access"}

    def _sign_in(self, token):
        state = {"version": 1, "token": token, "expiresAt": self._expiries[token] * 1000}
        response = web.json_response({"qwen_access_token_state": json.dumps(state)})
        response.set_cookie("refresh_token", self.refresh_token, httponly=True)
        return response

    def _routes(self):
        return {
            ("POST", "/api/v2/chats/new"): self._create,
            ("POST", "/api/v2/chat/completions"): self._completion,
            ("GET", "/api/v2/models"): self._list,
            ("GET", self.renewal_path): self._renew,
        }

    def _expect(self, condition, what):
        self._require(condition, what, failure("Bad_Request", what))

    def _check_headers(self, request):
        headers = request.headers
        self._expect(headers.get("source") == "web" and headers.get("Version"), "Invalid request header")
        self._expect(headers.get("Accept") == "application/json", "another Accept")
        ids = [each.headers.get("X-Request-Id") for each in self.requests]
        self._expect(ids[-1] and ids.count(ids[-1]) == 1, "no new X-Request-Id")

    def _authorised(self, request):
        self._check_headers(request)
        if not (account := self._account(request)):
            raise No(failure("unauthorized"))
        return account

    def _renew(self, request):
        self._check_headers(request)
        self._expect(request.headers.get("x-request-origin") == self.origin, "Missing origin")
        self._expect(_TIMEZONE.fullmatch(request.headers.get("Timezone", "")), "Invalid request header")
        self._expect("Authorization" not in request.headers, "a Bearer on a renewal")
        if not (token := self._renewed(request.cookies.get("refresh_token"))):
            return failure("unauthorized")
        data = {"access_token": token, "expires_at": self._expiries[token]}
        cookie = f"refresh_token={self.refresh_token}; Path=/; HttpOnly"
        return document({"success": True, "data": data}, headers={"Set-Cookie": cookie})

    def _list(self, request):
        self._authorised(request)
        return document({"success": True, "data": {"data": [{"id": each} for each in self.menu]}})

    def _create(self, request):
        account, body = self._authorised(request), request.json
        self._expect(body.get("timestamp", 0) > 10**12, "a timestamp that is not in milliseconds")
        if body["models"][0] not in MODELS:
            return failure("Not_Found")
        chat = self._new_chat(str(uuid.uuid4()), account, body["models"][0])
        return document({"success": True, "data": {"id": chat.id}})

    def _completion(self, request):
        self._require(len(request.body) < 128 * 1024, "a body of 128 KiB", _DOCUMENTS["user_validate"][1])
        account, body = self._authorised(request), request.json
        chat = self._chat(request.query.get("chat_id"), account)
        if chat is None:
            raise No(failure("CHAT_NOT_FOUND"))
        self._expect(body.get("chat_id") == body.get("chatId") == chat.id, "another chat")
        self._expect(_BODY.items() <= body.items() and len(body["messages"]) == 1, "an older body")
        (message,) = body["messages"]
        self._expect(all(message.get(key) == value for key, value in _MESSAGE.items()), "a thin message")
        self._expect(max(body["timestamp"], message["timestamp"]) < 10**11, "a timestamp not in seconds")
        self._expect([body["model"]] == message["models"] == [chat.model], "not the chat's model")
        parent, features = body["parent_id"], message["feature_config"]
        parents = {parent, body["parentId"] or None, message["parent_id"], message["parentId"]}
        self._expect(len(parents) == 1 and (parent is None or chat.find(parent)), "an unknown parent")
        chat_type = "search" if features["auto_search"] else "t2t"
        self._expect(message["chat_type"] == message["sub_chat_type"] == chat_type, "another chat type")
        return chat, {
            "parent": parent,
            "id": str(uuid.uuid4()),
            "prompt": message["content"],
            "model": chat.model,
            "thinking": features["thinking_enabled"],
            "search": features["auto_search"],
        }

    def _refusal(self, name, generation):
        if name in _DOCUMENTS:
            return _DOCUMENTS[name][1]
        opening = created(generation.conversation, generation.id)
        if name in _FRAMES:
            return Wire([opening, event({"error": {"code": _FRAMES[name][1], "details": "No."}})])
        if name == "error_event":
            return Wire([opening, event({"message": "No."}, "error")])
        text, extra = _NOTICES[name]
        deltas = [delta(generation.id, piece, **extra) for piece in pieces(text, 30)]
        return Wire([opening, *deltas, delta(generation.id, status="finished")])

    def _stream(self, generation, reply):
        thoughts = [reply.reasoning[:end] for end in range(1, len(reply.reasoning) + 1, reply.piece)]
        middle = [
            delta(generation.id, "", "thinking_summary", status, summary_thought={"content": [thought]})
            for thought, status in [*((each, "typing") for each in thoughts), (reply.reasoning, "finished")]
            if thought
        ]
        middle += [event({**each, "response_id": generation.id}) for each in _TOOLS.get(reply.tool, ())]
        middle += [delta(generation.id, piece) for piece in pieces(reply.text, reply.piece)]
        ending = {
            "stop": delta(generation.id, status="finished"),
            "length": delta(generation.id, finish_reason="length"),
            "filter": event({"error": {"code": "data_inspection_failed", "details": "No."}}),
        }
        return [created(generation.conversation, generation.id)], middle, [ending[reply.end]]

    def _unknown_frame(self, fields):
        return event({"response.progress": fields})

    def _more_text(self, generation, text):
        return b"data: [DONE]\n\n" + delta(generation.id, text)
