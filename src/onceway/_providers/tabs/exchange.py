"""From the copy of a page's request and response to a provider's events. No I/O."""

from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from onceway._core import ids, jsonio, keys
from onceway._core.events import Event, Finished, Located, Lost, Refused
from onceway._core.prompts import Cursor
from onceway._providers import http
from onceway._providers.account import Sent
from onceway._providers.sites import refusals
from onceway._providers.sites.own_tools import OwnTools
from onceway._providers.sites.reader import NOT_OURS, Reader
from onceway._providers.tabs.asked import Asked, Opening, gist
from onceway._providers.tabs.notes import Note
from onceway._providers.tabs.pages import Page, is_id

_HEADERS = ("cf-mitigated", "x-amzn-waf-action")


class Reply:
    """One response. It ends in a Finished whose chat is known, or in a Refused, or raises Lost."""

    def __init__(self, page: Page, opening: Opening, sent: Sent) -> None:
        self.done = False
        self._page, self._opening, self._parent = page, opening, sent.parent
        own_tools = OwnTools.of(sent).or_search(opening.search)
        accepted = opening.status == 200 and not refusals.is_challenge(opening.headers)
        self._reader: Reader | None = page.reader(opening, own_tools) if accepted else None
        self._error = b""
        self._chat = opening.chat
        self._shown: str | None = None  # the chat in the tab's address
        self._id: str | None = None
        self._told: Cursor | None = None
        self._finished: Finished | None = None

    @property
    def ending(self) -> bool:
        """The outcome is known, so what may still follow is waited for only briefly."""
        return self._reader is None or self._reader.ending or self._reader.done

    def feed(self, data: bytes, shown: str | None) -> Iterator[Event]:
        self._shown = self._shown or shown
        if self._reader is None:
            self._error += data[: http.ERROR_BODY_BYTES - len(self._error)]
        else:
            yield from self._checked(self._reader.feed(data))

    def end(self) -> Iterator[Event]:
        """The body is over. A finished reply may still be waiting for the address to name its chat."""
        if self._reader is not None:
            yield from self._checked(self._reader.close())
            return
        opening = self._opening
        refusal = refusals.of_response(opening.status, opening.headers, self._error, self._page.recognise)
        self.done = True
        yield refusal.event if refusal else Refused("upstream_failure")

    def close(self) -> Iterator[Event]:
        if not self.done:
            yield from self.end()
        if not self.done:
            raise Lost("the page did not say which chat the reply is in")

    def _checked(self, events: Iterable[Event]) -> Iterator[Event]:
        for event in events:
            if isinstance(event, Located):
                self._place(event.cursor)
            elif isinstance(event, Finished):
                self._finished = event
                self._id = self._id or ids.new_id()  # a page always goes on from the last, so any id serves
            else:
                self.done = isinstance(event, Refused)
                yield event
        if self.done or not (chat := self._chat or self._shown):
            return
        if not is_id(chat):
            raise refusals.unknown_shape("a chat's id that is none")
        if (cursor := Cursor(chat, self._id)) != self._told:
            self._told = cursor
            yield Located(cursor)
        if self._finished:
            self.done = True
            yield self._finished

    def _place(self, cursor: Cursor) -> None:
        an_old_reply = cursor.message and cursor == self._parent
        if an_old_reply or self._chat not in (None, cursor.conversation):
            raise Lost(NOT_OURS)
        self._chat = cursor.conversation
        self._id = cursor.message if is_id(cursor.message or "") else None


class Exchange:
    """Takes a tab's notes. Nothing is recorded of a request that is known to be another's."""

    def __init__(self, page: Page, text: str, sent: Sent, record: Callable[[bytes], None]) -> None:
        self.reply: Reply | None = None
        self._page, self._gist, self._sent, self._record = page, gist(text), sent, record
        self._opening: Opening | None = None

    @property
    def requested(self) -> bool:
        return self._opening is not None

    def take(self, note: Note) -> Iterator[Event]:
        if note.request and not self._opening:
            self._opening = self._bound(self._page.asked(note.request.path, note.request.body))
        if note.head and self._opening and not self.reply:
            headers = {name: value for name, value in note.head.headers.items() if name in _HEADERS}
            opening = replace(self._opening, status=note.head.status, headers=headers)
            self._record(jsonio.dumps(opening) + b"\n")
            self.reply = Reply(self._page, opening, self._sent)
        if self.reply is None:
            if note.end:
                raise Lost("the page's request got no answer")
            return
        self._record(note.data)
        yield from self.reply.feed(note.data, self._page.chat_at(note.path))
        if note.end and not self.reply.done:
            yield from self.reply.end()

    def _bound(self, asked: Asked) -> Opening:
        ours = next((text for text in asked.texts or () if gist(text) == self._gist), None)
        if ours is None and asked.texts is not None:
            raise Lost("the page sent another prompt, so its reply was not taken")
        chat = self._sent.parent.conversation if self._sent.parent else asked.chat
        if asked.chat not in (None, chat):
            raise Lost("the page sent the prompt to another chat, so its reply was not taken")
        exact = "" if ours is None else keys.digest_of(ours)
        return Opening(
            gist=self._gist,
            exact=exact,
            chat=chat,
            message=asked.message,
            status=0,
            headers={},
            search=asked.search,
        )


def reread(page: Page, recorded: bytes, sent: Sent) -> list[Event]:
    first, _, body = recorded.partition(b"\n")
    try:
        opening = jsonio.load(first, Opening)
    except ValueError:
        raise refusals.unknown_shape("a record that no tab made") from None
    reply = Reply(page, opening, sent)
    return [*reply.feed(body, sent.located.conversation if sent.located else None), *reply.close()]
