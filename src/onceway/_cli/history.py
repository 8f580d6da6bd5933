"""`onceway history import`."""

from pathlib import Path

from cyclopts import App

from onceway._app.operating import operating
from onceway._cli.output import say
from onceway._cli.parameters import Given, Unasked
from onceway._core import limits
from onceway._core.errors import Problem
from onceway._store.bodies import KeptRequest
from onceway._system.files import expanded
from onceway._wire.chat import extras as chat

app = App(
    name="history",
    help="Permit the rebuild of a stopped history.\n\nExample: `onceway history import bcdfghjkmnpqrt`",
)


@app.command(name="import")
async def import_(
    id: str | None = None,
    /,
    *,
    request: Path | None = None,
    source_provider: str | None = None,
    archive_root: Path | None = None,
    yes: Unasked = False,
    context: Given,
) -> None:
    """Permit one rebuild of a history, in a new conversation, within 10 minutes. It sends nothing itself.

    Example: `onceway history import bcdfghjkmnpqrt`

    Parameters
    ----------
    id
        The attempt that the stop named.
    request
        In place of an id: a file that holds a Chat Completions request.
    source_provider
        With --request: the account provider that the request is for.
    archive_root
        A folder for the archive, where the agent may read it. By default one in the home.
    """
    archive_root = archive_root and expanded(archive_root)
    async with operating(context) as operator:
        if id and not request and not source_provider:
            say(await operator.import_stop(id, archive_root))
        elif request and source_provider and not id:
            if request.stat().st_size > limits.REQUEST_BYTES:
                raise Problem(f"{request} is larger than any request that the bridge takes.")
            given = KeptRequest(chat.WIRE, request.read_bytes())
            say(await operator.import_request(given, source_provider, archive_root))
        else:
            raise Problem("Give either an attempt's id, or both --request FILE and --source-provider NAME.")
