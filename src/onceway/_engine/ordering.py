"""The order in which a step tries its targets."""

from collections.abc import Mapping

from onceway._core import keys
from onceway._engine import issuers
from onceway._engine.routed import RoutedRequest
from onceway._store import sessions, steps
from onceway._store.database import Tx

BusyUntil = Mapping[str, float]  # by target, as its own `Retry-After` said


def in_order(tx: Tx, routed: RoutedRequest, busy: BusyUntil, now: float) -> tuple[str, ...]:
    """A client session stays on the target that last answered it, so that its cache holds."""
    names = list(routed.targets)
    if len(names) == 1:
        return (names[0],)
    issuer = issuers.target_of(tx, routed)
    last = issuer if issuer and routed.request.follows else _last_target(tx, routed) or issuer
    falls_back = routed.incoming.recover and not routed.request.provider_state
    if last in routed.targets:
        others = [name for name in names if name != last and returnable(routed, name)]
        names = [last, *others]
    elif falls_back:
        names.sort(key=lambda name: busy.get(name, 0) > now)
    return tuple(names) if falls_back else (names[0],)


def _last_target(tx: Tx, routed: RoutedRequest) -> str | None:
    """For a client that names no session, such as Gemini CLI, it is the one that gave the latest reply."""
    client, messages = routed.incoming.client, routed.request.messages
    if routed.session:
        return sessions.last_target(tx, client, routed.session, routed.alias)
    at = next((at for at in reversed(range(len(messages))) if messages[at].role == "assistant"), None)
    step = None if at is None else steps.with_reply(tx, client, keys.mark(messages[at]), routed.trail[at], "")
    return f"{step.provider}/{step.model}" if step else None


def returnable(routed: RoutedRequest, target: str) -> bool:
    return routed.targets[target].provider.backend.traits.returnable
