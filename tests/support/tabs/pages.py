"""The five sites, as a tab meets them: a page with an editor, and the stream that answers it."""

import json
import uuid
from pathlib import Path
from typing import ClassVar

from aiohttp import web

from tests.support.sites.base import ANSWER, Request, Site, document, encode, event, pieces
from tests.support.sites.behaviours import Wire
from tests.support.sites.kimi import KimiSite, frame
from tests.support.sites.qwen import QwenSite

_SCRIPT = Path(__file__).with_name("page.js").read_text(encoding="utf-8")
_ANSWER_CHANNEL = "CHANNEL_ASSISTANT_RESPONSE"
_CHALLENGE = Wire([b"<html>Just a moment...</html>"], 403, "text/html", {"cf-mitigated": "challenge"})


def line(value, prefix=b""):
    return prefix + encode(value) + b"\n"


def for_a_tab(refusals):
    return {name: "tab_signed_out" if code == "session_expired" else code for name, code in refusals.items()}


class Page(Site):
    """`quirks` change the pages that load from then on; page.js lists them."""

    home, chat_path = "/", "/c/"
    makes_chat_first = True  # with a call of its own
    editor: str

    def __init__(self, clock=None):
        super().__init__(clock)
        self.quirks = {}

    @property
    def name(self):
        return self.kind.removesuffix("-web")

    @property
    def settings(self):
        return {"kind": self.kind, "transport": "tab", "base_url": self.origin}

    def reset(self):
        for each in (self.generations, self.chats, self.quirks, self._script):
            each.clear()
        self.default = ANSWER

    def new_chat(self):
        return self._new_chat(str(uuid.uuid4()), "alice")

    def _make_token(self, account):
        return "the browser's own"

    async def _handle(self, raw):
        if raw.path == "/new-chat":
            return web.Response(text=self.new_chat().id)
        if raw.path == "/latest-chat":
            return web.Response(text=self.generations[-1].conversation)
        if raw.method == "GET":
            return self._page(raw.path)
        request = Request(raw.method, raw.path, {}, raw.headers, {}, await raw.read(), self.now())
        return await self._play(raw, *self._answer(*self._read(request)))

    def _page(self, path):
        if path != self.home and not self._chat(path.removeprefix(self.chat_path), "alice"):
            raise web.HTTPFound(self.home)
        about = {"name": self.name, "chatPath": self.chat_path, "chatFirst": self.makes_chat_first}
        script = f"const site = {json.dumps(about)}, quirks = {json.dumps(self.quirks)};\n{_SCRIPT}"
        body = self.quirks.get("body", self.editor)
        style = "<style>.ProseMirror { white-space: pre-wrap }</style>"  # the other editors are bare
        html = f"<!doctype html>{style}{body}<script>{script}</script>"
        return web.Response(text=html, content_type="text/html")

    def _answer(self, chat_id, prompt):
        """A page always goes on from the last reply."""
        chat = self._chat(chat_id, "alice") or self.new_chat()
        parent = chat.generations[-1].id if chat.generations else None
        fields = {"id": str(uuid.uuid4()), "model": "k28-instant", "thinking": False, "search": False}
        return self._generate(chat, {**fields, "parent": parent, "prompt": prompt})

    def request(self, chat, text):
        """The path and body that the page would send."""
        return self.path, encode({"chat_id": chat, "messages": [{"role": "user", "content": text}]})

    def _read(self, request):
        return request.json["chat_id"], request.json["messages"][-1]["content"]


def completion(**data):
    return event({"type": "chat:completion", "data": data})


def units(text):
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def glm_block(name):
    ran = {"type": "mcp", "data": {"metadata": {"id": "t1", "name": name, "result": "Done."}}}
    return f'<glm_block view="">{json.dumps(ran)}</glm_block>'


class GlmPage(Page):
    kind = model = "glm-web"
    path = "/api/v2/chat/completions"
    editor = '<div><textarea id="chat-input"></textarea></div>'
    _ERRORS: ClassVar = {
        "captcha": ("gateway_challenge", {"code": "FRONTEND_CAPTCHA_REQUIRED", "detail": "Verify."}),
        "concurrency": ("capacity_unavailable", {"code": "MODEL_CONCURRENCY_LIMIT", "detail": "Wait."}),
        "above_plan": ("access_denied", {"code": 403, "detail": "Not for this plan."}),
        "reload": ("upstream_failure", {"detail": "Please refresh the page."}),
    }
    REFUSALS: ClassVar = {**{name: row[0] for name, row in _ERRORS.items()}, "http_401": "tab_signed_out"}

    def _refusal(self, name, generation):
        if name == "http_401":
            return document({"detail": "No."}, 401)
        return Wire([completion(error=self._ERRORS[name][1], done=True)])

    def _stream(self, generation, reply):
        """The answer's first piece comes in the edit that closes the reasoning, and its last as an edit."""
        said, middle, page = pieces(reply.text, reply.piece), [], ""

        def edit(phase, kept, text):
            middle.append(completion(phase=phase, edit_index=units(kept), edit_content=text))
            return kept + text

        if reply.reasoning:
            opener, quoted = (
                '<details type="reasoning" done="',
                "\n> " + reply.reasoning.replace("\n", "\n> "),
            )
            thought = [f'{opener}false">', *pieces(quoted, reply.piece)]
            middle += [completion(phase="thinking", delta_content=piece) for piece in thought]
            first = said.pop(0) if said and not reply.tool else ""
            page = edit("answer", opener, f'true" duration="1">{quoted}\n</details>\n{first}')
        if reply.tool:
            block = glm_block({"code": "execute_code", "search": "search"}[reply.tool])
            edit("tool_call", page, block.replace("Done.", ""))
            head, result, tail = block.partition("Done.")
            page = edit("other", page + head, f"{result}{tail}\n")
        middle += [completion(phase="answer", delta_content=piece) for piece in said[:-1]]
        edit("other", page + "".join(said[:-1]), "".join(said[-1:]))
        return [completion(phase="other")], middle, [completion(phase="done", done=True)]

    def _unknown_frame(self, fields):
        return event({"type": "chat:progress", "data": fields})

    def _more_text(self, generation, text):
        return b"data: [DONE]\n\n" + completion(phase="answer", delta_content=text)


class GrokPage(Page):
    kind = model = "grok-web"
    makes_chat_first = False
    stream_type = "application/json"
    editor = '<form data-composer="true"><div class="query-bar-editor" contenteditable="true"></div></form>'
    REFUSALS: ClassVar = {"limit": "quota_exceeded", "challenge": "gateway_challenge"}
    _on_socket = False

    def request(self, chat, text):
        return f"/rest/app-chat/conversations/{f'{chat}/responses' if chat else 'new'}", encode(
            {"message": text}
        )

    def _read(self, request):
        return request.path.split("/")[4], request.json["message"]

    def _refusal(self, name, generation):
        limit = document({"error": {"code": 8, "message": "Too many requests"}}, 429)
        return limit if name == "limit" else _CHALLENGE

    async def _handle(self, raw):
        if raw.path != "/ws/mgw/":
            return await super()._handle(raw)
        await (socket := web.WebSocketResponse()).prepare(raw)
        said = None
        async for message in socket:
            sent = message.json()["event"]
            said = sent.get("item", said)
            if sent["type"] == "response.create":
                self._on_socket = True
                wire, _ = self._answer(sent["chat"], said["content"][0]["text"])
                self._on_socket = False
                for chunk in wire.chunks:
                    await socket.send_str(json.dumps(json.loads(chunk), indent=1))
        return socket

    def _stream(self, generation, reply):
        if self._on_socket:
            opening, middle, ending = socket_frames(generation.id, reply)
            attached = socket_event("conversation.attached", conversation={"id": generation.conversation})
            return [attached, *opening], middle, ending

        def result(**said):
            return line({"result": said if generation.parent else {"response": said}})

        made = line({"result": {"conversation": {"conversationId": generation.conversation}}})
        tokens = [result(token=piece) for piece in pieces(reply.reasoning + reply.text, reply.piece)]
        if reply.tool:
            card = {
                "toolUsageCardId": "t1",
                {"code": "codeExecution", "search": "webSearch"}[reply.tool]: {"args": {}},
            }
            tokens.insert(0, result(messageTag="tool_usage_card", toolUsageCard=card))
        whole = result(modelResponse={"responseId": generation.id, "message": reply.text, "partial": False})
        return [result(userResponse={}) if generation.parent else made], tokens, [whole]

    def _unknown_frame(self, fields):
        return socket_event("response.progress", **fields) if self._on_socket else line({"progress": fields})

    def _more_text(self, generation, text):
        if self._on_socket:
            return socket_event("response.chunk", chunk={"text": {"channel": _ANSWER_CHANNEL, "text": text}})
        return line({"result": {"token": text}})


def socket_event(kind, **fields):
    return line({"event": {"type": kind, **fields}})


def socket_frames(reply_id, reply):
    channels = (("CHANNEL_ASSISTANT_ANALYSIS", reply.reasoning), (_ANSWER_CHANNEL, reply.text))
    middle = [
        socket_event("response.chunk", response_id=reply_id, chunk={"text": {"channel": name, "text": piece}})
        for name, text in channels
        for piece in pieces(text, reply.piece)
    ]
    if name := {"code": "code_execution", "search": "web_search"}.get(reply.tool):
        card, result = {"tool_usage_card_id": "t1", name: {"args": {}}}, {"tool_call_id": "t1", name: {}}
        ran = [{"tool_usage_card": card}, {"tool_result": result}]
        middle[:0] = [socket_event("response.chunk", chunk=each) for each in ran]
    done = socket_event("response.done", response={"id": reply_id, "status": "completed"})
    return [socket_event("response.created", response={"id": reply_id})], middle, [done]


def patches(about, *changes):
    listed = [dict(zip(("op", "path", "value"), change, strict=False)) for change in changes]
    return line({"json": {"type": "message", "messageId": about, "patches": listed}}, b"15:")


def bootstrap(chat, prompt, about="u"):
    said = {"id": about, "version": 0, "role": "user", "content": prompt}
    return line({"json": {"type": "bootstrap", "chat": {"id": chat}, "messages": [said]}}, b"15:")


def begun(about, **fields):
    empty = {"content": "", "contentChunks": None, "generationStatus": "in-progress"}
    return patches(
        about, ("replace", "/", {"id": about, "role": "assistant", "parentId": "u", **empty, **fields})
    )


class MistralPage(Page):
    kind = model = "mistral-web"
    home, chat_path, path = "/work", "/work/", "/api/chat"
    editor = '<div><div class="ProseMirror" contenteditable="true"><p><br></p></div></div>'
    REFUSALS: ClassVar = {"limit": "quota_exceeded", "challenge": "gateway_challenge"}

    def request(self, chat, text):
        said = {"chatId": chat, "messageId": "u", "messageInput": [{"type": "text", "text": text}]}
        return self.path, encode(said)

    def _read(self, request):
        return request.json["chatId"], request.json["messageInput"][0]["text"]

    def _refusal(self, name, generation):
        return document({"detail": "No."}, 429) if name == "limit" else _CHALLENGE

    def _stream(self, generation, reply):
        about, chat = generation.id, generation.conversation
        chunks = [{"type": "text", "text": "", "_context": {"type": "reasoning"}}]
        middle = [
            patches("u", ("replace", "/moderationCategory", "safe")),
            patches(about, ("replace", "/contentChunks", chunks)),
            patches(about, ("append", "/contentChunks/0/text", reply.reasoning)),
            patches(about, ("add", "/contentChunks/1", {"type": "text", "text": ""})),
            *(
                patches(about, ("append", "/contentChunks/1/text", p))
                for p in pieces(reply.text, reply.piece)
            ),
        ]
        if name := {"code": "code_interpreter", "search": "web_search"}.get(reply.tool):
            ran = {"type": "tool_call", "id": "t1", "name": name, "publicArguments": {}, "publicResult": {}}
            middle.append(patches(about, ("add", "/contentChunks/1", ran)))
        ending = [patches(about, ("replace", "/generationStatus", "success")), b"8:null\n"]
        return [bootstrap(chat, generation.prompt), begun(about, chatId=chat)], middle, ending

    def _unknown_frame(self, fields):
        return line({"json": {"type": "progress", **fields}}, b"15:")

    def _more_text(self, generation, text):
        return patches(generation.id, ("append", "/contentChunks/1/text", text))


class KimiPage(Page, KimiSite):
    model = "kimi-web"
    chat_path, path = "/chat/", "/apiv2/kimi.gateway.chat.v1.ChatService/Chat"
    makes_chat_first = False
    editor = (
        '<div id="composer"><div><div class="chat-input-editor" contenteditable="true"></div></div>'
        '<div class="send-button-container disabled">Send</div></div>'
    )
    REFUSALS = for_a_tab(KimiSite.REFUSALS)

    def request(self, chat, text):
        return self.path, frame({"chat_id": chat or "", "message": {"blocks": [{"text": {"content": text}}]}})

    def _read(self, request):
        body = json.loads(request.body[5:])
        return body["chat_id"], body["message"]["blocks"][0]["text"]["content"]


class QwenPage(Page, QwenSite):
    model = "qwen-web"
    path = "/api/v2/chat/completions"
    editor = (
        '<div><textarea class="message-input-textarea"></textarea>'
        '<div class="message-input-right-button-send"><button class="send-button" disabled>Send</button>'
        "</div></div>"
    )
    REFUSALS = for_a_tab(QwenSite.REFUSALS)


PAGES = (GlmPage, GrokPage, MistralPage, KimiPage, QwenPage)
