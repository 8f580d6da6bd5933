"""Note each client session's task, title and folder, from its first requests. Later ones cost one look-up."""

import re
from collections.abc import Callable, Iterator, Mapping

from onceway._core import agents, clients
from onceway._core.agents import LAUNCH_HEADER
from onceway._core.messages import Request, Text
from onceway._core.scrub import scrub
from onceway._core.shapes import at, parsed
from onceway._core.wording import printable
from onceway._engine.engine import Engine
from onceway._engine.routed import Incoming
from onceway._store import tasks
from onceway._wire import fields

Headers = Mapping[str, str]

_TITLE_LENGTH, _FOLDER_LENGTH, _LOOKED_AT, _REMEMBERED = 80, 300, 4096, 10_000
# How the texts begin that an agent sends in the user's role, before or beside what was typed.
_NOT_TYPED = re.compile(
    r"\s*(?:<(?:system-reminder|environment_context|user_instructions|local-command-\w+|command-\w+|ide_\w+)>"
    r"|# AGENTS\.md instructions|Current runtime context\.|Time sampled)"
)
_ASKS_FOR_A_TITLE = re.compile(r"You are a title generator|Create a concise title")
_HARNESS_PARENT = re.compile(r'Your parent agent id is "(session-[\w-]+)"')
# How agents tell the model where it works: Codex in a tag, and the others in a line.
_FOLDER = re.compile(
    r"<cwd>([^<\n]+)</cwd>|^Current working directory: (\".+\")\.$"
    r"|^[ -]*(?:Primary w|W)orking directory: (.+)$",
    re.MULTILINE,
)
_QUOTED = re.compile(r'"(.*)"', re.DOTALL)


class TaskNotes:
    def __init__(self, engine: Engine, keeps_titles: Callable[[], bool], mask: Callable[[str], str]) -> None:
        self._engine, self._keeps_titles, self._mask = engine, keeps_titles, mask
        self._done: set[tuple[str, str, str]] = set()

    def note(self, incoming: Incoming, headers: Headers) -> None:
        """Queued at once, so that it is written before the request's step."""
        request, launch = incoming.request, headers.get(LAUNCH_HEADER, "")
        if not request.session or (key := (incoming.client, request.session, launch)) in self._done:
            return
        side = at(parsed(headers.get("x-codex-turn-metadata")), "thread_source") == "thread_title"
        parent = _parent(incoming, headers)
        # An agent's side requests have no tools, and one may come before the first step.
        final = bool(request.tools or parent or not incoming.agent)
        titled = self._keeps_titles() and not (side or parent or _asks_for_a_title(request))
        seen = tasks.Session(
            session=clients.own(incoming.client, request.session),
            parent=parent and clients.own(incoming.client, parent),
            launch=clients.own(
                incoming.client, fields.label(launch or (incoming.agent.name if incoming.agent else ""))
            ),
            side=side,
            title=self._title(incoming) if titled else None,
            folder=self._folder(request) if titled and incoming.agent else None,
            agent=incoming.agent.name if incoming.agent else None,
            final=final,
        )
        self._engine.note((seen.session, seen.launch), tasks.note, seen, self._engine.services.clock.now())
        if final:
            if len(self._done) >= _REMEMBERED:
                self._done.clear()
            self._done.add(key)

    def _title(self, incoming: Incoming) -> str | None:
        typed = next((text for text in _texts(incoming.request, "user") if not _NOT_TYPED.match(text)), "")
        if incoming.agent is agents.OPENCODE and (quoted := _QUOTED.fullmatch(typed.strip())):
            typed = quoted[1].replace('\\"', '"')  # as `opencode run` wraps it
        words = " ".join(scrub(self._mask(typed.lstrip()[:_LOOKED_AT])).split())
        visible = any(each.isprintable() and each != " " for each in words[:_TITLE_LENGTH])
        return printable(words[:_TITLE_LENGTH]) if visible else None

    def _folder(self, request: Request) -> str | None:
        untyped = filter(_NOT_TYPED.match, _texts(request, "user"))
        found = next(filter(None, map(_FOLDER.search, (*_texts(request, "system"), *untyped))), None)
        named = found and (found[1] or found[3] or parsed(found[2]))
        if not isinstance(named, str):
            return None
        return printable(scrub(self._mask(named.strip()[:_LOOKED_AT]))[:_FOLDER_LENGTH])


def _parent(incoming: Incoming, headers: Headers) -> str | None:
    request = incoming.request
    if named := headers.get("x-parent-session-id"):
        return fields.label(named)
    if (shared := fields.shared_session(headers)) and shared != request.session:
        return shared
    if incoming.agent is agents.HARNESS and not (request.session or "").startswith("session-"):
        found = [match for text in _texts(request, "user") if (match := _HARNESS_PARENT.search(text))]
        return fields.label(found[-1][1]) if found else None
    return None


def _asks_for_a_title(request: Request) -> bool:
    if request.tools:
        return False
    schema = at(request.options.format and request.options.format.schema, "properties")
    asked = isinstance(schema, dict) and list(schema) == ["title"]
    return asked or any(_ASKS_FOR_A_TITLE.search(text, 0, _LOOKED_AT) for text in _texts(request, "system"))


def _texts(request: Request, role: str) -> Iterator[str]:
    messages = (message for message in request.messages if message.role == role)
    return (e.text for message in messages for e in message.content if isinstance(e, Text) and e.text.strip())
