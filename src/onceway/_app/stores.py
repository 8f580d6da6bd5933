"""Which store a home uses.

A variable names it, and each shell has its own variables. So the home keeps a note of the database that its
bridge uses, and whoever would act on another store is refused. The note holds no user name or password.
"""

import importlib.util
from collections.abc import Mapping
from contextlib import closing

import msgspec
from msgspec import Struct

from onceway._core.errors import Problem
from onceway._store import identity
from onceway._store.connection import DATABASE_URL
from onceway._store.database import Database, Place, Server
from onceway._store.writer import Writer
from onceway._system.extras import install_command
from onceway._system.files import write_private
from onceway._system.home import Home

FORGET = "`onceway copy-store --forget`"


class Note(Struct, frozen=True):
    id: str
    name: str
    left: bool = False  # it was copied back, so the home's file is the store and this one is out of date


def named(home: Home, env: Mapping[str, str]) -> Place:
    """What the variables say, whether or not it is the home's store."""
    if not (url := env.get(DATABASE_URL, "").strip()):
        return home.store
    if not importlib.util.find_spec("psycopg"):
        raise Problem(f"{DATABASE_URL} needs the extra `postgres`. Run `{install_command('postgres')}`.")
    return Server(url)


def check(home: Home, place: Place) -> None:
    """Raises Problem if the home's store is another. It writes to neither."""
    note = read_note(home)
    if note and not note.left:
        if not isinstance(place, Server):
            raise Problem(
                f"This home's store is {note.name}, but {DATABASE_URL} is not set, so nothing was done. "
                f"Set it in {home.env}, where every command and the service find it. "
                "With it set, `onceway copy-store --back` returns to a file in the home. "
                f"If that store is gone for good, run {FORGET}."
            )
        if _id_of(place) != note.id:
            raise Problem(
                f"This home's store is {note.name}, but {DATABASE_URL} leads to another, so nothing "
                f"was done. Correct it. If that store is gone for good, run {FORGET}."
            )
    elif isinstance(place, Server):
        if home.address():
            raise Problem(
                f"The bridge that runs on this home uses {home.store}, but {DATABASE_URL} names another "
                "store, so nothing was done. Unset it, or stop the bridge and run `onceway copy-store`."
            )
        if note and _id_of(place) == note.id:
            raise Problem(
                f"The store was copied back from {note.name} to {home.store}, but {DATABASE_URL} still names "
                f"the old one, so nothing was done. Unset it, in your shell and in {home.env}."
            )


async def adopt(home: Home, store: Writer) -> None:
    """A bridge has begun to serve from this store, which `check` has passed."""
    if isinstance(store.place, Server):
        note = Note(await store.run(identity.ensure), store.name)
        if note != read_note(home):
            write_note(home, note)


def is_shared(home: Home) -> bool:
    return bool((note := read_note(home)) and not note.left)


def read_note(home: Home) -> Note | None:
    try:
        return msgspec.json.decode(home.store_note.read_bytes(), type=Note)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (msgspec.DecodeError, UnicodeError):
        raise Problem(
            f"{home.store_note} is damaged, so it is not known which store this home uses. Run {FORGET}."
        ) from None


def write_note(home: Home, note: Note) -> None:
    write_private(home.store_note, msgspec.json.encode(note))


def _id_of(server: Server) -> str | None:
    with closing(Database(server, read_only=True)) as database, database.transaction(write=False) as tx:
        return identity.read(tx)
