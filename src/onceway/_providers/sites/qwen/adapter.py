"""The calls that Qwen's page makes for one reply, and for a new token."""

import uuid
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from dataclasses import replace
from datetime import UTC, datetime
from email.utils import format_datetime
from types import MappingProxyType
from typing import Any

from msgspec import structs

from onceway._core import jsonio
from onceway._core.events import Event, Located
from onceway._core.messages import Message
from onceway._core.prompts import Cursor, Prompt
from onceway._core.shapes import at, number, parsed, word
from onceway._providers.account import AccountProvider, Needs, Sent, text_of
from onceway._providers.protocol import Context, Gate
from onceway._providers.sites.adapter import as_sent, common_headers, conversation_of, names_in, wants_search
from onceway._providers.sites.line import Call, Response
from onceway._providers.sites.own_tools import OwnTools
from onceway._providers.sites.qwen import envelopes
from onceway._providers.sites.qwen.settings import REFRESH_COOKIE, Settings
from onceway._providers.sites.qwen.stream import Stream
from onceway._providers.sites.refusals import Refusal
from onceway._providers.sites.renewal import Offer, RenewingAdapter
from onceway._providers.sites.signins import Credentials, SignIn, is_cookie

_SEARCH_BYTES = 4  # by which the fields of a search are longer


class Qwen(RenewingAdapter):
    _IDENTITY = ("id", "type")
    _ADVICE = MappingProxyType(
        {
            "gateway_challenge": "Passing it in a browser is reported not to let the bridge through. "
            'To work through your own tab, set `transport = "tab"` in the provider\'s table.'
        }
    )

    def __init__(self, settings: Settings, context: Context) -> None:
        super().__init__(settings, context, models=settings.models, recognise=envelopes.recognise)
        self._settings = settings
        self.profile = structs.replace(self.profile, max_escaped_bytes=self._room_in_a_body())

    def needs(self, prompt: Prompt) -> Needs:
        chats = int(prompt.cursor is None)
        return Needs(http=self._renewals() + chats + 1, chats=chats)

    def site_names(self) -> Mapping[str, str]:
        return self._settings.models

    def _probe_call(self, sign_in: SignIn) -> Call:
        return Call(f"{self._settings.origin}/api/v2/models", self._headers(sign_in.credentials))

    def _listed(self, answer: Any) -> list[str]:
        data = at(answer, "data")
        return names_in(data.get("data") if isinstance(data, dict) else data, "id")

    def _reader(self, sent: Sent) -> Stream:
        return Stream(sent.parent or Cursor(conversation_of(sent)), OwnTools.of(sent))

    async def _generate(self, prompt: Prompt, sign_in: SignIn, gate: Gate) -> AsyncGenerator[Event, None]:
        credentials = (await self._fresh(sign_in, gate)).credentials
        parent = prompt.cursor
        if parent is None:
            parent = await self._open_conversation(prompt, credentials, gate)
            yield Located(parent)
        call = self._call("/chat/completions", credentials, self._body(prompt, parent))
        headers = {**call.headers, "X-Accel-Buffering": "no"}
        call = replace(call, headers=headers, query={"chat_id": parent.conversation})
        async with aclosing(self._send(call, self._reader(as_sent(prompt, parent)), gate)) as events:
            async for event in events:
                yield event

    async def _open_conversation(self, prompt: Prompt, credentials: Credentials, gate: Gate) -> Cursor:
        chat = {
            "chatId": "",
            "models": [self._settings.models[prompt.model]],
            "timestamp": int(self._context.clock.now() * 1000),
            "chat_type": "t2t",
            "chat_mode": "normal",
        }
        body = await self._side_call(self._call("/chats/new", credentials, chat), gate, "chat")
        if (made := word(at(parsed(body), "data", "id"))) is None:
            gate.record(body)
            raise Refusal("upstream_failure", "the site did not name a new conversation")
        return Cursor(made)

    def _room_in_a_body(self) -> int:
        """What the longest envelope leaves of a body that stays below the limit."""
        parent, nothing = Cursor(str(uuid.uuid4()), str(uuid.uuid4())), (Message.of("user", ""),)
        bodies = (self._body(Prompt(model=name, messages=nothing), parent) for name in self._settings.models)
        return self._settings.max_body_bytes - max(len(jsonio.dumps(body)) for body in bodies) - _SEARCH_BYTES

    def _body(self, prompt: Prompt, parent: Cursor) -> dict[str, object]:
        model, now = self._settings.models[prompt.model], int(self._context.clock.now())
        chat_type = "search" if wants_search(prompt) else "t2t"
        message = {
            "fid": str(uuid.uuid4()),
            "role": "user",
            "content": text_of(prompt.messages),
            "parent_id": parent.message,
            "parentId": parent.message,
            "childrenIds": [],
            "models": [model],
            "model": "",
            "chat_type": chat_type,
            "sub_chat_type": chat_type,
            "user_action": "chat",
            "timestamp": now,
            "feature_config": {
                "thinking_enabled": bool(prompt.options.reasons),
                "auto_thinking": False,
                "auto_search": wants_search(prompt),
                "output_schema": "phase",
                "research_mode": "normal",
            },
        }
        return {
            "stream": True,
            "version": "2.1",
            "incremental_output": True,
            "chat_id": parent.conversation,
            "chatId": parent.conversation,
            "chat_mode": "normal",
            "model": model,
            "parent_id": parent.message,
            "parentId": parent.message or "",
            "timestamp": now,
            "messages": [message],
        }

    def _renewal(self, credentials: Credentials) -> Call:
        headers = {
            **self._headers(credentials),
            "Authorization": "",
            "x-request-origin": self._settings.origin,
            "Timezone": _local_time(self._context.clock.now()),
        }
        return Call(self._settings.renewal_url, headers)

    def _offer(self, response: Response, old: Credentials) -> Offer:
        data = at(parsed(response.body), "data")
        cookies = {
            **old.cookies,
            **{name: each for name, each in response.cookies.items() if is_cookie(name, each)},
        }
        return Offer(
            token=at(data, "access_token"),
            refresh_token=cookies.pop(REFRESH_COOKIE, None) or at(data, "refresh_token"),
            cookies={name: value for name, value in cookies.items() if value},
            expires_at=number(at(data, "expires_at")),
        )

    def _call(self, path: str, credentials: Credentials, body: object) -> Call:
        headers = {**self._headers(credentials), "Content-Type": "application/json"}
        return Call(f"{self._settings.origin}/api/v2{path}", headers, jsonio.dumps(body))

    def _headers(self, credentials: Credentials) -> dict[str, str]:
        headers = common_headers(self._settings.origin, credentials)
        refresh = f"{REFRESH_COOKIE}={credentials.refresh_token}" if credentials.refresh_token else ""
        return {
            **headers,
            "Cookie": "; ".join(part for part in (headers["Cookie"], refresh) if part),
            "Accept": "application/json",
            "Accept-Language": "en-US,en;q=0.9",
            "source": "web",
            "Version": self._settings.client_version,
            "X-Request-Id": str(uuid.uuid4()),
        }


def _local_time(now: float) -> str:
    """As JavaScript writes it. The mail format has the English names whatever the locale."""
    weekday, day, month, year, time, zone = format_datetime(
        datetime.fromtimestamp(now, UTC).astimezone()
    ).split()
    return f"{weekday.rstrip(',')} {month} {day} {year} {time} GMT{zone}"


def build(settings: Settings, context: Context) -> AccountProvider:
    return Qwen(settings, context)
