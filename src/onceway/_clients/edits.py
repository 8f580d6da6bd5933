"""Put our keys into a user's file, and take only those out again.

A record beside the file says what each key held before. A key that someone has changed since is theirs.
"""

import codecs
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from onceway._clients import diffs
from onceway._clients.changes import Change, own_file, read
from onceway._clients.documents import Document, Key, Unfit, is_names
from onceway._core.errors import Problem
from onceway._core.keys import digest

KEEP = object()  # as a wanted value: leave the key as it is, and remember what it held before
_NAMES_A_MODEL = re.compile(r"(?:\w+_)?model(?:_provider|_reasoning_effort)?|fallbackModel", re.IGNORECASE)


class _Setting(Struct):
    key: Key
    before: Any
    written: Any


class _Record(Struct):
    settings: list[_Setting] = []
    made: list[Key] = []  # tables that were not there
    original: bytes | None = None
    # The digest of the file, for as long as nobody else has changed it since `original`.
    untouched: str = ""


@dataclass(frozen=True)
class SettingsFile:
    path: Path
    parse: Callable[[str], Document]  # is given text without a byte order mark
    blank: str = ""  # what a file that is not there starts as
    # Keys that go on undo whoever wrote them, if the value passes: our provider, or a model of it.
    ours: Mapping[Key, Callable[[Any], bool]] = field(default_factory=dict)
    # Keys that set-up leaves alone, and what the client's menu may save there. On undo such a choice goes.
    menu: Mapping[Key, Sequence[str]] = field(default_factory=dict)
    advice: str = "Put that right, and run the command again."

    def get(self, key: Key) -> Any:
        with self._opened(read(self.path)) as document:
            return document.get(key)

    def wrote(self, key: Key) -> bool:
        """Whether the key's present value is set-up's, and not the user's."""
        settings = (self._record() or _Record()).settings
        return any(setting.key == key and setting.written == self.get(key) for setting in settings)

    def with_menu(self, key: Key, names: Sequence[str]) -> "SettingsFile":
        """The client's menu saves its choice under `key`. If that is a model of ours, it goes on undo too.

        Where set-up never wrote the key, the user had that name before, for a provider of their own.
        """
        record = self._record()
        if record is None or all(setting.key != key for setting in record.settings):
            return self
        return replace(self, ours={**self.ours, key: names.__contains__})

    def edit(self, wanted: Mapping[Key, Any]) -> list[Change]:
        """Keys of an earlier run that are no longer wanted are taken out. None removes a user's key."""
        before, record = read(self.path), self._record()
        record = record or _Record(original=before, untouched=digest(before or b""))
        with self._opened(before) as document:
            self._claim_menu(document, record)
            earlier = self._public(document, record)
            _withdraw(document, record, keep=wanted)
            for key, value in wanted.items():
                if value is not KEEP:
                    _put(document, record, key, value, self.ours.get(key))
            after = encoded(document.text(), before)
            public = earlier | self._public(document, record)
        change = Change(self.path, before, after, users=True, public=public)
        if after == before:
            return [change]
        record.untouched = digest(after) if record.untouched == digest(before or b"") else ""
        return [own_file(self._record_path, msgspec.json.encode(record)), change]

    def assign(self, values: Mapping[Key, Any]) -> Change:
        """With no record and no backup, for putting back the user's own values."""
        before = read(self.path)
        with self._opened(before) as document:
            changed = {key: value for key, value in values.items() if document.get(key) != value}
            for key, value in changed.items():
                _assign(document, key, value)
            return Change(self.path, before, encoded(document.text(), before) if changed else before)

    def undo(self) -> list[Change]:
        before, record = read(self.path), self._record() or _Record()
        with self._opened(before) as document:
            public = self._public(document, record)
            if before is None or record.untouched == digest(before):
                after = before and record.original
            else:
                self._claim(document, record)
                self._claim_menu(document, record)
                _withdraw(document, record, keep={})
                after = encoded(document.text(), before)
        return [
            Change(self.path, before, after, users=True, public=public),
            own_file(self._record_path, None),
        ]

    def _public(self, document: Document, record: _Record) -> frozenset[str]:
        """What set-up has written, and the models that the user chose before and since."""
        written = {setting.key: _added(setting) for setting in record.settings}
        choices = [each for each in record.settings if _NAMES_A_MODEL.fullmatch(each.key[-1])]
        models = [model for each in choices for model in (each.before, document.get(each.key))]
        return diffs.words(
            [self.blank, [*self.ours], written, [each for each in models if isinstance(each, str)]]
        )

    def _claim(self, document: Document, record: _Record) -> None:
        for key, passes in self.ours.items():
            if (value := document.get(key)) is not None and passes(value):
                _setting(record, key, None).written = value

    def _claim_menu(self, document: Document, record: _Record) -> None:
        for key, choices in self.menu.items():
            if record.settings and (value := document.get(key)) in choices:
                with self._opened(record.original) as original:
                    _setting(record, key, original.get(key)).written = value

    @contextmanager
    def _opened(self, data: bytes | None) -> Iterator[Document]:
        try:
            yield self.parse(self.blank if data is None else decoded(data))
        except Unfit as unfit:
            raise Problem(
                f"{self.path} cannot be used: {unfit}. Nothing was written. {self.advice}"
            ) from None

    @property
    def _record_path(self) -> Path:
        return self.path.with_name(f"{self.path.name}.onceway-undo")

    def _record(self) -> _Record | None:
        data = read(self._record_path)
        try:
            return None if data is None else msgspec.json.decode(data, type=_Record)
        except (msgspec.DecodeError, UnicodeError):
            raise Problem(f"{self._record_path} is damaged. Remove it, and run the command again.") from None


def _added(setting: _Setting) -> Any:
    """A list that set-up extends still holds the user's own entries."""
    if is_names(setting.written) and is_names(setting.before):
        return [name for name in setting.written if name not in setting.before]
    return setting.written


def _put(
    document: Document, record: _Record, key: Key, value: Any, ours: Callable[[Any], bool] | None
) -> None:
    current = document.get(key)
    if current == value:
        return
    setting = _setting(record, key, current)
    if setting.written != current and not (current is not None and ours and ours(current)):
        setting.before = current  # the user's later choice is the one to come back to
    setting.written = value
    tables = (key[:length] for length in range(1, len(key)))
    record.made += [table for table in tables if document.get(table) is None and table not in record.made]
    _assign(document, key, value)


def _setting(record: _Record, key: Key, current: Any) -> _Setting:
    for setting in record.settings:
        if setting.key == key:
            return setting
    record.settings.append(_Setting(key, current, current))
    return record.settings[-1]


def _withdraw(document: Document, record: _Record, keep: Mapping[Key, Any]) -> None:
    for setting in reversed(record.settings):
        if setting.key not in keep:
            _take_back(document, setting)
    record.settings = [setting for setting in record.settings if setting.key in keep]
    for table in sorted(record.made, key=len, reverse=True):
        if document.get(table) in ({}, []):
            document.delete(table)
    record.made = [table for table in record.made if document.get(table) is not None]


def _take_back(document: Document, setting: _Setting) -> None:
    """From a list of names that the user has since changed, only our own change is taken back."""
    current, before = document.get(setting.key), setting.before or []
    if current == setting.written:
        _assign(document, setting.key, setting.before)
    elif all(map(is_names, (current, setting.written, before))):
        kept = [name for name in current if name in before or name not in setting.written]
        document.set(setting.key, kept + [name for name in before if name not in (*setting.written, *kept)])


def _assign(document: Document, key: Key, value: Any) -> None:
    if value is not None:
        document.set(key, value)
    elif document.get(key) is not None:
        document.delete(key)


def decoded(data: bytes) -> str:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeError:
        raise Unfit("it is not saved as UTF-8") from None
    return text.replace(_line_end(data), "\n")


def encoded(text: str, like: bytes | None) -> bytes:
    like = like or b""
    mark = codecs.BOM_UTF8 if like.startswith(codecs.BOM_UTF8) else b""
    return mark + text.replace("\n", _line_end(like)).encode()


def _line_end(data: bytes) -> str:
    """Mixed line ends count as line feeds, and stay as they are."""
    if b"\n" not in data:
        return "\r" if b"\r" in data else "\n"
    return "\r\n" if data.count(b"\n") == data.count(b"\r\n") else "\n"
