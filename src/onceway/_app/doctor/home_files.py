"""The checks of the home's own files: who may read them, the tokens, and the store."""

import os
import shlex
import stat
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Literal

from onceway._app.context import Context
from onceway._app.doctor.findings import Finding, fine, problem, warning
from onceway._core.errors import Problem
from onceway._store import database
from onceway._store.database import Database, Place, StoreError, Tx
from onceway._store.sqlite import DAMAGED

_SECRETS = ("*-token", "pairing-key", "clients/*-token", "sign-ins/*.json", "onceway*.db", "onceway*.db-wal")
_OTHERS = 0o077


def permissions(context: Context) -> Iterator[Finding]:
    home = context.home.path
    if not home.exists():
        yield warning("home", f"{home} is not there yet.", "Run `onceway init`.")
        return
    if not home.is_dir() or not os.access(home, os.R_OK | os.W_OK | os.X_OK):
        yield problem("home", f"{home} is no folder that you can write.", "Set ONCEWAY_HOME to one of yours.")
        return
    secrets = [path for pattern in _SECRETS for path in sorted(home.glob(pattern))]
    with suppress(Problem):  # a later check names it
        if (admin := context.home.token_file("admin", context.env)).exists():
            secrets = list(dict.fromkeys([*secrets, admin]))
    findings = [problem("permissions", *_exposure(path, "600")) for path in secrets if _is_open(path)]
    if _is_open(home / ".env"):  # as an editor leaves it; the home's own mode still guards it
        findings.append(warning("permissions", *_exposure(home / ".env", "600")))
    if _is_open(home):
        findings.append((problem if secrets else warning)("permissions", *_exposure(home, "700")))
    yield fine("home", str(home))
    if os.name == "posix":
        yield from findings or [fine("permissions", "Only you can read the home and its secrets.")]


def tokens(context: Context) -> Iterator[Finding]:
    api, admin = token(context, "api"), token(context, "admin")
    if api and api == admin:
        yield problem("tokens", "The API token and the admin token are the same.", "Change one of them.")


def token(context: Context, kind: Literal["api", "admin"]) -> str | None:
    """None if it has yet to be made."""
    file = context.home.token_file(kind, context.env)
    if context.env.get(f"ONCEWAY_{kind.upper()}_TOKEN", "").strip() or file.exists():
        return context.home.token(kind, context.env)
    return None


def store(context: Context) -> Iterator[Finding]:
    try:
        place = context.store
        if isinstance(place, Path) and not place.exists():
            yield fine("store", "There is none yet. The bridge makes it.")
            return
        with closing(Database(place, read_only=True)) as opened, opened.transaction(write=False) as tx:
            yield _examined(place, tx)
    except StoreError as fault:
        yield problem("store", fault.finding, fault.remedy)


def _examined(place: Place, tx: Tx) -> Finding:
    name = tx.connection.name
    if isinstance(place, Path) and (verdict := tx.value("PRAGMA integrity_check(1)")) != "ok":
        return problem("store", f"The store {name} is damaged ({verdict.splitlines()[-1]}).", DAMAGED)
    if database.is_newer(tx):
        return problem("store", f"The store {name} was written by a newer onceway.", "Upgrade onceway.")
    if not isinstance(place, Path):
        return fine("store", f"{name} answers.")
    if not os.access(place, os.W_OK):
        return problem("store", f"The store {name} cannot be written.", f"Run `{_chmod('600', place)}`.")
    return fine("store", "It is whole.")


def _is_open(path: Path) -> bool:
    return path.exists() and bool(path.stat().st_mode & _OTHERS)


def _exposure(path: Path, mode: str) -> tuple[str, str]:
    found = stat.S_IMODE(path.stat().st_mode)
    return f"{path} is open to other users (mode {found:03o}).", f"Run `{_chmod(mode, path)}`."


def _chmod(mode: str, path: Path) -> str:
    return shlex.join(["chmod", mode, str(path)])
