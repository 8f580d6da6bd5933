"""The text that opens a conversation, and the text that goes on with one."""

from collections.abc import Sequence

from msgspec import structs

from onceway._conversations.links import Link, Site
from onceway._conversations.turns import Turn, spoken
from onceway._core import keys
from onceway._core.messages import Call, Message, Request
from onceway._toolcalls import render

UNDELIVERED = (
    "Your last reply was not delivered, and nothing in it ran. Disregard it, and the message that it "
    "answered. The conversation goes on from your reply before that, as follows."
)
NEW_SYSTEM = "The system instructions have changed. These replace all earlier ones."
NO_SYSTEM = "The earlier system instructions no longer apply."
NEW_TOOLS = "The tools have changed. These replace all earlier ones."
NO_TOOLS = "No tools are offered any more. Answer in plain text."
NOTHING_NEW = "Go on."


def catalogue(request: Request, site: Site) -> str:
    """A digest of the tools as the site is told of them, whatever their order."""
    if not request.tools:
        return ""
    return keys.digest_of((site.format, sorted(request.tools, key=lambda tool: tool.name)))


def whole(request: Request, site: Site, before: str = "", after: str = "") -> str:
    """All that a new conversation needs: the set-up, then the history between two notes."""
    messages = spoken(request.messages)
    start = next((index for index, m in enumerate(messages) if m.role != "system"), len(messages))
    return joined(
        told(messages[:start], site),
        tools(request, site),
        before,
        told(messages[start:], site),
        after,
        choice(request),
    )


def follow_up(
    request: Request, turns: Sequence[Turn], link: Link, site: Site, *, skipped: int, undelivered: bool
) -> str:
    """Only what the conversation has not seen since the reply of `link`, which ends `turns[-2]`."""
    answered, new = turns[-2], turns[-1].messages
    late = answered.messages[len(answered.messages) - skipped :]
    rest = [message for message in new if message.role != "tool"]
    return joined(
        UNDELIVERED if undelivered else "",
        _new_system(turns, site) if answered.system != link.seen.system else "",
        _new_tools(request, site) if catalogue(request, site) != link.seen.tools else "",
        told([*_results(new, answered.calls), *late, *rest], site) or NOTHING_NEW,
        choice(request),
    )


def told(messages: Sequence[Message], site: Site) -> str:
    return render.transcript(messages, site.format) if messages else ""


def tools(request: Request, site: Site) -> str:
    return render.instructions(request.tools, site.format) if request.tools else ""


def choice(request: Request) -> str:
    return render.choice_note(request.tool_choice, request.parallel_calls) if request.tools else ""


def joined(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)


def _results(new: Sequence[Message], calls: Sequence[Call]) -> list[Message]:
    """Named, and in the order of the calls, since the model never saw the ids that they were given."""
    places: dict[str | None, int] = {call.id: place for place, call in enumerate(calls)}
    names: dict[str | None, str] = {call.id: call.name for call in calls}
    results = sorted((m for m in new if m.role == "tool"), key=lambda m: places.get(m.call_id, len(places)))
    return [structs.replace(result, name=names.get(result.call_id)) for result in results]


def _new_system(turns: Sequence[Turn], site: Site) -> str:
    system = [message for turn in turns[:-1] for message in turn.messages if message.role == "system"]
    return joined(NEW_SYSTEM, told(system, site)) if system else NO_SYSTEM


def _new_tools(request: Request, site: Site) -> str:
    return joined(NEW_TOOLS, tools(request, site)) if request.tools else NO_TOOLS
