"""`login` and `logout`."""

import sys
from collections.abc import Callable

from onceway._app import kinds
from onceway._app.context import Context
from onceway._app.operating import reading
from onceway._app.variables import key_variable
from onceway._cli.login.transfer import run_transfer
from onceway._cli.output import ask_secret, confirm, say, warn
from onceway._cli.parameters import Flag, Given
from onceway._core import limits
from onceway._core.errors import Problem
from onceway._core.settings import ProviderSettings
from onceway._operator import transfers
from onceway._providers.allowance import AccountSettings
from onceway._providers.api.settings import shown_key_env
from onceway._providers.sites import capture, deepseek, kimi, login_window, owners, qwen, signins
from onceway._providers.sites.renewal import RenewalSettings
from onceway._providers.sites.signins import Credentials, SignInFile
from onceway._providers.sites.site import Site, SiteSettings
from onceway._providers.sites.transfer.offers import SOURCES

SITES = {"deepseek-web": deepseek.SITE, "qwen-web": qwen.SITE, "kimi-web": kimi.SITE}
_STDIN_BYTES = 64 * limits.KIB
_WARNING = (
    "Warning: onceway will use your own {title} account through the calls that the site's page makes. "
    "The site's terms may forbid that, and accounts used in this way have been restricted. "
    "No limit is known to prevent it.\n{reports}\n{official}"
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
    transfer: Flag = False,
    keep_open: Flag = False,
    channel: str | None = None,
    yes: Flag = False,
    context: Given,
) -> None:
    """Save a sign-in for a chat site. A running bridge uses it at once.

    A browser window opens, and you have five minutes to sign in there yourself. No pause is lifted,
    except that --transfer lifts a sign-in pause under which no generation was sent.

    Example: `onceway login deepseek`

    Parameters
    ----------
    provider
        The provider's name in the config file.
    token_stdin
        Open no browser, and read the site's token from standard input.
    transfer
        Take the sign-in from your everyday browser, through the userscript (DeepSeek and Kimi).
    keep_open
        Leave the window open after the sign-in is saved, until you close it.
    channel
        The browser: chrome, msedge, chromium, or the path of one like them.
    yes
        Confirm that this is the same account as before, where the sign-in does not tell.
    """
    settings = _settings(provider, context)
    site, file = SITES[settings.kind], SignInFile(context.home.path, provider, settings.kind)
    if (token_stdin or transfer) and (keep_open or channel):
        way = "--transfer" if transfer else "--token-stdin"
        raise Problem(f"{way} opens no browser, so it takes neither --keep-open nor --channel.")
    if transfer and (token_stdin or yes):
        raise Problem(
            "--transfer reads and asks in your browser, so it takes neither --token-stdin nor --yes."
        )
    if transfer and settings.kind not in SOURCES:
        raise Problem(f"A {site.title} sign-in cannot be transferred. Run `onceway login {provider}`.")
    warn(_WARNING.format(title=site.title, reports=site.reports, official=site.official))
    if transfer:
        await run_transfer(provider, context)
        return

    def keep(credentials: Credentials, same_account: Callable[[], bool]) -> owners.Kinship:
        with reading(context) as tx:
            record = transfers.record_of(tx, provider, file.read())
        return owners.save(file, credentials, same_account, record)

    def save(credentials: Credentials) -> None:
        kinship = keep(credentials, lambda: yes or (not token_stdin and _ask(site)))
        say(f"The sign-in for {provider} is saved. {_KINSHIP[kinship]}".rstrip())
        if kinship == "unconfirmed" and token_stdin:
            say(f"If it is the same, give this token to `onceway login {provider} --token-stdin --yes`.")
        if isinstance(settings, RenewalSettings) and settings.renew_session and not credentials.refresh_token:
            warn("It has no refresh token, so it cannot be renewed.")

    if token_stdin:
        save(capture.from_text(site, _read_token()))
    else:
        other_way = _without_the_window(provider, settings)
        async with login_window.opened(site, settings, channel, context.env, context.clock) as watched:
            warn(f"Sign in to {site.title} in the window that has opened. {other_way}")
            try:
                first = await watched.sign_in()
            except Problem as problem:
                raise Problem(f"{problem} {other_way}") from None
            if keep_open:
                save(first)
                warn("Close the window when you are done.")
                await watched.follow(first, lambda newer: keep(newer, lambda: False))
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
        context.provider(provider)
    say(f"No sign-in was saved for {provider}.")


def _settings(provider: str, context: Context) -> SiteSettings:
    settings = context.provider(provider)
    if isinstance(settings, AccountSettings) and _in_browser(provider, settings, context):
        raise Problem(
            f"Provider {provider} works in your own tab, so it has no sign-in to save. Sign in to the site "
            "in your browser, install the scripts that `onceway userscript --output DIR` writes, and connect "
            "the tab with the button that they add."
        )
    if not isinstance(settings, SiteSettings):
        raise Problem(
            f"Provider {provider} is of the kind {settings.kind}, which has no sign-in. {_instead(settings)}"
        )
    return settings


def _without_the_window(provider: str, settings: SiteSettings) -> str:
    flags = [*(["--transfer"] if settings.kind in SOURCES else []), "--token-stdin"]
    commands = " or ".join(f"`onceway login {provider} {flag}`" for flag in flags)
    return f"Google refuses its sign-in in such a window. To use your everyday browser, run {commands}."


def _in_browser(provider: str, settings: AccountSettings, context: Context) -> bool:
    return not hasattr(settings, "command") and context.build(provider).profile.in_browser


def _instead(settings: ProviderSettings) -> str:
    if command := getattr(settings, "command", None):
        return f"Its program keeps its own: run `{command}` in a terminal, and sign in there."
    if variable := key_variable(settings):
        return f"It takes its key from {shown_key_env(variable)}: set that, or put it in `.env` in the home."
    if hasattr(settings, "api_key_env"):
        return "If its server wants a key, name the variable that holds it with `api_key_env` in the config."
    return "It is ready to use as it is."


def _read_token() -> str:
    if sys.stdin.isatty():
        return ask_secret("Token (it is not shown): ")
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
