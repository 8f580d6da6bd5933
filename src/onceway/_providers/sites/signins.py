"""Sign-ins: one private file for each provider, read afresh for each request."""

import re
from pathlib import Path

import filelock
from msgspec import Struct

from onceway._core import jsonio, keys
from onceway._system.files import private_folder, write_private

_FOLDER = "sign-ins"
_TOKEN = re.compile(r"[!-~]{1,8192}")
_COOKIE_NAME = re.compile(r"[!#-'*+.0-9A-Z^-z|~-]+")
_COOKIE_VALUE = re.compile(r"[ -:<-~]*")
_HEADER_VALUE = re.compile(r"[ -~]*")
# A shorter cookie is a preference, such as "en-US", and masking it would mangle ordinary text.
_SECRET_COOKIE = 16
_REJECTED_KEPT = 16


class Credentials(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a site takes as proof of who is asking. Every part of it is fit for a header."""

    token: str
    account: str | None = None  # the site's id for the account, if it is known
    refresh_token: str | None = None
    expires_at: float | None = None  # as the site stated it, apart from the token
    cookies: dict[str, str] = {}
    user_agent: str | None = None
    origin: str | None = None  # where the person signed in, if that was in a browser

    def __post_init__(self) -> None:
        fit = (
            is_token(self.token)
            and (self.refresh_token is None or is_token(self.refresh_token))
            and all(is_cookie(*cookie) for cookie in self.cookies.items())
            and _HEADER_VALUE.fullmatch(self.user_agent or "")
        )
        if not fit:
            raise ValueError("a part of the sign-in cannot go into a header")

    def __repr__(self) -> str:
        return "Credentials(…)"

    def secrets(self) -> list[str]:
        cookies = [value for value in self.cookies.values() if len(value) >= _SECRET_COOKIE]
        return [secret for secret in (self.token, self.refresh_token, *cookies) if secret]


class Owner(Struct, frozen=True):
    id: str  # what conversations are filed under
    account: str | None = None


class Record(Struct, frozen=True, omit_defaults=True):
    """What was known of the site's refusals when a sign-in was saved."""

    after: str | None = None  # the provider's newest attempt: only later ones can have used this sign-in
    rejected: tuple[str, ...] = ()  # digests of tokens

    def rejects(self, token: str) -> bool:
        return keys.digest_of(token) in self.rejected

    def noting(self, token: str, *, rejected: bool) -> "Record":
        digest = keys.digest_of(token)
        others = tuple(each for each in self.rejected if each != digest)
        return Record(self.after, (*others, digest)[-_REJECTED_KEPT:] if rejected else others)


class SignIn(Struct, frozen=True, kw_only=True, omit_defaults=True):
    kind: str
    credentials: Credentials
    owner: Owner
    # The owner before this one, while nobody has said whether the two are one account.
    former: Owner | None = None
    record: Record = Record()


class SignInFile:
    def __init__(self, home: Path, provider: str, kind: str) -> None:
        self.path = home / _FOLDER / f"{provider}.json"
        self.kind = kind

    def read(self) -> SignIn | None:
        """None also for a file that is damaged, or that another site's provider left under this name."""
        try:
            sign_in = jsonio.load(self.path.read_text(encoding="utf-8-sig"), SignIn)
        except (OSError, ValueError):
            return None
        return sign_in if sign_in.kind == self.kind else None

    def replace(self, old: SignIn | None, new: SignIn) -> bool:
        """Save `new`, unless what is saved is no longer `old`."""
        with _lock(self.path.parent):
            if self.read() != old:
                return False
            write_private(self.path, jsonio.dumps(new))
            return True


def remove(home: Path, provider: str) -> bool:
    """Whether there was a sign-in under this name, of whatever kind."""
    folder = home / _FOLDER
    found = [path for path in folder.glob("*.json") if path.stem == provider]
    for path in found:
        with _lock(folder):
            path.unlink(missing_ok=True)
    return bool(found)


def is_token(text: object) -> bool:
    return isinstance(text, str) and bool(_TOKEN.fullmatch(text))


def is_cookie(name: str, value: str) -> bool:
    return bool(_COOKIE_NAME.fullmatch(name) and _COOKIE_VALUE.fullmatch(value))


def _lock(folder: Path) -> filelock.BaseFileLock:
    return filelock.FileLock(private_folder(folder) / ".lock", mode=0o600)
