"""Put tool calls together from their deltas.

By the book a delta's index says which call it belongs to. Real servers leave it out, give every call the
same one, repeat or split names, and make up a new id for each delta. So a delta goes on with the call
that its index or id points to, unless it shows that another has begun.
"""

import re
from collections.abc import Collection

from onceway._core.messages import Call
from onceway._wire.chat.extras import merge
from onceway._wire.fields import Json
from onceway._wire.flow import rejoin, utf8_size

Index = int | str | None

_STRUCTURE = re.compile(r'\\.?|["{}\[\]]', re.DOTALL)
_CALL_OVERHEAD = 64  # counted for each call, so that a flood of empty ones meets the size limit too


class _Draft:
    """One call so far."""

    def __init__(self, call_id: str) -> None:
        self.id = call_id
        self.name = ""
        self.pieces: list[str] = []
        self.extras: Json = {}
        # From a delta that may have been the head of the next call, or only noise.
        self.next_id = ""
        self.named_again = False
        self._scanned = self._depth = 0
        self._in_string = self._escaped = self._closed = False

    def closed(self) -> bool:
        """Whether the arguments' outer bracket has closed. Each piece is scanned once at most."""
        for piece in self.pieces[self._scanned :]:
            start, self._escaped = int(self._escaped), False
            for mark in _STRUCTURE.findall(piece, start):
                self._scan(mark)
        self._scanned = len(self.pieces)
        return self._closed

    def _scan(self, mark: str) -> None:
        if mark == "\\":
            self._escaped = True
        elif mark == '"':
            self._in_string = not self._in_string
        elif not self._in_string and mark in "{[":
            self._depth += 1
        elif not self._in_string and mark in "}]":
            self._depth -= 1
            self._closed |= self._depth == 0


class Calls:
    """`offered` are the tools' names, which tell the rest of a name from the name of the next call."""

    def __init__(self, offered: Collection[str] = ()) -> None:
        self.size = 0
        self._offered = offered
        self._drafts: list[_Draft] = []
        self._by_index: dict[Index, _Draft] = {}
        self._by_id: dict[tuple[Index, str], _Draft] = {}

    def __bool__(self) -> bool:
        return bool(self._drafts)

    def add_whole(self, call_id: str, name: str, arguments: str) -> None:
        self._extend(self._open(call_id), name, arguments)

    def add(self, index: Index, call_id: str, name: str, arguments: str) -> None:
        if not (call_id or name or arguments):
            return
        draft = self._pointed_at(index, call_id, name)
        if draft is None:
            draft = self._open(call_id)
        elif call_id or name or draft.named_again:
            if index is not None and call_id and self._repeats(draft, call_id, name, arguments):
                return
            draft = self._settle(draft, call_id, name, arguments)
        self._by_index[index] = self._by_index[None] = draft
        if draft.id:
            self._by_id[index, draft.id] = self._by_id[None, draft.id] = draft
        self._extend(draft, name, arguments)

    def add_extras(self, index: Index, given: Json) -> None:
        """Fields beyond the standard ones, for the call that was last added to."""
        if self._drafts:
            merge((self._by_index.get(index) or self._drafts[-1]).extras, given)

    def whole(self) -> list[tuple[Call, Json]]:
        """Each with its extras."""
        return [
            (Call(each.id, rejoin([each.name]), rejoin(each.pieces)), each.extras) for each in self._drafts
        ]

    def _pointed_at(self, index: Index, call_id: str, name: str) -> _Draft | None:
        draft = self._by_id.get((index, call_id)) or self._by_index.get(index)
        if draft is None and not name:  # a server that counts deltas, not calls
            return self._by_id.get((None, call_id))
        return draft

    def _repeats(self, draft: _Draft, call_id: str, name: str, arguments: str) -> bool:
        """Whether this is the finished call once more, which some servers send as a summary."""
        if (call_id, name) != (draft.id, draft.name) or not arguments.endswith("}"):
            return False
        return draft.closed() and arguments == "".join(draft.pieces)

    def _settle(self, draft: _Draft, call_id: str, name: str, arguments: str) -> _Draft:
        """The call that a delta with an id or a name belongs to: `draft`, or a new one."""
        other_id = bool(call_id and draft.id and call_id != draft.id)
        if name and draft.name and (other_id or draft.next_id or self._is_other_name(draft, name)):
            return self._open(call_id or draft.next_id)
        if (name or other_id or draft.named_again) and arguments.strip() and draft.closed():
            following = self._open(call_id or draft.next_id)
            following.name = draft.name if draft.named_again and not name else ""
            return following
        draft.id = draft.id or call_id
        draft.next_id = call_id if other_id and not arguments else ""
        draft.named_again = bool(name) and not arguments and draft.closed()
        return draft

    def _is_other_name(self, draft: _Draft, name: str) -> bool:
        if name == draft.name or self._goes_on(draft, name):
            return False
        return bool(draft.pieces) or draft.name in self._offered

    def _goes_on(self, draft: _Draft, name: str) -> bool:
        longer = draft.name + name
        return not draft.closed() and any(offered.startswith(longer) for offered in self._offered)

    def _open(self, call_id: str) -> _Draft:
        self._drafts.append(draft := _Draft(call_id))
        self.size += _CALL_OVERHEAD + len(call_id)
        return draft

    def _extend(self, draft: _Draft, name: str, arguments: str) -> None:
        if name and (name != draft.name or (name not in self._offered and self._goes_on(draft, name))):
            draft.name += name
            self.size += len(draft.name)  # what the copy cost, which bounds a name that never ends
        if arguments:
            draft.pieces.append(arguments)
            self.size += utf8_size(arguments)
