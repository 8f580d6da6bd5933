"""A provider whose generations a tab makes."""

import re
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import aclosing

from msgspec.structs import replace

from onceway._core.events import Event, Lost, Refused
from onceway._core.prompts import Prompt
from onceway._providers import recording
from onceway._providers.account import Needs, Sent, scrubbed, text_of, thinking_as_asked
from onceway._providers.allowance import AccountSettings
from onceway._providers.protocol import Context, Gate, Model, Profile
from onceway._providers.sites.adapter import as_sent
from onceway._providers.sites.line import TRAILER_SECONDS
from onceway._providers.tabs import exchange, pages
from onceway._providers.tabs.exchange import Exchange
from onceway._providers.tabs.hub import Hub
from onceway._providers.tabs.job import Job
from onceway._providers.tabs.notes import Note

_UNTYPABLE = re.compile("[\0\ud800-\udfff]")
_NO_CHAT = Refused("chat_missing", "the chat may be deleted, or the tab signed out or in another account")
_HITCHES: dict[str | None, Refused] = {
    None: Refused("tab_missing"),
    "draft": Refused("tab_draft"),
    "attachment": Refused("tab_attachment"),
    "challenge": Refused("gateway_challenge", "the page shows a check for a person"),
    "editor": Refused("tab_changed", "the page shows no editor that the script knows"),
    "button": Refused("tab_changed", "the page shows no usable send button"),
    "altered": Refused("tab_changed", "the editor did not keep the prompt as it was written"),
    "place": Refused("tab_changed", "the page for a new chat led somewhere else"),
    "observer": Refused("tab_changed", "the observer script is not running in the page"),
}


class TabProvider:
    def __init__(self, settings: AccountSettings, context: Context) -> None:
        self.profile = Profile(
            prompt_format=settings.tools,
            decode_text=True,
            memory="linear",
            counts_http=False,
            in_browser=True,
        )
        self.layout = pages.layout_of(settings)
        self.hub = Hub(context.clock)
        self._kind, self._page, self._context = settings.kind, pages.PAGES[settings.kind], context

    async def start(self) -> None:
        """A tab can follow at any time."""

    async def close(self) -> None:
        """Its hub may have passed to the adapter that replaces it. The server closes the hubs."""

    async def models(self) -> Sequence[Model]:
        return (Model(self._kind),)

    def secrets(self) -> Sequence[str]:
        """The sign-in stays in the browser."""
        return ()

    def owner(self) -> str:
        """The bridge cannot see the account. Another one's tab just fails to open the earlier chats."""
        return f"tab:{self.layout.site}"

    def needs(self, prompt: Prompt) -> Needs:
        return Needs(http=0, chats=int(prompt.cursor is None))

    async def generate(self, prompt: Prompt, gate: Gate) -> AsyncGenerator[Event, None]:
        given = text_of(prompt.messages)
        text = _UNTYPABLE.sub("\ufffd", re.sub("\r\n?", "\n", given))
        chat = prompt.cursor.conversation if prompt.cursor else None
        with self.hub.offering(text, chat) as job:
            if not await job.prepared():
                yield _NO_CHAT if chat and job.hitch == "place" else _HITCHES[job.hitch]
                return
            await gate.send(text.encode(), list(_notes(prompt, rewritten=text != given)))
            if not job.grant():
                yield _HITCHES[None]
                return
            recording.begin("TAB", "-", job)
            sent = as_sent(prompt, prompt.cursor)
            copy = Exchange(self._page, text, sent, lambda data: gate.record(recording.heard(job, data)))
            async with aclosing(self._follow(job, copy)) as events:
                async for event in events:
                    yield _for_the_engine(thinking_as_asked(event, prompt), text)

    def reread(self, recorded: bytes, sent: Sent) -> Sequence[Event]:
        events = exchange.reread(self._page, recorded, sent)
        return [_for_the_engine(event) for event in events]

    async def _follow(self, job: Job, copy: Exchange) -> AsyncGenerator[Event, None]:
        clock = self._context.clock
        unsent, trailer = clock.call_later(self._page.send_seconds, job.interrupt), None
        try:
            while isinstance(note := await job.note(), Note):
                for event in copy.take(note):
                    yield event
                if copy.requested:
                    unsent.cancel()
                if copy.reply and copy.reply.done:
                    return
                if copy.reply and copy.reply.ending and trailer is None:
                    trailer = clock.call_later(TRAILER_SECONDS, job.interrupt)
        finally:
            for timer in filter(None, (unsent, trailer)):
                timer.cancel()
        if note and not (copy.reply and copy.reply.ending):
            raise note
        if copy.reply is None:
            why = (
                "asked for a check that only a person can pass"
                if job.hitch
                else "made no request that was seen"
            )
            raise Lost(f"the page was told to send, and {why}")
        for event in copy.reply.close():
            yield event


def _notes(prompt: Prompt, *, rewritten: bool) -> Iterator[str]:
    if rewritten:
        yield "line ends became LF, and characters that no editor holds became U+FFFD"
    yield from (f"ignored `{name}`: the tab's own switches count" for name in prompt.options.terms)


def _for_the_engine(event: Event, prompt: str = "") -> Event:
    """No `login` cures a tab that is signed out."""
    if isinstance(event, Refused) and event.code == "session_expired":
        event = replace(event, code="tab_signed_out")
    return scrubbed(event, [prompt])


def build(settings: AccountSettings, context: Context) -> TabProvider:
    return TabProvider(settings, context)
