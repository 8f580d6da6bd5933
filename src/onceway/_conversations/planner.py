"""Decide how a history goes on. The client's history is the truth, and a conversation is a cache of it."""

from collections.abc import Sequence

from onceway._conversations import prompts
from onceway._conversations.links import Draft, Known, Seen, Site
from onceway._conversations.matching import Match, Matcher
from onceway._conversations.plans import Extend, Foreign, Full, Open, Plan, Rebuild
from onceway._conversations.results import Results, traces
from onceway._conversations.turns import Turn, size, split
from onceway._core.messages import Request

# The share of a conversation's room from which on it is worth shedding results that the client has pruned.
NEARLY_FULL = 0.8


def plan(request: Request, known: Sequence[Known], site: Site) -> Plan:
    turns = split(request)
    if len(turns) == 1:
        return Open(text=prompts.whole(request, site), why="the history holds no reply yet")
    matcher = Matcher(turns, known, site.owner)
    matches = matcher.exact(turns[-2])
    if not matches:
        return _without_a_match(turns, matcher, site)
    for match in sorted(matches, key=lambda match: _rank(match.known, turns[-2], site), reverse=True):
        link = match.known.link
        results = matcher.results(turns[-2], link)
        if results is Results.DOUBTFUL:
            why = "an earlier tool result has changed, and may not just have been pruned"
            return Rebuild(link=link, replies=link.replies, why=why)
        if results is not Results.EDITED:
            return _go_on(request, turns, match, site, pruned=results is Results.PRUNED)
    return Foreign(why="an earlier tool result was edited")


def link_after(request: Request, plan: Open | Extend | Rebuild, site: Site, sent_text: str) -> Draft:
    turns = split(request)
    last, said = turns[-1], turns[-1].said
    parent = plan.link if isinstance(plan, Extend) else None
    carried = turns[-1:] if parent else turns
    return Draft(
        owner=site.owner,
        model=site.model,
        replies=plan.replies,
        sent=(parent.sent if parent else 0) + size(sent_text),
        received=parent.received if parent else 0,
        pruned=isinstance(plan, Extend) and plan.pruned,
        seen=Seen(
            trail=last.trail,
            system=last.system,
            tools=prompts.catalogue(request, site),
            all_results=last.all_results,
            depth=last.depth,
            previous=last.previous,
            words=last.words,
            user_messages=len(said),
            user_bytes=size(*said),
            since=carried[0].depth,
            results=traces(carried),
        ),
    )


def _rank(step: Known, turn: Turn, site: Site) -> tuple[object, ...]:
    """Among steps with equal histories, a session keeps to its own, and else takes the one that is free."""
    link = step.link
    return (
        step.same_session,
        link.model == site.model,
        link.seen.all_results == turn.all_results,
        step.delivered,
        not step.superseded_by_delivered,
        not step.full,
        not step.superseded,
        link.seen.system == turn.system,
        link.replies,
        link.conversation,
        link.message or "",
    )


def _go_on(request: Request, turns: Sequence[Turn], match: Match, site: Site, *, pruned: bool) -> Plan:
    step, link = match.known, match.known.link
    if why := _needs_a_new_conversation(step, site):
        return Rebuild(link=link, replies=link.replies, why=why)
    undelivered = step.superseded and not site.branches
    text = prompts.follow_up(request, turns, link, site, skipped=match.skipped, undelivered=undelivered)
    held = link.sent + link.received + size(text)
    pruned = pruned or link.pruned
    if pruned and site.conversation_bytes and held >= NEARLY_FULL * site.conversation_bytes:
        why = "old tool results were pruned, and the conversation is nearly full"
        return Rebuild(link=link, replies=link.replies, why=why)
    if step.full:
        return Full(link=link, replies=link.replies, why="the site said that the conversation is full")
    same_set_up = (link.seen.system, link.seen.tools) == (turns[-2].system, prompts.catalogue(request, site))
    why = _how_it_extends(step) + ("" if same_set_up else ", with a new system prompt or new tools")
    why += ", with old tool results pruned" if pruned else ""
    return Extend(text=text, link=link, replies=link.replies, why=why, pruned=pruned)


def _needs_a_new_conversation(step: Known, site: Site) -> str | None:
    if step.link.model != site.model:
        return "the history was with another model"
    if step.superseded_by_delivered and not site.branches:
        return "the history extends an older reply, and the site cannot branch"
    if step.superseded_by_delivered and step.full:
        return "the history extends an older reply in a conversation that is full"
    return None


def _how_it_extends(step: Known) -> str:
    if step.superseded_by_delivered:
        return "the history extends an older reply"
    if step.superseded:
        return "the history extends the last reply that was delivered"
    return "the history extends the latest reply"


def _without_a_match(turns: Sequence[Turn], matcher: Matcher, site: Site) -> Rebuild | Foreign:
    """No step answered this very history: it was compacted, or else it is not ours."""
    # A step that matches exactly vouches for all before it, imported replies too.
    start = next((turn.depth + 1 for turn in reversed(turns[:-1]) if matcher.exact(turn)), 0)
    unmatched = turns[start:-1]
    for turn in unmatched:
        if not matcher.survives(turn) and not (matcher.ours(turn) and matcher.crowded(turn)):
            return Foreign(why=_what_is_wrong(turn, matcher))
    last = turns[-2]
    cut = matcher.follows_a_cut(unmatched[0])
    if shorter := [step for step in matcher.sources(last) if cut or step.link.seen.depth > last.depth]:
        link = max(shorter, key=lambda step: _rank(step, last, site)).link
        return Rebuild(link=link, replies=link.replies, why="the history was compacted")
    if matcher.crowded(last):
        return Rebuild(
            link=None, replies=len(turns) - 1, why="the last reply was given too often to place it"
        )
    return Foreign(why="the history was edited")


def _what_is_wrong(turn: Turn, matcher: Matcher) -> str:
    if matcher.ours(turn):
        return "an earlier message was edited"
    if matcher.another_owners(turn):
        return "the history holds a reply that another account gave"
    return "the history holds a reply that this provider never gave, or one that was edited"
