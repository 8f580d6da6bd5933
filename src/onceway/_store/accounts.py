"""Each account's pause, pacing and import permits."""

from msgspec import Struct, structs

from onceway._store.database import Tx


class Account(Struct, frozen=True):
    provider: str
    pause_code: str | None = None
    pause_attempt: str | None = None
    paused_at: float | None = None
    active_at: float | None = None
    counted_from: int = 0
    spare_chat: bytes | None = None
    pause_until: float | None = None
    pause_advice: str | None = None
    pause_state: str | None = None  # of the attempt that paused it, as it is now


class Permit(Struct, frozen=True, kw_only=True):
    """Leave for one rebuild of a history that the bridge would otherwise not send."""

    provider: str
    history: str
    messages: int
    owner: str
    archive: str
    digest: str
    expires_at: float
    used_by: str | None = None
    set_up: str | None = None
    session: str | None = None
    source: str | None = None


_PAUSE_STATE = "(SELECT state FROM attempts WHERE id = pause_attempt)"
_ACCOUNTS = f"SELECT {', '.join(Account.__struct_fields__[:-1])}, {_PAUSE_STATE} FROM accounts"
_PERMITS = f"SELECT {', '.join(Permit.__struct_fields__)} FROM permits"


def get(tx: Tx, provider: str) -> Account:
    row = tx.one(f"{_ACCOUNTS} WHERE provider = ?", (provider,))
    return Account(*row) if row else Account(provider)


def lock(tx: Tx, provider: str) -> Account:
    """Take this before reading anything that a budget depends on. It lasts until the commit."""
    tx.run(
        "INSERT INTO accounts (provider) VALUES (?)"
        " ON CONFLICT (provider) DO UPDATE SET provider = excluded.provider",
        (provider,),
    )
    return get(tx, provider)


def update(tx: Tx, provider: str, **columns: object) -> None:
    lock(tx, provider)
    tx.update("accounts", {"provider": provider}, **columns)


def pause(
    tx: Tx,
    provider: str,
    code: str,
    attempt: str,
    now: float,
    *,
    until: float | None = None,
    advice: str | None = None,
) -> None:
    """A pause that already stands keeps its own cause."""
    if not lock(tx, provider).pause_code:
        said = {"pause_until": until, "pause_advice": advice}
        update(tx, provider, pause_code=code, pause_attempt=attempt, paused_at=now, **said)


def paused(tx: Tx) -> list[Account]:
    return [Account(*row) for row in tx.all(f"{_ACCOUNTS} WHERE pause_code IS NOT NULL ORDER BY provider")]


def rebuilt_by(tx: Tx, provider: str, history: str) -> str | None:
    """The attempt that used up this history's permit."""
    attempt: str | None = tx.value(
        "SELECT used_by FROM permits WHERE provider = ? AND history = ?", (provider, history)
    )
    return attempt


def standing_permits(tx: Tx, provider: str, now: float) -> list[Permit]:
    rows = tx.all(
        f"{_PERMITS} WHERE provider = ? AND used_by IS NULL AND expires_at > ? ORDER BY messages DESC",
        (provider, now),
    )
    return [Permit(**row) for row in rows]


def issue(tx: Tx, permit: Permit) -> None:
    """Takes the place of one for the same history that was never used."""
    tx.run(
        "DELETE FROM permits WHERE provider = ? AND history = ? AND used_by IS NULL",
        (permit.provider, permit.history),
    )
    tx.insert("permits", **structs.asdict(permit))


def use_up(tx: Tx, permit: Permit, attempt: str, history: str, now: float) -> bool:
    """`history` is the one that is sent. It may be longer than the permit's, and gets no permit either."""
    changed = tx.run(
        "UPDATE permits SET used_by = ?"
        " WHERE provider = ? AND history = ? AND digest = ? AND used_by IS NULL AND expires_at > ?",
        (attempt, permit.provider, permit.history, permit.digest, now),
    )
    if changed and not rebuilt_by(tx, permit.provider, history):
        issue(tx, structs.replace(permit, history=history, used_by=attempt))
    return changed == 1


def archives(tx: Tx) -> list[str]:
    """The file that each permit was bound to."""
    return [row["archive"] for row in tx.all("SELECT archive FROM permits")]
