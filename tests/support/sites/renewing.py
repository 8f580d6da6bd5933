"""A simulated site whose tokens are short-lived, and can be renewed."""

import secrets

from tests.support.sites.base import Site, jwt


class RenewingSite(Site):
    """`token` comes with `refresh_token`, which works once. `next_claims` spoil the next renewed token.

    A token lasts `lifetime` seconds on the site's clock. The real sites' lifetime is 900; the default is
    long, so that a test of something else may let days pass.
    """

    renewal_path: str

    def __init__(self, clock=None, *, lifetime=10**9):
        self.lifetime = lifetime
        self.next_claims = {}
        self._expiries, self._refresh_tokens = {}, {}
        super().__init__(clock)

    @property
    def renewals(self):
        return [each for each in self.requests if each.path == self.renewal_path]

    def expire(self):
        super().expire()
        self._refresh_tokens.clear()

    def _make_token(self, account):
        claims = {**self._claims(account), "exp": int(self.now() + self.lifetime), **self.next_claims}
        token, self.next_claims = jwt(**claims), {}
        self._expiries[token] = claims["exp"]
        self.refresh_token = secrets.token_urlsafe(32)
        self._refresh_tokens[self.refresh_token] = account
        return token

    def _account(self, request):
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        return super()._account(request) if self.now() < self._expiries.get(token, 0) else None

    def _renewed(self, refresh_token):
        account = self._refresh_tokens.pop(refresh_token, None)
        return account and self.new_token(account)
