"""What a tab says to the bridge. A page can shape all of it but the key, so none of it is trusted."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Short = Annotated[str, Meta(max_length=2048)]
# What keeps a tab from sending. It waits for the first four to pass, and gives up at the others.
Hitch = Literal["editor", "button", "observer", "challenge", "draft", "attachment", "altered", "place"]


class Head(Struct, frozen=True):
    status: int
    headers: dict[Short, Short] = {}


class Request(Struct, frozen=True):
    path: Short
    body: bytes


class Note(Struct, frozen=True, kw_only=True):
    origin: Short
    ticket: Short = ""  # of a tab that the person has handed over. It outlives the page.
    document: Short = ""  # new with each load of a page
    path: Short = ""
    job: Short = ""
    lease: Short = ""
    hitch: Hitch | None = None
    # A copy of the page's own exchange, in this order, over any number of notes.
    number: int = 0
    request: Request | None = None
    head: Head | None = None
    data: bytes = b""
    end: bool = False
