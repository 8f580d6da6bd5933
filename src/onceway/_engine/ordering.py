"""The order in which a step tries its targets."""

from collections.abc import Mapping

from onceway._engine.routed import RoutedRequest
from onceway._store import sessions
from onceway._store.database import Tx

BusyUntil = Mapping[str, float]  # by target, as its own `Retry-After` said


def in_order(tx: Tx, routed: RoutedRequest, busy: BusyUntil, now: float) -> tuple[str, ...]:
    """A client session stays on the target that last answered it, so that its cache holds."""
    names = list(routed.targets)
    if len(names) == 1:
        return (names[0],)
    last = sessions.last_target(tx, routed.incoming.client, routed.session, routed.alias)
    if last in routed.targets:
        others = [name for name in names if name != last and returnable(routed, name)]
        names = [last, *others]
    elif routed.incoming.recover and not routed.request.provider_state:
        names.sort(key=lambda name: busy.get(name, 0) > now)
    falls_back = routed.incoming.recover and not routed.request.provider_state
    return tuple(names) if falls_back else (names[0],)


def returnable(routed: RoutedRequest, target: str) -> bool:
    return routed.targets[target].provider.backend.traits.returnable
