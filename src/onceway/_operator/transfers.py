"""Sign-in transfers. One starts with a nonce, which is good for one sign-in within ten minutes."""

import asyncio
import hmac
import secrets
from dataclasses import dataclass, field
from typing import cast

from msgspec import Struct

from onceway._core.clock import MINUTE
from onceway._core.errors import Problem, Stop
from onceway._core.states import State
from onceway._operator import holds
from onceway._operator.operator import Operator
from onceway._providers.sites import owners
from onceway._providers.sites.codes import SIGN_IN
from onceway._providers.sites.signins import Credentials, Owner, Record, SignIn, SignInFile
from onceway._providers.sites.site import SiteSettings
from onceway._providers.sites.transfer import offers
from onceway._providers.sites.transfer.export import NAME
from onceway._providers.sites.transfer.offers import SOURCES, Offer, Source
from onceway._store import accounts, attempts
from onceway._store.database import Tx

LIFETIME = 10 * MINUTE
STEPS = (
    "Open this link in your everyday browser, and sign in there if you need to.\n"
    "It works once, within ten minutes.\n"
    f"The browser needs the script {NAME}.user.js, which `onceway userscript --output DIR` writes."
)

_LOOK_BACK = 1000  # attempts
_SAVED = "The sign-in for {provider} is saved."
_AGAIN = "To start anew, run `onceway login {provider} --transfer`."
# A transfer that is still open has one of these states.
_OPEN = {
    "waiting": "Waiting for you to sign in to {title}.",
    "account_unknown": "The page does not say which {title} account this is, so nothing was saved. "
    "Sign in once more, or use `onceway login {provider}` without --transfer.",
    "confirmation_required": "Is this the same {title} account as before? Its conversations will go on.",
    "new_login_required": "{title} no longer accepts this sign-in. Sign out there, and sign in again.",
    "another_account": "This is another {title} account, so nothing was saved. Sign in to the earlier one. "
    "To change accounts, run `onceway logout {provider}` and start anew.",
}
_USED = ("saved", "saved_paused")
_MESSAGES = {
    **_OPEN,
    "idle": "No transfer has been started for {provider}.",
    "saved": _SAVED,
    "saved_paused": _SAVED + " The provider stays paused until you run `onceway resume {provider}`.",
    "expired": "The link has run out, so nothing was saved. " + _AGAIN,
    "cancelled": "The transfer was cancelled, so nothing was saved. " + _AGAIN,
    "state_changed": "The saved sign-in changed meanwhile, so this one was not saved. " + _AGAIN,
    "failed": "The sign-in could not be written to the home, so nothing was saved. " + _AGAIN,
}


class Report(Struct, frozen=True):
    provider: str
    status: str
    message: str
    open: bool

    @property
    def saved(self) -> bool:
        return self.status in _USED

    @property
    def note(self) -> str:
        """The message, for a reader who is not at the browser."""
        asking = self.status == "confirmation_required"
        return "Confirm in the browser that this is the same account as before." if asking else self.message


class Invitation(Struct, frozen=True, kw_only=True):
    provider: str
    nonce: str
    url: str  # the nonce is in its fragment, which a browser does not send to the site
    expires_in: int
    account_bound: bool


@dataclass(kw_only=True)
class Transfer:
    provider: str
    source: Source
    origins: tuple[str, ...]
    file: SignInFile
    owner: Owner | None  # when it started
    expires_at: float
    nonce: str = field(default_factory=lambda: secrets.token_urlsafe(32), repr=False)
    status: str = "waiting"


class Transfers:
    """They live in memory, so a restart voids every nonce."""

    def __init__(self, operator: Operator) -> None:
        self._operator, self._store, self._clock = operator, operator.store, operator.clock
        self._latest: dict[str, Transfer] = {}
        self._turn = asyncio.Lock()

    async def start(self, name: str) -> Invitation:
        """It takes the place of the provider's earlier transfer."""
        provider, settings = self._named(name)
        source, file = SOURCES[settings.kind], SignInFile(self._operator.home.path, provider, settings.kind)
        async with self._turn:
            saved = file.read()
            self._latest[provider] = transfer = Transfer(
                provider=provider,
                source=source,
                origins=settings.origins,
                file=file,
                owner=saved.owner if saved else None,
                expires_at=self._clock.now() + LIFETIME,
            )
        used = saved.credentials.origin if saved else None
        fragment = (
            f"bridge_session={transfer.nonce}&site={source.name}&expires={transfer.expires_at * 1000:.0f}"
        )
        return Invitation(
            provider=provider,
            nonce=transfer.nonce,
            url=f"{used if used in settings.origins else settings.origin}/#{fragment}",
            expires_in=int(LIFETIME),
            account_bound=bool(saved and saved.owner.account),
        )

    async def watch(self, name: str, *, cancel: bool = False) -> Report:
        provider, settings = self._named(name)
        async with self._turn:
            if (transfer := self._latest.get(provider)) is None:
                return _report(provider, SOURCES[settings.kind], "idle")
            if self._is_open(transfer) and cancel:
                transfer.status = "cancelled"
            return _report(provider, transfer.source, transfer.status)

    def find(self, site: str, nonce: str) -> Transfer | None:
        given = nonce.encode(errors="replace")
        for transfer in self._latest.values():
            if hmac.compare_digest(given, transfer.nonce.encode()) and transfer.source.name == site:
                return transfer
        return None

    async def capture(self, transfer: Transfer, offer: Offer) -> Report:
        """It runs to its end even if the page leaves, or a saved sign-in could be left with a live nonce."""
        return await asyncio.shield(self._capture(transfer, offer))

    async def _capture(self, transfer: Transfer, offer: Offer) -> Report:
        async with self._turn:
            if self._latest[transfer.provider] is not transfer:
                transfer.status = "cancelled"
            if not self._is_open(transfer):
                raise _refusal(transfer)
            new = offers.credentials_of(offer, transfer.source)
            transfer.status = await self._consider(transfer, new, offer.same_account) if new else "waiting"
            if transfer.status in ("another_account", "state_changed", "failed"):
                raise _refusal(transfer)
            return _report(transfer.provider, transfer.source, transfer.status)

    async def _consider(self, transfer: Transfer, new: Credentials, confirmed: bool) -> str:
        old = transfer.file.read()
        if (old.owner if old else None) != transfer.owner:
            return "state_changed"
        record = await self._store.run(record_of, transfer.provider, old)
        if objection := offers.objection(new, old, record, confirmed=confirmed, now=self._clock.now()):
            return objection
        try:
            await asyncio.to_thread(owners.save_over, transfer.file, old, new, lambda: confirmed, record)
        except Problem:
            return "state_changed"
        except OSError:
            return "failed"
        transfer.status = "saved_paused"  # the nonce is used, even if the store now fails
        paused = await self._store.run(_lift, transfer.provider, self._clock.now())
        return "saved_paused" if paused else "saved"

    def _is_open(self, transfer: Transfer) -> bool:
        if transfer.status in _OPEN and self._clock.now() >= transfer.expires_at:
            transfer.status = "expired"
        return transfer.status in _OPEN

    def _named(self, name: str) -> tuple[str, SiteSettings]:
        """By the provider's own name, or else by its site's."""
        able = {
            provider: cast(SiteSettings, settings)
            for provider, settings in self._operator.providers().items()
            if settings.kind in SOURCES and not self._operator.adapter(provider).profile.in_browser
        }
        for provider in (name, *(each for each in able if SOURCES[able[each].kind].name == name)):
            if provider in able:
                return provider, able[provider]
        raise Problem(
            f"The running bridge has no provider {name} that takes a transferred sign-in. That is for "
            f"{' and '.join(SOURCES)}, over HTTP. Turn one on in the config, and start the bridge again."
        )


def record_of(tx: Tx, provider: str, saved: SignIn | None) -> Record:
    """For the sign-in that follows `saved`: the journal tells what the site last made of that one's token."""
    latest = attempts.newest(tx, _LOOK_BACK, provider=provider)
    record = saved.record if saved else Record()
    for attempt in latest:
        if saved is None or attempt.id == record.after:
            break
        # A request that only met the pause has the same code, but no words of the site's.
        refused = attempt.code in SIGN_IN and bool(attempt.detail or attempt.sent_at)
        if refused or attempt.state in (State.ACCEPTED, State.REJECTED):
            record = record.noting(saved.credentials.token, rejected=refused)
            break
    return Record(latest[0].id if latest else None, record.rejected)


def _lift(tx: Tx, provider: str, now: float) -> bool:
    """Lift a sign-in pause under which no generation was sent. Returns whether a pause still stands."""
    account = accounts.lock(tx, provider)
    cause = attempts.find(tx, account.pause_attempt or "")
    if account.pause_code in SIGN_IN and cause and cause.sent_at is None:
        holds.resume(tx, provider, now)
        return False
    return account.pause_code is not None


def _report(provider: str, source: Source, status: str) -> Report:
    message = _MESSAGES[status].format(provider=provider, title=source.title)
    return Report(provider, status, message, status in _OPEN)


def _refusal(transfer: Transfer) -> Stop:
    if transfer.status in _USED:
        again = _AGAIN.format(provider=transfer.provider)
        return Stop("used", "This link has been used, so nothing was changed.", again, status=409)
    return Stop(
        transfer.status, _report(transfer.provider, transfer.source, transfer.status).message, status=409
    )
