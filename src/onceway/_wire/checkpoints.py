"""Read a history on from where the reading of its start was left."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self, TypeVar

_NEAR_THE_END = 8  # entries. Clients change the last few, if any, as when a cache mark moves on
_KEPT = 4


class State:
    """What is known so far. It changes only its own attributes, and its lists, sets, dicts and states."""

    @property
    def settled(self) -> bool:
        """Whether to keep a copy now. Never while it gathers into anything that the two would share."""
        return True

    def copy(self, copies: dict[int, object] | None = None) -> Self:
        """`copies` has those made so far, so that what two states shared, their copies share."""
        copies, new = {} if copies is None else copies, object.__new__(type(self))
        attributes = vars(self).copy()
        for name, value in attributes.items():
            if isinstance(value, _CHANGEABLE):
                if id(value) not in copies:
                    copies[id(value)] = value.copy(copies) if isinstance(value, State) else value.copy()
                attributes[name] = copies[id(value)]
        new.__dict__ = attributes
        return new


_CHANGEABLE = (list, set, dict, State)
S = TypeVar("S", bound=State)
Step = Callable[[S, int, Any], None]  # reads the entry at an index into a state


class Checkpoint(NamedTuple):
    entries: int  # how many were read
    context: object  # all else that the state depends on
    state: Any


def walk(
    checkpoints: list[Checkpoint],
    entries: Sequence[Any],
    begin: Callable[[], S],
    step: Step[S],
    context: object,
) -> S:
    """The state after all the entries. The checkpoints are of their start, and are brought up to date."""
    checkpoints[:] = [each for each in checkpoints if each.context == context]
    done, state = (checkpoints[-1].entries, checkpoints[-1].state.copy()) if checkpoints else (0, begin())
    near = len(entries) - _NEAR_THE_END
    for index in range(done, len(entries)):
        step(state, index, entries[index])
        if index >= near and state.settled:
            checkpoints.append(Checkpoint(index + 1, context, state.copy()))
    del checkpoints[:-_KEPT]
    return state
