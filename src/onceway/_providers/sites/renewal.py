"""Renewing a short-lived token: if the user opted in, once, just before a request.

Any doubt stops the request before its generation: a refusal, no whole answer, a new token that is another
account's or lasts no longer, or a saved sign-in that changed meanwhile or cannot be written.
"""

import asyncio
from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass

from msgspec.structs import replace

from onceway._core.shapes import claims, number
from onceway._providers.protocol import Context, Gate
from onceway._providers.sites.adapter import Adapter
from onceway._providers.sites.codes import RUN_OUT
from onceway._providers.sites.line import Call, Response
from onceway._providers.sites.refusals import Recognise, Refusal
from onceway._providers.sites.signins import Credentials, SignIn, is_token
from onceway._providers.sites.site import SiteSettings, check_origin, origin_of

_LAST_SECONDS = 60
_CHANGED = "the saved sign-in changed during its renewal"


class RenewalSettings(SiteSettings, frozen=True, kw_only=True):
    renew_session: bool = False
    """Renew a token that has under 60 seconds left, once, before a request."""
    auth_url: str | None = None
    """Where to renew it. Without it, the site's own host for that, or any other `base_url`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.auth_url is not None:
            check_origin(self.auth_url, "auth_url")

    def auth_origin(self, origin: str, known: dict[str, str]) -> str:
        return origin_of(self.auth_url) if self.auth_url else known.get(origin, origin)


@dataclass(frozen=True, repr=False)
class Offer:
    """What a renewal's response holds, none of it checked."""

    token: object
    refresh_token: object
    cookies: dict[str, str]  # all of them, as they now stand
    expires_at: float | None = None


class RenewingAdapter(Adapter):
    _IDENTITY: tuple[str, ...]  # the claims that name the account; the first must be there

    def __init__(
        self, settings: RenewalSettings, context: Context, *, models: Iterable[str], recognise: Recognise
    ) -> None:
        super().__init__(settings, context, models=models, recognise=recognise)
        self._renews = settings.renew_session
        self._lead = 2 * settings.between_calls  # a request's last call may come this much after its start
        self._exchanges: set[asyncio.Task[SignIn]] = set()

    @abstractmethod
    def _renewal(self, credentials: Credentials) -> Call: ...

    @abstractmethod
    def _offer(self, response: Response, old: Credentials) -> Offer: ...

    async def close(self) -> None:
        await asyncio.gather(*self._exchanges, return_exceptions=True)
        await super().close()

    def has_expired(self) -> bool:
        sign_in = self._file.read()
        return sign_in is not None and self._has_run_out(sign_in.credentials)

    def needs_login(self) -> bool:
        return self.owner() is None or (self.has_expired() and not self._renewals())

    def _renewals(self) -> int:
        """How many calls a request would spend on renewal now."""
        sign_in = self._file.read()
        return int(sign_in is not None and self._is_due(sign_in.credentials))

    async def _fresh(self, sign_in: SignIn, gate: Gate) -> SignIn:
        if not self._is_due(sign_in.credentials):
            if self._has_run_out(sign_in.credentials):
                raise Refusal("login_required", RUN_OUT)
            return sign_in
        await gate.spend("http")
        # The site may void the old refresh token, so the new one is saved even if the client leaves.
        exchange = asyncio.create_task(self._exchange(sign_in))
        self._exchanges.add(exchange)
        exchange.add_done_callback(self._forget)
        return await asyncio.shield(exchange)

    def _forget(self, exchange: asyncio.Task[SignIn]) -> None:
        self._exchanges.discard(exchange)
        if not exchange.cancelled():
            exchange.exception()  # nobody may be left to hear of it

    def _has_run_out(self, credentials: Credentials) -> bool:
        expiry = _expiry(credentials.token, credentials.expires_at)
        return expiry is not None and expiry <= self._context.clock.now() + self._lead

    def _is_due(self, credentials: Credentials) -> bool:
        if not self._renews or not credentials.refresh_token:
            return False
        expiry = _expiry(credentials.token, credentials.expires_at)
        return expiry is not None and expiry - self._context.clock.now() < _LAST_SECONDS

    async def _exchange(self, sign_in: SignIn) -> SignIn:
        if self._file.read() != sign_in:
            raise Refusal("safety_state_unavailable", _CHANGED)
        old = sign_in.credentials
        response = await self._line.side_call(self._renewal(old))
        offer = self._offer(response, old)
        token = str(offer.token) if is_token(offer.token) and not response.refusal else None
        if token and not self._same_account(old.token, token):
            raise Refusal("session_expired", "the renewed token is not known to be this account's")

        # What the site rotated is kept even if the token is no good, or the next renewal could not work.
        refresh_token = str(offer.refresh_token) if is_token(offer.refresh_token) else old.refresh_token
        new = replace(old, refresh_token=refresh_token, cookies=offer.cookies)
        outlived = max(_expiry(old.token, old.expires_at) or 0, self._context.clock.now())
        if good := token if token and (_expiry(token, offer.expires_at) or 0) > outlived else None:
            new = replace(new, token=good, expires_at=offer.expires_at)
        self._used += new.secrets()
        renewed = replace(sign_in, credentials=new)
        if renewed != sign_in:
            await self._save(sign_in, renewed)
        response.accepted()
        if not good:
            raise Refusal("session_expired", "the renewal gave no token that lasts longer")
        return renewed

    def _same_account(self, old_token: str, new_token: str) -> bool:
        old, new = claims(old_token), claims(new_token)
        return bool(old.get(self._IDENTITY[0])) and all(
            old.get(key) == new.get(key) for key in self._IDENTITY
        )

    async def _save(self, old: SignIn, new: SignIn) -> None:
        try:
            saved = await asyncio.to_thread(self._file.replace, old, new)
        except OSError as error:
            raise Refusal("safety_state_unavailable", error.strerror or "") from None
        if not saved:
            raise Refusal("safety_state_unavailable", _CHANGED)


def _expiry(token: str, stated: float | None) -> float | None:
    """The earlier of what the token says and what the site said of it."""
    return min(
        (each for each in (number(claims(token).get("exp")), stated) if each is not None), default=None
    )
