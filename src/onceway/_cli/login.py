"""`login` and `logout`."""

import getpass
import sys
from typing import Annotated

from cyclopts import Parameter

from onceway._cli import kinds, window
from onceway._cli.context import Context, Given
from onceway._cli.output import confirm, say, warn
from onceway._core import limits
from onceway._core.errors import Problem
from onceway._providers.sites import capture, deepseek, kimi, owners, qwen, signins
from onceway._providers.sites.renewal import RenewalSettings
from onceway._providers.sites.signins import Credentials, SignInFile
from onceway._providers.sites.site import Site, SiteSettings

Flag = Annotated[bool, Parameter(negative=())]

SITES = {"deepseek-web": deepseek.SITE, "qwen-web": qwen.SITE, "kimi-web": kimi.SITE}
_STDIN_BYTES = 64 * limits.KIB
_WARNING = (
    "Warning: onceway will use your own {title} account through the calls that the site's page makes. "
    "The site's terms may forbid that, and accounts used in this way have been restricted. "
    "No limit is known to prevent it."
)
_KINSHIP: dict[owners.Kinship, str] = {
    "first": "",
    "same": "It is the same account, so its conversations go on.",
    "other": "It is another account, so the earlier account's conversations will not be continued.",
    "unconfirmed": "It is not known to be the same account, so earlier conversations will not be continued.",
}


async def login(
    provider: str,
    *,
    token_stdin: Flag = False,
    keep_open: Flag = False,
    channel: str | None = None,
    yes: Flag = False,
    context: Given,
) -> None:
    """Save a sign-in for a chat site. A running bridge uses it at once. No pause is lifted.

    A browser window opens, and you have five minutes to sign in there yourself.

    Example: `onceway login deepseek`

    Parameters
    ----------
    provider
        The provider's name in the config file.
    token_stdin
        Open no browser, and read the site's token from standard input.
    keep_open
        Leave the window open after the sign-in is saved, until you close it.
    channel
        The browser: chrome, msedge, chromium, or the path of one like them.
    yes
        Confirm that this is the same account as before, where the sign-in does not tell.
    """
    settings = _settings(provider, context)
    site, file = SITES[settings.kind], SignInFile(context.home.path, provider, settings.kind)
    if token_stdin and (keep_open or channel):
        raise Problem("--token-stdin opens no browser, so it takes neither --keep-open nor --channel.")
    warn(_WARNING.format(title=site.title))

    def save(credentials: Credentials) -> None:
        kinship = owners.save(file, credentials, lambda: yes or (not token_stdin and _ask(site)))
        say(f"The sign-in for {provider} is saved. {_KINSHIP[kinship]}".rstrip())
        if kinship == "unconfirmed" and token_stdin:
            say(f"If it is the same, give this token to `onceway login {provider} --token-stdin --yes`.")
        if isinstance(settings, RenewalSettings) and settings.renew_session and not credentials.refresh_token:
            warn("It has no refresh token, so it cannot be renewed.")

    if token_stdin:
        save(capture.from_text(site, _read_token()))
    else:
        async with window.opened(site, settings, channel, context) as watched:
            warn(f"Sign in to {site.title} in the window that has opened.")
            first = await watched.sign_in()
            if keep_open:
                save(first)
                warn("Close the window when you are done.")
                await watched.follow(first, lambda newer: owners.save(file, newer, lambda: False))
        if not keep_open:
            save(first)  # any question is asked with the window out of the way
    say(f"If {provider} is paused, `onceway resume {provider}` lifts the pause.")


def logout(provider: str, *, context: Given) -> None:
    """Remove a saved sign-in. The site is not told, so the session there lasts until you end it.

    Example: `onceway logout deepseek`

    Parameters
    ----------
    provider
        The provider's name, even if it has been turned off since.
    """
    if signins.remove(context.home.path, provider):
        say(f"The sign-in for {provider} is removed.")
        return
    if provider not in kinds.SITES:
        _settings(provider, context)
    say(f"No sign-in was saved for {provider}.")


def _settings(provider: str, context: Context) -> SiteSettings:
    settings = context.provider(provider)
    if not isinstance(settings, SiteSettings):
        raise Problem(f"Provider {provider} is of the kind {settings.kind}, which has no sign-in.")
    return settings


def _read_token() -> str:
    if sys.stdin.isatty():
        try:
            return getpass.getpass("Token (it is not shown): ")
        except EOFError:
            return ""
    data = sys.stdin.buffer.read(_STDIN_BYTES + 1)
    if len(data) > _STDIN_BYTES:
        raise Problem("That is far longer than a token, so nothing was saved.")
    return data.decode("utf-8-sig", errors="replace")


def _ask(site: Site) -> bool:
    try:
        confirm(f"Is this the same {site.title} account as before?", yes=False)
    except Problem:
        return False
    return True
