"""Whose conversations a new sign-in may go on with."""

from collections.abc import Callable
from typing import Literal

from onceway._core import keys
from onceway._core.errors import Problem
from onceway._providers.sites.signins import Credentials, Owner, Record, SignIn, SignInFile

# How a new sign-in stands to the one before it.
Kinship = Literal["first", "same", "other", "unconfirmed"]


def kinship_of(old: SignIn | None, new: Credentials) -> Kinship:
    """As far as it can be told without asking the user."""
    return _succession(old, new, _own(old.kind, new), lambda: False)[0] if old else "first"


def save(
    file: SignInFile, new: Credentials, same_account: Callable[[], bool], record: Record | None = None
) -> Kinship:
    """`same_account` asks the user, and is called only if the ids do not tell."""
    old = file.read()
    return save_over(file, old, new, same_account, record or (old.record if old else Record()))


def save_over(
    file: SignInFile, old: SignIn | None, new: Credentials, same_account: Callable[[], bool], record: Record
) -> Kinship:
    """Raises Problem if the saved sign-in is no longer that of the owner of `old`."""
    kinship, owner, former = _succession(old, new, _own(file.kind, new), same_account)
    sign_in = SignIn(kind=file.kind, credentials=new, owner=owner, former=former, record=record)
    if file.replace(old, sign_in):
        return kinship
    # A renewal may have come between, which changes the token and never the owner.
    latest = file.read()
    if old and latest and latest.owner == old.owner and file.replace(latest, sign_in):
        return kinship
    raise Problem("The saved sign-in changed meanwhile, so this one was not saved. Sign in once more.")


def _own(kind: str, new: Credentials) -> Owner:
    """Made from the account's id, so that its conversations are found again after a spell with another."""
    proof = ("account", new.account) if new.account else ("token", new.token)
    return Owner(keys.digest_of((kind, *proof)), new.account)


def _succession(
    old: SignIn | None, new: Credentials, own: Owner, same_account: Callable[[], bool]
) -> tuple[Kinship, Owner, Owner | None]:
    if old is None:
        return "first", own, None
    earlier = old.owner
    if earlier.account and new.account:
        return ("same", earlier, None) if earlier.account == new.account else ("other", own, None)
    if old.former and new.account and old.former.account == new.account:
        return "same", old.former, None
    if old.credentials.token == new.token:
        own = Owner(earlier.id, new.account or earlier.account)
        if old.former is None or (own.account and old.former.account):
            return "same", own, None
        earlier = old.former  # the same token once more is the way to confirm it afterwards
    if same_account():
        return "same", Owner(earlier.id, own.account or earlier.account), None
    return "unconfirmed", own, earlier
