"""`onceway history import`."""

from collections.abc import Mapping
from pathlib import Path

from cyclopts import App

from onceway._accounts.imports import Imported
from onceway._app.operating import operating
from onceway._cli.output import say
from onceway._cli.parameters import Given, Unasked
from onceway._core import limits
from onceway._core.errors import Problem
from onceway._engine.router import Aliases, alias_for
from onceway._system.files import expanded
from onceway._wire import kept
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
        Where the history came from, as a label for the journal. The request's model picks the account.
        If it cannot, and this names an account, that one is used.
    archive_root
        A folder for the archive, where the agent may read it. By default one in the home.
    """
    archive_root = archive_root and expanded(archive_root)
    async with operating(context) as operator:
        if id and not request:
            say(await operator.import_stop(id, archive_root, source_provider))
        elif request and not id:
            imported, offered = _read(expanded(request), source_provider), await operator.account_models()
            account = _account_for(imported, offered, context.config.models)
            say(await operator.import_request(imported, account, archive_root))
        else:
            raise Problem("Give either an attempt's id, or --request FILE.")


def _read(file: Path, source: str | None) -> Imported:
    if file.stat().st_size > limits.REQUEST_BYTES:
        raise Problem(f"{file} is larger than any request that the bridge takes.")
    request = kept.read(chat.WIRE, body := file.read_bytes())
    return Imported(request, body, request.session or None, source)


def _account_for(imported: Imported, offered: Mapping[str, list[str]], aliases: Aliases) -> str:
    """The one that the request's model leads to, as the bridge would look it up; or else the label's."""
    model = imported.request.model
    alias = alias_for(model, aliases)
    target = aliases[alias][0] if alias else None
    by_target = {f"{name}/{each}": name for name, ids in offered.items() for each in ids}
    by_id = [] if alias == model else [name for name, ids in offered.items() if model in ids]
    if model in by_target:
        return by_target[model]
    if len(by_id) == 1:
        return by_id[0]
    if target in by_target and not by_id:
        return by_target[target]
    if imported.source and imported.source in offered:
        return imported.source
    on = f"The accounts that are on: {', '.join(offered)}." if offered else "No account is turned on."
    raise Problem(
        f"The request's model, {model}, does not lead to one account, so nothing was imported. {on} "
        "Set `model` in the file to an account's, as `onceway models` lists them."
    )
