"""A patch file as a document. A key starts with a row's id, or with INSERT and the id of an added entry.

Of several rows for one id, Harness takes each field from the last that has it, and so do we.
"""

from typing import Any

from onceway._clients.agents import PROVIDER
from onceway._clients.documents import Key, Unfit
from onceway._clients.harness.yaml_text import Place, YamlText

INSERT = "insert"
# The entries for our provider, in a list that may hold others too.
POLICIES: Key = ("compaction-basic", "config", "modelPolicies", PROVIDER)


class Patch:
    def __init__(self, text: str) -> None:
        self._yaml = YamlText(text)
        rows = self._yaml.get(())
        if rows is not None and not (isinstance(rows, list) and all(isinstance(row, dict) for row in rows)):
            raise Unfit("it is not a list of rows, each a mapping")

    def get(self, key: Key) -> Any:
        if key == POLICIES:
            return [self._yaml.get(place) for place in self._policies()] or None
        if not (place := self._place(key)):
            return None
        value = self._yaml.get(place)
        return {name: value[name] for name in value if name not in ("id", "name")} if len(key) == 1 else value

    def set(self, key: Key, value: Any) -> None:
        if key == POLICIES and self.get(key[:-1]) not in (None, self.get(key)):
            self.delete(key)
            self._yaml.extend(self._place(key[:-1]), value)
        elif key == POLICIES:
            self.set(key[:-1], value)
        elif key[0] == INSERT:
            self._insert(key, value)
        else:
            if not self._place(key):
                self._yaml.extend((), [{"id": key[0]}])
            self._yaml.set(self._place(key), value)

    def delete(self, key: Key) -> None:
        if key == POLICIES and self.get(key[:-1]) == self.get(key):
            self.set(key[:-1], [])
        elif key == POLICIES:
            for place in reversed(self._policies()):
                self._yaml.delete(place)
        else:
            place = self._place(key)
            alone = key[0] == INSERT and len(self._yaml.get(place[:-1])) == 1
            self._yaml.delete(place[:1] if alone else place)

    def text(self) -> str:
        return self._yaml.text

    def _insert(self, key: Key, entry: dict[str, Any]) -> None:
        if not (place := self._place(key)):
            self._yaml.extend((), [{INSERT: [entry]}])
            return
        for name, value in entry.items():
            if self._yaml.get((*place, name)) != value:
                self._yaml.set((*place, name), value)
        for name in self._yaml.get(place).keys() - entry.keys():
            self._yaml.delete((*place, name))

    def _place(self, key: Key) -> Place:
        """Empty if there is no such row."""
        rows = list(enumerate(self._yaml.get(()) or ()))
        if key[0] == INSERT:
            places = [
                (index, INSERT, position)
                for index, row in rows
                for position, entry in enumerate(_listed(row.get(INSERT)))
                if isinstance(entry, dict) and (entry.get("id"),) == key[1:]
            ]
            return places[-1] if places else ()
        named = [(index, row) for index, row in rows if row.get("id") == key[0] and INSERT not in row]
        having = [(index, row) for index, row in named if key[1:] and key[1] in row]
        return ((having or named)[-1][0], *key[1:]) if named else ()

    def _policies(self) -> list[Place]:
        return [
            (*self._place(POLICIES[:-1]), index)
            for index, policy in enumerate(_listed(self.get(POLICIES[:-1])))
            if isinstance(policy, dict) and policy.get("provider") == PROVIDER
        ]


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
