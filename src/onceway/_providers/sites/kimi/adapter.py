"""The call that Kimi's page makes for one reply, and the one for a new token."""

from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from typing import Any

from onceway._core import jsonio
from onceway._core.events import Event
from onceway._core.prompts import Prompt
from onceway._core.shapes import at, parsed
from onceway._providers.account import AccountProvider, Needs, Sent, text_of
from onceway._providers.protocol import Context, Gate
from onceway._providers.sites.adapter import as_sent, common_headers, names_in, wants_search
from onceway._providers.sites.kimi import errors, frames
from onceway._providers.sites.kimi.settings import AUTH_ORIGINS, NO_EFFORT, Settings, SiteModel
from onceway._providers.sites.kimi.stream import Stream
from onceway._providers.sites.line import Call, Response
from onceway._providers.sites.own_tools import OwnTools
from onceway._providers.sites.renewal import Offer, RenewingAdapter
from onceway._providers.sites.signins import Credentials, SignIn

_CHAT = "/apiv2/kimi.gateway.chat.v1.ChatService/Chat"
_MODELS = "/apiv2/kimi.gateway.config.v1.ConfigService/GetAvailableModels"
_RENEWAL = "/api/account.gateway.v1.AuthService/RefreshToken"


class Kimi(RenewingAdapter):
    _IDENTITY = ("sub", "iss", "app_id")
    _EXPERIMENTAL = True

    def __init__(self, settings: Settings, context: Context) -> None:
        super().__init__(settings, context, models=settings.models, recognise=errors.recognise)
        self._settings = settings

    def needs(self, prompt: Prompt) -> Needs:
        """The generation itself opens the conversation, so no side call spends that chat."""
        return Needs(http=self._renewals() + 1, chats=int(prompt.cursor is None))

    def site_names(self) -> Mapping[str, str]:
        return {name: each.model for name, each in self._settings.models.items()}

    def _probe_call(self, sign_in: SignIn) -> Call:
        headers = {**self._headers(sign_in.credentials), "Content-Type": "application/json"}
        return Call(self._origin(sign_in.credentials) + _MODELS, headers, b"{}")

    def _listed(self, answer: Any) -> list[str]:
        """It is not known which of the two a request names."""
        return names_in(at(answer, "availableModels"), "id", "key")

    def _reader(self, sent: Sent) -> Stream:
        if (model := self._settings.models.get(sent.model)) is None:
            return Stream(sent, None, OwnTools.of(sent))
        return Stream(sent, model.model, OwnTools.of(sent), scenario=model.scenario)

    async def _generate(self, prompt: Prompt, sign_in: SignIn, gate: Gate) -> AsyncGenerator[Event, None]:
        credentials = (await self._fresh(sign_in, gate)).credentials
        headers = {**self._headers(credentials), "Content-Type": "application/connect+json"}
        body = frames.frame(jsonio.dumps(_body(prompt, self._settings.models[prompt.model])))
        call = Call(self._origin(credentials) + _CHAT, headers, body)
        reader = self._reader(as_sent(prompt, prompt.cursor))
        async with aclosing(self._send(call, reader, gate)) as events:
            async for event in events:
                yield event

    def _renewal(self, credentials: Credentials) -> Call:
        origin = self._settings.auth_origin(self._origin(credentials), AUTH_ORIGINS)
        headers = {**self._headers(credentials), "Authorization": "", "Content-Type": "application/json"}
        return Call(origin + _RENEWAL, headers, jsonio.dumps({"refresh_token": credentials.refresh_token}))

    def _offer(self, response: Response, old: Credentials) -> Offer:
        pair = parsed(response.body)
        return Offer(at(pair, "accessToken"), at(pair, "refreshToken"), cookies={})

    def _origin(self, credentials: Credentials) -> str:
        signed_in_at = credentials.origin or ""
        return signed_in_at if signed_in_at in self._settings.origins else self._settings.origin

    def _headers(self, credentials: Credentials) -> dict[str, str]:
        version = self._settings.client_version
        return {
            **common_headers(self._origin(credentials), credentials),
            "Connect-Protocol-Version": "1",
            "x-msh-platform": "web" if version else "",
            "x-msh-version": version,
        }


def _body(prompt: Prompt, model: SiteModel) -> dict[str, object]:
    message = {
        "role": "user",
        "scenario": model.scenario,
        "blocks": [{"text": {"content": text_of(prompt.messages)}}],
        "parent_id": prompt.cursor.message if prompt.cursor else None,
    }
    thinking = prompt.options.reasons
    options = {
        "model": model.model,
        "thinking": thinking is not False,
        "reasoning_effort": _effort(model, thinking),
        "enable_plugin": False,
        "context_length": model.context_length,
    }
    return _given(
        chat_id=prompt.cursor.conversation if prompt.cursor else "",
        scenario=model.scenario,
        tools=[{"type": "TOOL_TYPE_SEARCH", "search": {}}] if wants_search(prompt) else [],
        message=_given(**message),
        options=_given(**options),
        kimiplus_id=model.kimiplus_id,
    )


def _effort(model: SiteModel, thinking: bool | None) -> str:
    if thinking and model.reasoning_effort == NO_EFFORT:
        return "REASONING_EFFORT_LOW"
    return NO_EFFORT if thinking is False else model.reasoning_effort


def _given(**fields: object) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value is not None}


def build(settings: Settings, context: Context) -> AccountProvider:
    return Kimi(settings, context)
