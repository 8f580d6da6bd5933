"""What every site's adapter does in the same way."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Iterable, Mapping, Sequence
from contextlib import aclosing
from types import MappingProxyType
from typing import Any, Literal, cast

from msgspec.structs import replace

from onceway._core import keys, limits
from onceway._core.events import Event, Finished, Lost, Refused
from onceway._core.prompts import Cursor, Prompt
from onceway._core.shapes import at, parsed, word
from onceway._providers.account import Needs, Sent, scrubbed, text_of
from onceway._providers.protocol import Context, Gate, Model, Profile
from onceway._providers.sites import refusals
from onceway._providers.sites.line import Call, Line
from onceway._providers.sites.reader import Reader
from onceway._providers.sites.refusals import Recognise, Refusal
from onceway._providers.sites.signins import Credentials, SignIn, SignInFile
from onceway._providers.sites.site import SiteSettings


class Adapter(ABC):
    _ADVICE: Mapping[str, str] = MappingProxyType({})  # by code, in place of the usual
    _EXPERIMENTAL = False

    def __init__(
        self,
        settings: SiteSettings,
        context: Context,
        *,
        models: Iterable[str],
        recognise: Recognise,
    ) -> None:
        self.profile = Profile(prompt_format=settings.tools, decode_text=True, memory="tree")
        self._models = tuple(Model(name, experimental=self._EXPERIMENTAL) for name in models)
        self._context, self._recognise = context, recognise
        self._file = SignInFile(context.home, context.name, settings.kind)
        self._line = Line(context, settings.origin, recognise)
        self._used: list[str] = []  # the latest request's secrets, which a new sign-in may have replaced

    @abstractmethod
    def needs(self, prompt: Prompt) -> Needs: ...

    @abstractmethod
    def _reader(self, sent: Sent) -> Reader: ...

    @abstractmethod
    def _generate(self, prompt: Prompt, sign_in: SignIn, gate: Gate) -> AsyncGenerator[Event, None]:
        """May raise Refusal."""

    @abstractmethod
    def _probe_call(self, sign_in: SignIn) -> Call:
        """One that changes nothing."""

    @abstractmethod
    def _listed(self, answer: Any) -> list[str] | None:
        """The site's names for its models, if that call's answer has them. May raise Refusal."""

    @abstractmethod
    def site_names(self) -> Mapping[str, str]:
        """The site's name for each model that is configured."""

    async def probe(self, gate: Gate) -> Refused | list[str] | None:
        """Make the one counted call of a probe."""
        try:
            call = self._probe_call(self._sign_in())
            await gate.spend("http")
            response = await self._line.side_call(call, limits.REPLY_BYTES)
            return self._listed(parsed(response.accepted()))
        except Refusal as refusal:
            return cast(Refused, self._scrubbed(refusal.event))

    def refusal_in(self, status: int, body: bytes) -> Refused | None:
        """Of a recorded answer. Raises Lost as a live one would."""
        refusal = refusals.of_response(status, {}, body, self._recognise)
        return refusal.event if refusal else None

    async def start(self) -> None:
        """A missing sign-in does not stop the bridge: `login` can follow at any time."""
        self._line.start()

    async def close(self) -> None:
        await self._line.close()

    async def models(self) -> Sequence[Model]:
        return self._models

    def owner(self) -> str | None:
        sign_in = self._file.read()
        return sign_in.owner.id if sign_in else None

    def identity(self) -> list[str]:
        """What the saved sign-in holds besides its secrets, which a bug report is better without."""
        if (sign_in := self._file.read()) is None:
            return []
        return list(filter(None, (sign_in.credentials.account, *sign_in.credentials.cookies.values())))

    def secrets(self) -> Sequence[str]:
        sign_in = self._file.read()
        return list(dict.fromkeys([*self._used, *(sign_in.credentials.secrets() if sign_in else ())]))

    async def generate(self, prompt: Prompt, gate: Gate) -> AsyncGenerator[Event, None]:
        text = text_of(prompt.messages)
        try:
            async with aclosing(self._generate(prompt, self._sign_in(), gate)) as events:
                async for event in events:
                    yield self._scrubbed(event, text)
        except Refusal as refusal:
            yield self._scrubbed(refusal.event, text)

    def reread(self, recorded: bytes, sent: Sent) -> Sequence[Event]:
        return [self._scrubbed(event) for event in self._reader(sent).read(recorded)]

    def _sign_in(self) -> SignIn:
        """One sign-in serves a whole request, whatever is saved meanwhile."""
        if (sign_in := self._file.read()) is None:
            raise Refusal("login_required")
        self._used = sign_in.credentials.secrets()
        return sign_in

    async def _side_call(self, call: Call, gate: Gate, counted: Literal["http", "chat"] = "http") -> bytes:
        await gate.spend(counted)
        response = await self._line.side_call(call)
        if response.refusal:
            gate.record(response.body)
        return response.accepted()

    async def _send(self, call: Call, reader: Reader, gate: Gate) -> AsyncGenerator[Event, None]:
        await gate.send(call.body or b"")
        async with aclosing(self._line.generate(call, reader, gate)) as events:
            async for event in events:
                yield event

    def _scrubbed(self, event: Event, prompt: str = "") -> Event:
        if isinstance(event, Refused):
            event = replace(event, advice=self._ADVICE.get(event.code))
        return scrubbed(event, [*self.secrets(), prompt]) if isinstance(event, Refused | Finished) else event


def common_headers(origin: str, credentials: Credentials) -> dict[str, str]:
    """The browser is named only if the sign-in came from it."""
    return {
        "Authorization": f"Bearer {credentials.token}",
        "User-Agent": credentials.user_agent or "onceway",
        "Cookie": "; ".join(f"{name}={value}" for name, value in credentials.cookies.items()),
        "Origin": origin,
        "Referer": f"{origin}/",
        "Accept-Encoding": "identity",  # compression would hold a stream back
    }


def names_in(entries: Any, *fields: str) -> list[str]:
    """Of a site's list of models."""
    if not isinstance(entries, list):
        raise Refusal("upstream_failure", "its answer is not a list of models")
    names = (word(at(entry, field)) for entry in entries for field in fields)
    return list(dict.fromkeys(filter(None, names)))


def as_sent(prompt: Prompt, parent: Cursor | None) -> Sent:
    digest, search = keys.digest_of(text_of(prompt.messages)), wants_search(prompt)
    return Sent(prompt.model, digest, parent, parent, tools_in_text=prompt.tools_in_text, search=search)


def conversation_of(sent: Sent) -> str:
    """For a site on which the conversation is there before the generation."""
    if (cursor := sent.parent or sent.located) is None:
        raise Lost("the record does not say which conversation the reply is in")
    return cursor.conversation


def wants_search(prompt: Prompt) -> bool:
    return prompt.options.search is True
