"""`onceway attempts` and `onceway show`."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec
from cyclopts import Parameter, validators

from onceway._app.context import Context
from onceway._app.operating import reading
from onceway._cli.output import emit, masked, moment, say, table
from onceway._cli.parameters import Flag, Given, Json
from onceway._core import jsonio
from onceway._core.errors import Problem
from onceway._core.settings import ProviderSettings
from onceway._core.states import State
from onceway._core.wording import printable
from onceway._engine.verdicts import StoredReply
from onceway._operator import holds
from onceway._operator.reports import digest, journal
from onceway._store import attempts as stored
from onceway._store import bodies
from onceway._store.attempts import Attempt
from onceway._store.database import Tx

Part = Literal["request", "reply", "evidence"]

_ROWS_IN_A_TABLE = 20
_ALL = 2**62


def attempts(
    *,
    limit: Annotated[int | None, Parameter(validator=validators.Number(gte=1, lte=_ALL))] = None,
    provider: str | None = None,
    state: State | None = None,
    json: Json = False,
    context: Given,
) -> None:
    """List the journal, newest first.

    Example: `onceway attempts --state rejected`

    Parameters
    ----------
    limit
        At most this many. By default 20, or all of them with --json.
    provider
        Only this provider's.
    state
        Only those in this state.
    """
    with reading(context) as tx:
        limit = limit or (_ALL if json else _ROWS_IN_A_TABLE)
        found = journal.listing(
            tx, stored.newest(tx, limit, provider=provider and printable(provider), state=state)
        )
    if json:
        emit(found)
    elif found:
        table(("id", "time", "model", "purpose", "state", "code", "tokens in/out", "cost"), map(_row, found))
    else:
        say("There are no attempts to show.")


def show(
    id: str, /, *, full: Flag = False, part: Part | None = None, json: Json = False, context: Given
) -> None:
    """Show one attempt: how it ended, what it cost, and the way on.

    Example: `onceway show bcdfghjkmnpqrt`

    Parameters
    ----------
    id
        The attempt.
    full
        Also print its whole receipt.
    part
        Print only this, as it is kept: the request, the reply's text, or the bytes off the wire.
    """
    context.learn_credentials()
    with reading(context) as tx:
        attempt = holds.named(tx, id)
        found = _kept(tx, attempt, part) if part else journal.details(tx, attempt)
        if not (part or json):
            _lead(tx, attempt, context)
    if not isinstance(found, bytes):
        if json:
            emit(found)
        elif full:
            say("\n".join(["", *_lines(msgspec.to_builtins(found))]))
    elif sys.stdout.isatty() or not hasattr(sys.stdout, "buffer"):
        say(found.decode(errors="backslashreplace"))
    else:
        sys.stdout.buffer.write(masked(found.decode("latin-1")).encode("latin-1"))


def _lead(tx: Tx, attempt: Attempt, context: Context) -> None:
    providers: Mapping[str, ProviderSettings] = {}
    with suppress(Problem):  # the journal can be read while the config is broken
        providers = context.config.providers
    lines = digest.lines(tx, attempt, providers, context.clock.now())
    lines["Attempt"] += f", {moment(attempt.created_at)}"
    for label, line in lines.items():
        say(f"{label + ':':9}{printable(masked(line))}")


def _kept(tx: Tx, attempt: Attempt, part: Part) -> bytes:
    if part == "request" and (request := bodies.request(tx, attempt.step)):
        return request.body
    if part == "evidence" and (evidence := bodies.evidence(tx, attempt.id)):
        return evidence.data
    if part == "reply" and (body := bodies.body(tx, attempt.id)):
        held = jsonio.load(body.raw, StoredReply)
        calls = [f"\n{call.name} {call.arguments}" for call in held.raw.calls]
        return "".join([held.text, *calls]).encode(errors="backslashreplace")
    raise Problem(f"The store keeps no {part} for attempt {attempt.id}.")


def _row(item: journal.Report) -> tuple[object, ...]:
    usage, cost, at = item["usage"], item["cost"], item["created_at"]
    counts = usage and [
        "?" if count is None else str(count) for count in (usage.input_tokens, usage.output_tokens)
    ]
    unknown = None if item["state"] in (State.RESERVED, State.DROPPED, State.REFUSED) else "unknown"
    return (
        item["id"],
        moment(datetime.timestamp(at)),
        f"{item['provider']}/{item['model']}",
        item["purpose"],
        item["state"],
        item["code"],
        "/".join(counts) if counts else unknown,
        f"{cost.currency} {cost.amount}" if cost else unknown,
    )


def _lines(report: dict[str, Any], indent: str = "") -> Iterator[str]:
    for name, value in report.items():
        label = f"{indent}{printable(name)}:"
        if isinstance(value, dict) and value and name != "draft":
            yield label
            yield from _lines(value, f"{indent}  ")
        elif name != "draft" and (indent or value not in (None, [], ())):
            shown = value if isinstance(value, str) else jsonio.dumps(value).decode()
            yield f"{label} {printable(shown)}"
