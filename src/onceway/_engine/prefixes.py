"""Notice when a request no longer begins with an earlier one of its session, so that the cache misses.

A session holds more than one line of requests: its client also asks for titles and summaries under the same
name. So a request is held against several earlier ones, and only a change to the work itself is a break.
"""

from bisect import bisect_left
from collections.abc import Sequence

from onceway._core.messages import Message
from onceway._engine.routed import RoutedRequest
from onceway._store import prefixes
from onceway._store.database import Tx
from onceway._store.prefixes import APART, UNSEEN, Run, Start

_WIDTH = 8  # hex digits for each message

_CHANGES = {
    "model": "The model changed, and each model has a cache of its own.",
    "tools": "The list of tools changed, and it comes before the messages.",
    "system": "The system prompt changed, at message {place}.",
    "user": "Message {place} of {earlier}, a user's message, changed.",
    "assistant": "Message {place} of {earlier}, a reply of the model, changed.",
    "tool": "Message {place} of {earlier}, a tool's result, changed.",
    "shortened": "The history of {earlier} messages was shortened from message {place} on, as by compaction.",
}


def note(tx: Tx, routed: RoutedRequest, step: str, model: str) -> None:
    """On the path of every step that names a session: one read and one write."""
    if not routed.session:
        return
    # The history that a provider keeps cannot be seen, so such requests are one run, with nothing to compare.
    trail = UNSEEN if routed.request.provider_state else routed.history.checksums
    catalogue = routed.toolset.key if routed.request.tools else ""
    runs = prefixes.latest(tx, routed.session)
    for run in runs:
        if run.model == model and run.catalogue == catalogue and _follows(trail, run, runs):
            prefixes.extend(tx, run, step, trail)
            return
    seen = [] if trail == UNSEEN else [run for run in runs if run.trail != UNSEEN]
    start = _start(seen, routed.request.messages, Run(0, 0, model, catalogue, trail))
    prefixes.begin(tx, step, start, session=routed.session, model=model, catalogue=catalogue, trail=trail)


def change(start: Start | None) -> str | None:
    """What broke the prefix, in words. None if nothing did."""
    if start is None or start.aside or start.cause is None:
        return None
    return _CHANGES[start.cause].format(place=start.kept + 1, earlier=start.earlier)


def _follows(trail: str, run: Run, runs: Sequence[Run]) -> bool:
    """Whether the request begins with that run's latest, and has no more in common with other work."""
    further = trail[: len(run.trail) + _WIDTH]
    return trail.startswith(run.trail) and (
        trail == run.trail or not any(other.trail.startswith(further) for other in runs if not other.aside)
    )


def _start(runs: Sequence[Run], messages: Sequence[Message], this: Run) -> Start:
    if not runs:
        return Start(aside=0)
    kept, *_, closest = max(
        (_shared(run, this), run.catalogue == this.catalogue, not run.aside, run) for run in runs
    )
    earlier = len(closest.trail) // _WIDTH
    replied = any(each.role == "assistant" for each in messages)
    alike = (closest.model, closest.catalogue) == (this.model, this.catalogue)
    cut_down = kept and alike and not closest.aside and len(messages) < earlier
    tools_apart = not closest.catalogue if this.catalogue else any(run.catalogue for run in runs)
    if not (replied or cut_down) or (tools_apart and not kept):
        apart = not kept and any(each.role == "system" for each in messages[:1])
        # A title, or the work that began after one.
        return Start(aside=0 if this.catalogue else APART if apart else 1)
    if alike and replied and all(each.role == "user" for each in messages[kept:]):
        return Start(aside=1)  # a summary or an undo: an earlier part of the history, which is still cached
    if closest.model != this.model:
        cause = "model"
    elif closest.catalogue != this.catalogue:
        cause = "tools"
    elif kept == len(messages):
        return Start(aside=1)
    elif len(messages) < earlier and messages[kept].role in ("user", "assistant"):
        cause = "shortened"
    else:
        cause = messages[kept].role
    return Start(int(bool(closest.catalogue) and not this.catalogue), cause, kept, earlier)


def _shared(one: Run, other: Run) -> int:
    """Each hash covers all the messages up to it, so once two trails differ they stay apart."""
    places = range(0, min(len(one.trail), len(other.trail)), _WIDTH)
    return bisect_left(
        places, True, key=lambda at: one.trail[at : at + _WIDTH] != other.trail[at : at + _WIDTH]
    )
