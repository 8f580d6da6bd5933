"""chat.deepseek.com, as far as it is known."""

import base64
import json
import random
import secrets
import uuid
from functools import cache
from typing import ClassVar

from aiohttp import web

from onceway._providers.sites.deepseek import keccak
from tests.support.sites.base import No, Site, document, event, pieces
from tests.support.sites.behaviours import Wire

COMPLETION = "/api/v0/chat/completion"
_FIELDS = {
    "chat_session_id": str,
    "parent_message_id": int | None,
    "prompt": str,
    "ref_file_ids": list,
    "thinking_enabled": bool,
    "search_enabled": bool,
}
_STATUS = {"stop": "FINISHED", "length": "INCOMPLETE", "filter": "CONTENT_FILTER"}
_TOOLS = {"search": ("TOOL_SEARCH", "TOOL_OPEN", "TOOL_FIND"), "code": ("TOOL_CODE",)}  # the last is made up
_digest = cache(keccak.digest)  # it is slow, and most tests meet the same challenges
_TEMPLATE = {"id": 9, "type": "TEMPLATE_RESPONSE", "content": "Let us talk about something else."}


def envelope(biz_data=None, biz_code=0, biz_msg=""):
    return document(
        {"code": 0, "msg": "", "data": {"biz_code": biz_code, "biz_msg": biz_msg, "biz_data": biz_data}}
    )


def failure(code, message):
    return document({"code": code, "msg": message, "data": None})


def challenge_page(status, headers):
    return Wire([b"<html>One moment</html>"], status, "text/html", headers)


_MUTE = {"is_muted": 1, "mute_until": 1_800_000_000}
_MISSING_FIELD = document({"detail": [{"loc": "body.prompt"}]}, 422)
# The refusals that any call may meet.
_DOCUMENTS = {
    "token_missing": ("session_expired", failure(40002, "Missing Token")),
    "token_invalid": ("session_expired", failure(40003, "Authorization Failed (invalid token)")),
    "banned": ("account_banned", failure(40012, "USER_IS_BANNED")),
    "network_restricted": ("ip_restricted", failure(40029, "IP_ACCESS_RESTRICTED")),
    "muted": ("account_muted", failure(50006, "MUTED")),
    "muted_biz": ("account_muted", envelope(_MUTE, 5, "user is muted")),
    "muted_biz_14": ("account_muted", envelope(_MUTE, 14, "user is muted")),
    "proof_malformed": ("pow_rejected", failure(40300, "MISSING_HEADER")),
    "proof_wrong": ("pow_rejected", failure(40301, "INVALID_POW_RESPONSE")),
    "missing_field": ("upstream_failure", _MISSING_FIELD),
    "bad_message_id": ("upstream_failure", envelope(None, 26, "invalid message id")),
    "http_401": ("session_expired", document({}, 401)),
    "http_403": ("access_denied", document({}, 403)),
    "http_429": ("quota_exceeded", document({}, 429)),
    "waf_202": ("gateway_challenge", challenge_page(202, {"x-amzn-waf-action": "challenge"})),
    "waf_405": ("gateway_challenge", challenge_page(405, {"x-amzn-waf-action": "captcha"})),
    "cloudflare_403": ("gateway_challenge", challenge_page(403, {"cf-mitigated": "challenge"})),
    "cloudflare_429": ("gateway_challenge", challenge_page(429, {"cf-mitigated": "challenge"})),
}
# The refusals within a stream: the code, the event's name and its `finish_reason`.
_HINTS = {
    "rate_limit": ("quota_exceeded", "hint", "rate_limit_reached"),
    "rate_limit_toast": ("quota_exceeded", "toast", "rate_limit_reached"),
    "full": ("conversation_context_exceeded", "hint", "context_length_exceeded"),
    "unsupported_client": ("access_denied", "hint", "unsupported_client_by_model"),
    "input_exceeds_limit": ("upstream_failure", "hint", "input_exceeds_limit"),
    "generation_timeout": ("upstream_failure", "hint", "generation_timeout"),
    "generation_err": ("upstream_failure", "hint", "generation_err"),
    "expert_busy": ("capacity_unavailable", "hint", "expert_busy_use_default"),
    "hint_without_reason": ("upstream_failure", "hint", None),
}


class DeepSeekSite(Site):
    kind = "deepseek-web"
    model = "deepseek-chat"
    REFUSALS: ClassVar = {name: row[0] for name, row in (_DOCUMENTS | _HINTS).items()}
    SIDE_REFUSALS = tuple(_DOCUMENTS)

    def __init__(self, clock=None, *, difficulty=16):
        super().__init__(clock)
        self.difficulty = difficulty
        self.names_parents = True  # in a history; it is not known whether the site does
        self.has_expert = True  # sources differ
        self.muted = False  # as the user's record tells
        self._challenges = {}  # by signature, with the answer

    def _make_token(self, account):
        return base64.b64encode(secrets.token_bytes(48)).decode()

    def _sign_in(self, token):
        response = web.json_response(
            {
                "userToken": json.dumps({"value": token, "__version": "0"}),
                "__appKit_userInfo": json.dumps({"value": {"id": self._accounts[token]}}),
            }
        )
        response.set_cookie("ds_session_id", secrets.token_hex(16), httponly=True)
        return response

    def _routes(self):
        return {
            ("POST", "/api/v0/chat_session/create"): self._create,
            ("POST", "/api/v0/chat/create_pow_challenge"): self._challenge,
            ("POST", COMPLETION): self._completion,
            ("GET", "/api/v0/users/current"): self._user,
            ("GET", "/api/v0/chat/history_messages"): self._history,
        }

    def _authorised(self, request):
        if not (account := self._account(request)):
            raise No(
                _DOCUMENTS["token_invalid" if "Authorization" in request.headers else "token_missing"][1]
            )
        self._require(request.headers.get("Origin") == self.origin, "a foreign Origin", document({}, 403))
        is_json = request.method == "GET" or request.headers.get("Content-Type") == "application/json"
        self._require(is_json, "a body that is not declared as JSON", _MISSING_FIELD)
        return account

    def _user(self, request):
        account, token = self._authorised(request), request.headers["Authorization"].removeprefix("Bearer ")
        chat = _MUTE if self.muted else {"is_muted": 0, "mute_until": None}
        return envelope({"id": account, "token": token, "email": f"{account}@example.com", "chat": chat})

    def _create(self, request):
        chat = self._new_chat(str(uuid.uuid4()), self._authorised(request))
        return envelope({"chat_session": {"id": chat.id}})

    def _challenge(self, request):
        self._authorised(request)
        self._require(request.json == {"target_path": COMPLETION}, "another target", _MISSING_FIELD)
        salt, expire_at = f"{len(self.requests) % 5:020x}", int(self.now() * 1000) + 300_000
        answer = random.Random(salt).randrange(self.difficulty)
        challenge = {
            "algorithm": "DeepSeekHashV1",
            "challenge": _digest(f"{salt}_{expire_at}_{answer}".encode()).hex(),
            "salt": salt,
            "signature": secrets.token_hex(32),
            "target_path": COMPLETION,
        }
        self._challenges[challenge["signature"]] = ({**challenge, "answer": answer}, expire_at)
        timing = {"difficulty": self.difficulty, "expire_at": expire_at, "expire_after": 300_000}
        return envelope({"challenge": {**challenge, **timing}})

    def _check_proof(self, request):
        try:
            proof = json.loads(base64.b64decode(request.headers["x-ds-pow-response"], validate=True))
            expected, expire_at = self._challenges.pop(proof["signature"], (None, 0))
        except (KeyError, ValueError):
            self._require(False, "a malformed proof", _DOCUMENTS["proof_malformed"][1])
        fresh = self.now() * 1000 <= expire_at
        self._require(proof == expected and fresh, "a wrong, used or old proof", _DOCUMENTS["proof_wrong"][1])

    def _completion(self, request):
        account, body = self._authorised(request), request.json
        self._check_proof(request)
        for name, kind in _FIELDS.items():
            self._require(name in body and isinstance(body[name], kind), f"no {name}", _MISSING_FIELD)
        chat = self._chat(body["chat_session_id"], account)
        if chat is None:
            raise No(envelope(None, 1, "invalid chat session id"))
        parent = None if body["parent_message_id"] is None else str(body["parent_message_id"])
        self._require(not parent or chat.find(parent), "an unknown parent", _DOCUMENTS["bad_message_id"][1])
        if parent is None:
            self._require(body.get("model_type") in ("default", "expert"), "no model_type", _MISSING_FIELD)
            chat.model = body["model_type"] if self.has_expert else "default"
        return chat, {
            "parent": parent,
            "id": str(2 + 2 * sum(each.conversation == chat.id for each in self.generations)),
            "prompt": body["prompt"],
            "model": chat.model,
            "thinking": body["thinking_enabled"],
            "search": body["search_enabled"],
        }

    def _history(self, request):
        chat = self._chat(request.query.get("chat_session_id"), self._authorised(request))
        if chat is None:
            return envelope(None, 1, "invalid chat session id")
        messages = [message for each in chat.generations for message in _stored(each)]
        if not self.names_parents:
            messages = [{key: each[key] for key in each if key != "parent_id"} for each in messages]
        return envelope({"chat_session": {"id": chat.id}, "chat_messages": messages})

    def _refusal(self, name, generation):
        if name in _DOCUMENTS:
            return _DOCUMENTS[name][1]
        _, kind, reason = _HINTS[name]
        hint = {"type": "error", "content": "Not now.", "clear_response": True}
        closing = event({"click_behavior": "retry", "auto_resume": False}, "close")
        return Wire(
            [_ready(generation), event(hint | ({"finish_reason": reason} if reason else {}), kind), closing]
        )

    def _stream(self, generation, reply):
        number = int(generation.id)
        snapshot = {"message_id": number, "parent_id": number - 1, "status": "WIP", "fragments": []}
        middle = [event({"v": {"response": snapshot}}), b": keep-alive\n\n"]
        middle += [event({"p": "response/fragments", "o": "APPEND", "v": [each]}) for each in _ran(reply)]
        for kind, text in (("THINK", reply.reasoning), ("RESPONSE", reply.text)):
            for place, piece in enumerate(pieces(text, reply.piece)):
                opening = {"p": "response/fragments", "o": "APPEND", "v": [{"type": kind, "content": piece}]}
                second = {"p": "response/fragments/-1/content", "v": piece}
                middle.append(event((opening, second, {"v": piece})[min(place, 2)]))
        status = _STATUS[reply.end]
        batch = [{"p": "accumulated_token_usage", "v": 9}, {"p": "quasi_status", "v": status}]
        last = [event({"p": "response/status", "o": "SET", "v": status})]
        if reply.end == "filter":
            batch, last = [{"p": "status", "v": status}, {"p": "fragments", "v": [_TEMPLATE]}, *batch], []
        ending = [
            event({"p": "response", "o": "BATCH", "v": batch}),
            *last,
            event({}, "finish"),
            event({"content": "A title"}, "title"),
            event({"click_behavior": "none", "auto_resume": False}, "close"),
        ]
        return [_ready(generation)], middle, ending

    def _unknown_frame(self, fields):
        return event(fields, "progress")

    def _more_text(self, generation, text):
        return b"data: [DONE]\n\n" + event({"p": "response/fragments/-1/content", "o": "APPEND", "v": text})


def _ran(reply):
    return [{"type": kind, "content": "Reading."} for kind in _TOOLS.get(reply.tool, ())]


def _ready(generation):
    number = int(generation.id)
    ready = {"request_message_id": number - 1, "response_message_id": number, "model_type": generation.model}
    return event(ready, "ready")


def _stored(generation):
    number, reply = int(generation.id), generation.reply
    said = [
        {"type": "THINK", "content": reply.reasoning},
        *_ran(reply),
        {"type": "RESPONSE", "content": reply.text},
    ]
    return [
        {
            "message_id": number - 1,
            "parent_id": generation.parent and int(generation.parent),
            "role": "USER",
            "status": "FINISHED",
            "fragments": [{"type": "REQUEST", "content": generation.prompt}],
        },
        {
            "message_id": number,
            "parent_id": number - 1,
            "role": "ASSISTANT",
            "status": _STATUS[reply.end],
            "fragments": [_TEMPLATE] if reply.end == "filter" else [each for each in said if each["content"]],
        },
    ]
