"""`continue` and its parts, `release`, `resume` and `recheck`; and `cancel`. None of them generates."""

from collections.abc import Sequence

from onceway._app.admin_client import admin_client
from onceway._app.operating import operating
from onceway._cli.output import confirm, emit, say
from onceway._cli.parameters import Flag, Given, Json, Unasked, Yes
from onceway._core.errors import Problem
from onceway._core.messages import Call
from onceway._core.wording import printable


async def continue_(
    id: str | None = None,
    /,
    *,
    session: str | None = None,
    yes: Yes = False,
    json: Json = False,
    context: Given,
) -> None:
    """Show the latest stop and its way on, and take that way once you confirm.

    Example: `onceway continue`

    Parameters
    ----------
    id
        The attempt that stopped. By default the latest.
    session
        Look only at this client session's stops.
    json
        Print the stop as JSON. Only with --yes is its way taken.
    """
    async with operating(context) as operator:
        remedy = await operator.remedy(id, session and printable(session))
        if json:
            emit({"stop": remedy, "done": await operator.go_on(remedy) if remedy and yes else []})
        elif not remedy:
            say("No step has stopped.")
        else:
            say(f"Attempt {remedy.attempt} on {remedy.provider}: {remedy.code or 'no stop'}")
            say(f"{remedy.message}\n")
            _show_reply(remedy.text, remedy.calls)
            if remedy.advice:
                say(remedy.advice)
            if remedy.actions:
                say("The way on:\n" + "\n".join(f"  {action}" for action in remedy.actions))
                confirm("Go on?", yes=yes)
                say("\n".join(await operator.go_on(remedy)))


async def cancel(id: str, /, *, yes: Unasked = False, context: Given) -> None:
    """Close a running attempt. Its clients get the stop `cancelled`, and what it has spent stays booked.

    Example: `onceway cancel bcdfghjkmnpqrt`

    Parameters
    ----------
    id
        The attempt, as `onceway attempts` shows it.
    """
    if address := context.home.address():
        async with admin_client(context, address, "attempts", id) as bridge:
            say((await bridge.call("POST", "cancel", dict[str, str]))["message"])
    else:
        async with operating(context) as operator:
            say(await operator.cancel(id))


async def release(id: str, /, *, yes: Unasked = False, context: Given) -> None:
    """Let a held step be sent again: after unknown outcomes, too many attempts or outstanding calls.

    Example: `onceway release bcdfghjkmnpqrt`

    Parameters
    ----------
    id
        The attempt that the stop named.
    """
    async with operating(context) as operator:
        say(await operator.release(id))


async def resume(provider: str, /, *, yes: Unasked = False, context: Given) -> None:
    """Lift an account's pause. Look at the site in your browser first.

    Example: `onceway resume deepseek`

    Parameters
    ----------
    provider
        The provider's name in the config.
    """
    async with operating(context) as operator:
        say(await operator.resume(provider))


async def recheck(
    id: str,
    /,
    *,
    fetch: Flag = False,
    yes: Yes = False,
    json: Json = False,
    context: Given,
) -> None:
    """Judge a stored reply again with today's decoder. It lifts no pause and refunds nothing.

    Example: `onceway recheck bcdfghjkmnpqrt`

    Parameters
    ----------
    id
        A rejected or unknown attempt.
    fetch
        Look for an unknown attempt's reply in the site's history, with one counted call.
    """
    async with operating(context) as operator:
        attempt, reply = await operator.recheck(id, fetch=fetch)
        if json:
            confirmed = bool(yes and await operator.confirm(attempt))
            emit(
                {
                    "attempt": attempt.id,
                    "text": reply.text,
                    "calls": [call.plain for call in reply.calls],
                    "confirmed": confirmed,
                }
            )
            return
        _show_reply(reply.text, reply.calls)
        say("The same request now gets this reply, without a new generation.")
        try:
            confirm(
                "Give it also to that history plus a new message, as Harness sends after an error?", yes=yes
            )
        except Problem:
            say(f"Only the same request gets it. To confirm, run `onceway recheck {attempt.id} --yes`.")
        else:
            say(await operator.confirm(attempt))


def _show_reply(text: str, calls: Sequence[Call]) -> None:
    """In full, since the user is asked to agree to it."""
    if text or calls:
        say("The recovered reply:")
        for line in (*text.splitlines(), *(f"call {call.name} {call.arguments}" for call in calls)):
            say(f"  | {printable(line)}")
