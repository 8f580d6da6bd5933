"""www.kimi.com and its host for renewal, as far as they are known."""

import base64
import json
import struct
import uuid
from typing import ClassVar

from aiohttp import web

from tests.support.sites.base import No, document, encode, pieces
from tests.support.sites.behaviours import Wire
from tests.support.sites.renewing import RenewingSite

# Each model's scenario and `kimiplus_id`.
MODELS = {
    "k28-instant": ("SCENARIO_CHAT", None),
    "k3d1-agent": ("SCENARIO_OK_COMPUTER", "ok-computer"),
    "k28-agent-preview": ("SCENARIO_OK_COMPUTER", "ok-computer"),
}
_TOOLS = {"code": "ipython", "search": "web_search"}
_STATUS = {"stop": "MESSAGE_STATUS_COMPLETED", "length": "MESSAGE_STATUS_TRUNCATED"}


def frame(value, flag=0):
    payload = encode(value)
    return struct.pack(">BI", flag, len(payload)) + payload


def trailer(error=None):
    return frame({"error": error} if error else {}, 2)


def block(operation, block_id, kind, content, **more):
    mask = f"block.{kind}" + (".content" if operation == "append" else "")
    return frame(
        {"op": operation, "mask": mask, "block": {"id": block_id, kind: {"content": content}, **more}}
    )


def message(**fields):
    return frame(
        {"op": "set", "mask": "message" if "role" in fields else "message.status", "message": fields}
    )


def exhausted(number=None, reason=None):
    detail = {"type": "common.error.v1.ErrorDetail"}
    if number:
        varint = bytes([number]) if number < 128 else bytes([number & 127 | 128, number >> 7])
        detail["value"] = base64.b64encode(b"\x08" + varint).decode().rstrip("=")
    if reason:
        detail["debug"] = {"reason": reason, "localizedMessage": {"locale": "en-US", "message": "Not now."}}
    return {"code": "resource_exhausted", "details": [detail]}


DONE = frame({"done": {}})
_OVERLOADED = "REASON_SERVER_OVERLOADED_FOR_FREE_USER"
_DOCUMENTS = {
    "http_401": ("session_expired", document({"code": "unauthenticated"}, 401)),
    "http_403": ("access_denied", document({"code": "permission_denied"}, 403)),
    "http_429": ("quota_exceeded", document({"code": "resource_exhausted"}, 429)),
    "http_429_overloaded": ("capacity_unavailable", document(exhausted(117, _OVERLOADED), 429)),
    "http_400": ("upstream_failure", document({"code": "invalid_argument"}, 400)),
}
_TRAILERS = {
    "unauthenticated": ("session_expired", {"code": "unauthenticated"}),
    "permission_denied": ("access_denied", {"code": "permission_denied"}),
    "overloaded": ("capacity_unavailable", exhausted(117, _OVERLOADED)),
    "overloaded_by_name": ("capacity_unavailable", exhausted(reason=_OVERLOADED)),
    "overloaded_by_number": ("capacity_unavailable", exhausted(117)),
    **{f"quota_{n}": ("quota_exceeded", exhausted(n)) for n in (112, 116, 120, 121, 122, 123, 210, 212)},
    "exhausted_otherwise": ("upstream_failure", exhausted(99)),
    "internal": ("upstream_failure", {"code": "internal"}),
}


class KimiSite(RenewingSite):
    kind = "kimi-web"
    model = "kimi-instant"
    menu = tuple(MODELS)
    stream_type = "application/connect+json"
    renewal_path = "/api/account.gateway.v1.AuthService/RefreshToken"
    REFUSALS: ClassVar = {
        **{name: row[0] for name, row in (_DOCUMENTS | _TRAILERS).items()},
        "full": "conversation_context_exceeded",
    }
    SIDE_REFUSALS = tuple(_DOCUMENTS)

    def _claims(self, account):
        return {"sub": account, "iss": "account", "app_id": "kimi"}

    def _sign_in(self, token):
        response = web.json_response({"access_token": token, "refresh_token": self.refresh_token})
        response.set_cookie("tracker", "a cookie that no call needs")
        return response

    def _routes(self):
        return {
            ("POST", "/apiv2/kimi.gateway.chat.v1.ChatService/Chat"): self._completion,
            ("POST", "/apiv2/kimi.gateway.config.v1.ConfigService/GetAvailableModels"): self._list,
            ("POST", self.renewal_path): self._renew,
        }

    def _expect(self, condition, what):
        self._require(condition, what, document({"code": "invalid_argument", "message": what}, 400))

    def _list(self, request):
        self._expect(request.headers.get("Content-Type") == "application/json", "a look-up that is not JSON")
        if not self._account(request):
            return _DOCUMENTS["http_401"][1]
        listed = [{"id": each, "key": each, "displayName": "A model"} for each in self.menu]
        return document({"availableModels": listed})

    def _renew(self, request):
        self._expect(request.headers.get("Content-Type") == "application/json", "a renewal that is not JSON")
        self._expect("Authorization" not in request.headers, "a Bearer on a renewal")
        if not (token := self._renewed(request.json.get("refresh_token"))):
            return _DOCUMENTS["http_401"][1]
        return document({"accessToken": token, "refreshToken": self.refresh_token})

    def _unframed(self, request):
        headers = request.headers
        self._expect(headers.get("Content-Type") == self.stream_type, "another content type")
        self._expect(headers.get("Connect-Protocol-Version") == "1", "no protocol version")
        self._expect(headers.get("Origin") == self.origin, "a foreign Origin")
        self._expect(request.body[:5] == struct.pack(">BI", 0, len(request.body) - 5), "not one frame")
        return json.loads(request.body[5:])

    def _completion(self, request):
        body = self._unframed(request)
        if not (account := self._account(request)):
            raise No(Wire([trailer({"code": "unauthenticated"})]))
        said, options = body["message"], body["options"]
        self._expect(
            MODELS.get(options["model"]) == (body["scenario"], body.get("kimiplus_id")), "no such model"
        )
        self._expect((said["role"], said["scenario"]) == ("user", body["scenario"]), "an odd message")
        chat = self._chat(body["chat_id"], account)
        self._expect(chat or not body["chat_id"], "an unknown chat")
        parent = said.get("parent_id")
        self._expect(not parent or (chat and chat.find(parent)), "an unknown parent")
        return chat or self._new_chat(str(uuid.uuid4()), account, options["model"]), {
            "parent": parent,
            "id": str(uuid.uuid4()),
            "prompt": "".join(each["text"]["content"] for each in said["blocks"]),
            "model": options["model"],
            "thinking": options["thinking"] and options["reasoning_effort"] != "REASONING_EFFORT_NONE",
            "search": {"type": "TOOL_TYPE_SEARCH", "search": {}} in body["tools"],
        }

    def _refusal(self, name, generation):
        if name in _DOCUMENTS:
            return _DOCUMENTS[name][1]
        if name in _TRAILERS:
            return Wire([frame({"heartbeat": {}}), DONE, trailer(_TRAILERS[name][1])])
        assert name == "full", name
        exception = {"exception": {"error": {"reason": "REASON_TOKEN_LENGTH_TOO_LONG"}}}
        said = frame({"op": "set", "mask": "block.exception", "block": exception})
        return Wire([opening(generation), said, DONE, trailer()])

    def _stream(self, generation, reply):
        middle = [
            block("append" if place else "set", block_id, kind, piece)
            for block_id, kind, text in (("1", "think", reply.reasoning), ("2", "text", reply.text))
            for place, piece in enumerate(pieces(text, reply.piece))
        ]
        if reply.tool:
            ran = {"id": "9", "tool": {"name": _TOOLS[reply.tool]}}
            middle.insert(0, frame({"op": "set", "mask": "block.tool", "block": ran}))
        if reply.end == "filter":
            return [opening(generation)], middle, [DONE, trailer({"code": "invalid_argument"})]
        return (
            [opening(generation)],
            middle,
            [message(id=generation.id, status=_STATUS[reply.end]), DONE, trailer()],
        )

    def _unknown_frame(self, fields):
        return frame({"op": "set", "mask": "progress", "progress": fields})

    def _more_text(self, generation, text):
        return block("append", "2", "text", text)


def opening(generation):
    chat, completed = generation.conversation, _STATUS["stop"]
    echo = {"scenario": MODELS[generation.model][0], "options": {"model": generation.model}}
    prompt = [{"text": {"content": generation.prompt}}]
    frames = [
        frame({"heartbeat": {}}),
        frame({"op": "set", "eventOffset": 1, "chat": {"id": chat}}),
        frame({"op": "set", "mask": "chat.lastRequest", "chat": {"id": chat, "lastRequest": echo}}),
        message(id=chat, role="system", status=completed),
        message(id="u", parentId=generation.parent or chat, role="user", status=completed, blocks=prompt),
        message(id=generation.id, parentId="u", role="assistant", status="MESSAGE_STATUS_GENERATING"),
    ]
    return b"".join(frames)
