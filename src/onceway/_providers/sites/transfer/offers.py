"""What the userscript offers, and whether it may take the saved sign-in's place."""

from dataclasses import dataclass
from typing import Literal

from msgspec import Struct

from onceway._core.shapes import claims, number, word
from onceway._providers.sites import owners
from onceway._providers.sites.capture import NOTHING
from onceway._providers.sites.signins import Credentials, Record, SignIn, is_cookie, is_token

Objection = Literal["account_unknown", "new_login_required", "another_account", "confirmation_required"]


@dataclass(frozen=True)
class Source:
    """A site that the userscript knows."""

    name: str  # in the link and the routes
    title: str
    account_claim: str | None = None  # where its token names the account


SOURCES = {"deepseek-web": Source("deepseek", "DeepSeek"), "kimi-web": Source("kimi", "Kimi", "sub")}


class Offer(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Without a token, it only asks whether the link is good."""

    token: str | None = None
    account_id: str | None = None
    refresh_token: str | None = None
    cookie: str = ""  # as `document.cookie` has it
    user_agent: str = ""
    origin: str | None = None  # the page's
    same_account: bool = False

    def __repr__(self) -> str:
        return "Offer(…)"


def credentials_of(offer: Offer, source: Source) -> Credentials | None:
    """None while nobody is signed in."""
    if offer.token is None or offer.token in NOTHING or not is_token(offer.token):
        return None
    claim = source.account_claim
    pairs = (part.strip().partition("=") for part in offer.cookie.split(";"))
    agent = offer.user_agent
    return Credentials(
        token=offer.token,
        account=word(claims(offer.token).get(claim) if claim else offer.account_id),
        refresh_token=offer.refresh_token if is_token(offer.refresh_token) else None,
        cookies={name: value for name, equals, value in pairs if equals and is_cookie(name, value)},
        user_agent=agent if agent and agent.isascii() and agent.isprintable() else None,
        origin=offer.origin,
    )


def objection(
    new: Credentials, old: SignIn | None, record: Record, *, confirmed: bool, now: float
) -> Objection | None:
    if new.account is None:  # it could be checked neither now nor afterwards
        return "account_unknown"
    kinship = owners.kinship_of(old, new)
    if kinship == "other":
        return "another_account"
    expiry = number(claims(new.token).get("exp"))
    if record.rejects(new.token) or (expiry is not None and expiry <= now):
        return "new_login_required"
    return "confirmation_required" if kinship == "unconfirmed" and not confirmed else None
