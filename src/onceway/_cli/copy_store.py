"""`onceway copy-store`."""

from onceway._app import store_moves
from onceway._cli.output import confirm, emit, say
from onceway._cli.parameters import Flag, Given, Json, Yes
from onceway._core.errors import Problem
from onceway._store.connection import DATABASE_URL


def copy_store(
    *, back: Flag = False, forget: Flag = False, yes: Yes = False, json: Json = False, context: Given
) -> None:
    """Copy the home's SQLite store into the empty PostgreSQL database that ONCEWAY_DATABASE_URL names.

    All of it is copied, or none. From then on the copy is this home's store, and the old one is left alone.

    Example: `onceway copy-store`

    Parameters
    ----------
    back
        Copy that database into a new file in the home instead. The file that is there is kept beside it.
    forget
        Copy nothing, and let this home use any store. It is for a database that is gone for good.
    """
    if back and forget:
        raise Problem("Give --back or --forget, not both.")
    if forget:
        confirm(
            "Another store may lack recent spending, and still take tokens that were revoked. Go on?", yes=yes
        )
        store_moves.forget(context.home)
        said = f"This home now uses the store that {DATABASE_URL} names, or else {context.home.store}."
        emit({"forgotten": True}) if json else say(said)
        return
    moved = store_moves.to_file(context) if back else store_moves.to_server(context)
    if json:
        emit(moved)
        return
    rows = moved.rows
    say(f"Copied {sum(rows.values()):,} rows into {moved.store}. Attempts: {rows.get('attempts', 0):,}.")
    if moved.earlier:
        say(f"The file that was there is now {moved.earlier}")
    if back:
        say(f"Now unset {DATABASE_URL}, in your shell and in {context.home.env}.")
    else:
        say(f"The bridge and its commands now need {DATABASE_URL}. Keep it in {context.home.env}.")
