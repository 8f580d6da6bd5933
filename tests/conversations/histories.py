"""What the planner's tests do to a history."""

from tests.conversations.world import system, user
from tests.support.messages import with_content

OPENING = (system("Be careful."), user("Fix the parser."), user("Working directory: here."))


def long(call_id):
    return f"{call_id} " + "line\n" * 400


def shortened(history, text=lambda old: old[:100] + "[... middle pruned ...]"):
    """All results but the last are pruned."""
    old = [with_content(m, text(m.text)) if m.role == "tool" else m for m in history[:-1]]
    return [*old, history[-1]]


def changed(history, index, text):
    return [*history[:index], with_content(history[index], text), *history[index:][1:]]
