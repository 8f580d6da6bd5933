"""What differs from site to site: one entry here, and a parser."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from msgspec import Struct
from msgspec.structs import replace

from onceway._core.prompts import Cursor
from onceway._core.settings import ProviderSettings
from onceway._providers.account import Sent
from onceway._providers.sites.kimi import errors as kimi_errors
from onceway._providers.sites.kimi import stream as kimi
from onceway._providers.sites.own_tools import OwnTools
from onceway._providers.sites.qwen import envelopes as qwen_errors
from onceway._providers.sites.qwen import stream as qwen
from onceway._providers.sites.reader import Reader
from onceway._providers.sites.refusals import Recognise, unknown_shape
from onceway._providers.tabs import asked, errors, glm, grok, mistral
from onceway._providers.tabs.asked import Asked, Opening

_ID = r"([A-Za-z0-9_-]{1,128})"


class Layout(Struct, frozen=True, kw_only=True):
    """What the userscripts are told. A pattern matches a whole path, in Python and in JavaScript."""

    site: str
    origins: tuple[str, ...]
    home: str = "/"
    homes: str = "/"  # the pattern of a page that starts a new chat
    chat: str = "/c/"  # a chat's path, before its id
    chats: str = "/c/"  # the pattern of that
    editor: str
    send: str  # "enter", "submit", or the selector of a button
    requests: str  # the pattern of the request that makes a generation
    socket: str | None = None  # the pattern of a WebSocket that can carry one,
    socket_asks: str | None = None  # and the word in the frame that starts it


@dataclass(frozen=True, kw_only=True)
class Page:
    layout: Layout
    asked: Callable[[str, bytes], Asked]  # from a request's path and body
    reader: Callable[[Opening, OwnTools], Reader]
    recognise: Recognise = errors.recognise
    send_seconds: float = 20  # from the press to the page's request

    def chat_at(self, path: str) -> str | None:
        found = re.fullmatch(f"{self.layout.chats}{_ID}/?", path)
        return found[1] if found else None


def is_id(text: str) -> bool:
    """An id goes into the store, and into the address that a tab is sent to."""
    return bool(re.fullmatch(_ID, text))


def _kimi(opening: Opening, own_tools: OwnTools) -> Reader:
    parent = Cursor(opening.chat) if opening.chat else None
    return kimi.Stream(Sent("", opening.exact, parent, None), None, own_tools)


def _qwen(opening: Opening, own_tools: OwnTools) -> Reader:
    if opening.chat is None:
        raise unknown_shape("a request without a chat")
    return qwen.Stream(Cursor(opening.chat), own_tools)


PAGES = {
    "glm-web": Page(
        layout=Layout(
            site="glm",
            origins=("https://chat.z.ai",),
            editor="#chat-input",
            send="enter",
            requests="/api/(?:v2/)?chat/completions",
        ),
        asked=asked.in_messages,
        reader=glm.Stream,
        send_seconds=60,  # the page runs a check of its own first
    ),
    "grok-web": Page(
        layout=Layout(
            site="grok",
            origins=("https://grok.com",),
            editor="form[data-composer=true] "
            ":is(.query-bar-editor[contenteditable=true], textarea[aria-label])",
            send="submit",
            requests="/rest/app-chat/conversations/(?:new|[^/]+/responses)",
            socket="/ws/mgw(?:/.*)?",
            socket_asks='"response.create"',
        ),
        asked=asked.of_grok,
        reader=grok.Stream,
    ),
    "mistral-web": Page(
        layout=Layout(
            site="mistral",
            origins=("https://chat.mistral.ai",),
            home="/work",
            homes="/(?:chat|work|code)/?",
            chat="/work/",
            chats="/(?:chat|work|code)/",
            editor=".ProseMirror[contenteditable=true]",
            send="enter",
            requests="/api/chat",
        ),
        asked=asked.of_mistral,
        reader=mistral.Stream,
    ),
    "kimi-web": Page(
        layout=Layout(
            site="kimi",
            origins=("https://www.kimi.com", "https://www.kimi.ai"),
            chat="/chat/",
            chats="/chat/",
            editor=".chat-input-editor[contenteditable=true]",
            send=".send-button-container",
            requests=r"/apiv2/kimi\.gateway\.chat\.v1\.ChatService/Chat",
        ),
        asked=asked.of_kimi,
        reader=_kimi,
        recognise=kimi_errors.recognise,
    ),
    "qwen-web": Page(
        layout=Layout(
            site="qwen",
            origins=("https://chat.qwen.ai",),
            editor="textarea.message-input-textarea",
            send=".message-input-right-button-send button.send-button",
            requests="/api/v2/chat/completions",
        ),
        asked=asked.in_messages,
        reader=_qwen,
        recognise=qwen_errors.recognise,
    ),
}


def layout_of(settings: ProviderSettings) -> Layout:
    """With the provider's `base_url` in place of the site's own origins."""
    layout = PAGES[settings.kind].layout
    return replace(layout, origins=getattr(settings, "origins", ()) or layout.origins)
