"""The calls that DeepSeek's page makes for one reply."""

from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import Any

import msgspec

from onceway._core import jsonio, limits
from onceway._core.events import Event, Located, Lost
from onceway._core.prompts import Cursor, Prompt
from onceway._core.shapes import at, word
from onceway._providers.account import AccountProvider, Needs, Sent, safe, text_of
from onceway._providers.protocol import Context, Gate
from onceway._providers.sites.adapter import Adapter, as_sent, common_headers, conversation_of, wants_search
from onceway._providers.sites.deepseek import envelopes, history, proof
from onceway._providers.sites.deepseek.settings import Settings
from onceway._providers.sites.deepseek.stream import Stream
from onceway._providers.sites.line import Call
from onceway._providers.sites.own_tools import OwnTools
from onceway._providers.sites.refusals import Refusal
from onceway._providers.sites.signins import SignIn

_API = "/api/v0"
_COMPLETION = "/chat/completion"


class DeepSeek(Adapter):
    def __init__(self, settings: Settings, context: Context) -> None:
        super().__init__(settings, context, models=settings.models, recognise=envelopes.recognise)
        self._settings = settings

    def needs(self, prompt: Prompt) -> Needs:
        return Needs(http=2, chats=0) if prompt.cursor else Needs(http=3, chats=1)

    async def look_up(self, sent: Sent, gate: Gate) -> Sequence[Event]:
        conversation = conversation_of(sent)
        try:
            call = self._call("/chat/history_messages", self._sign_in())
            await gate.spend("http")
            response = await self._line.side_call(
                replace(call, query={"chat_session_id": conversation}), limits.REQUEST_BYTES
            )
        except Refusal as refusal:
            if (refused := refusal.event).code == "upstream_failure":  # the call broke: nobody refused it
                detail = safe(refused.detail, self.secrets())
                raise Lost(
                    "the site's history did not arrive", detail=detail, status=refused.status
                ) from None
            return [self._scrubbed(refused)]
        if response.refusal:
            return [self._scrubbed(response.refusal.event)]
        return history.find(envelopes.contents(response.body), conversation, sent)

    def site_names(self) -> Mapping[str, str]:
        return self._settings.models

    def _probe_call(self, sign_in: SignIn) -> Call:
        return self._call("/users/current", sign_in)

    def _listed(self, answer: Any) -> None:
        """Its list of modes takes a device id that only its page has."""
        if not isinstance(at(answer, "data", "biz_data"), dict):
            raise Refusal("upstream_failure", "its answer does not describe a user")

    def _reader(self, sent: Sent) -> Stream:
        parent = sent.parent or Cursor(conversation_of(sent))
        model_type = None if parent.message else self._settings.models.get(sent.model)
        return Stream(parent, model_type, OwnTools.of(sent))

    async def _generate(self, prompt: Prompt, sign_in: SignIn, gate: Gate) -> AsyncGenerator[Event, None]:
        parent = prompt.cursor
        if parent is None:
            parent = await self._open_conversation(sign_in, gate)
            yield Located(parent)
        call = self._call(_COMPLETION, sign_in, self._body(prompt, parent))
        headers = {**call.headers, "x-ds-pow-response": await self._prove(sign_in, gate)}
        reader = self._reader(as_sent(prompt, parent))
        async with aclosing(self._send(replace(call, headers=headers), reader, gate)) as events:
            async for event in events:
                yield event

    async def _open_conversation(self, sign_in: SignIn, gate: Gate) -> Cursor:
        body = await self._side_call(self._call("/chat_session/create", sign_in, {}), gate, "chat")
        made = envelopes.contents(body)
        ids = {found for each in (at(made, "chat_session", "id"), at(made, "id")) if (found := word(each))}
        if len(ids) != 1:
            gate.record(body)
            raise Refusal("upstream_failure", "the site did not name one new conversation")
        return Cursor(ids.pop())

    async def _prove(self, sign_in: SignIn, gate: Gate) -> str:
        call = self._call("/chat/create_pow_challenge", sign_in, {"target_path": _API + _COMPLETION})
        body = await self._side_call(call, gate)
        try:
            challenge = msgspec.convert(at(envelopes.contents(body), "challenge"), proof.Challenge)
            answer = await proof.solve(challenge)
        except msgspec.ValidationError:
            gate.record(body)
            raise Refusal("upstream_failure", "the site asked for an unknown kind of proof") from None
        except OSError as error:
            raise Refusal("pow_rejected", f"the search could not be started: {error.strerror}") from None
        if answer is None:
            gate.record(body)
            raise Refusal("pow_rejected", "no answer to the site's challenge was found")
        return proof.header(challenge, answer)

    def _body(self, prompt: Prompt, parent: Cursor) -> dict[str, object]:
        return {
            "chat_session_id": parent.conversation,
            "parent_message_id": int(parent.message) if parent.message else None,
            **({} if parent.message else {"model_type": self._settings.models[prompt.model]}),
            "prompt": text_of(prompt.messages),
            "ref_file_ids": [],
            "thinking_enabled": bool(prompt.options.reasons),
            "search_enabled": wants_search(prompt),
            "action": None,
            "preempt": False,
        }

    def _call(self, path: str, sign_in: SignIn, body: object = None) -> Call:
        origin, version = self._settings.origin, self._settings.client_version
        headers = {
            **common_headers(origin, sign_in.credentials),
            "Content-Type": "" if body is None else "application/json",
            "x-client-platform": "web" if version else "",
            "x-client-version": version,
        }
        return Call(origin + _API + path, headers, None if body is None else jsonio.dumps(body))


def build(settings: Settings, context: Context) -> AccountProvider:
    return DeepSeek(settings, context)
