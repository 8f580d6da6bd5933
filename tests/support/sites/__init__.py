"""Strict simulators of the chat sites, on loopback, with one interface.

async with DeepSeekSite() as site:
    sign_in(home, "deepseek", site)
    site.script("Hello.", cut(), refuse("muted"))
    ...  # a provider with `kind = site.kind` and `base_url = site.origin`
    assert [each.prompt for each in site.generations] == [...]

Give a site the test's clock if tokens, proofs of work or the times in `.at` are to follow it.
"""

from pathlib import Path

from onceway._cli.login.commands import SITES as _KINDS
from onceway._providers.sites import capture, owners
from onceway._providers.sites.signins import SignInFile
from tests.support.sites.base import ANSWER
from tests.support.sites.behaviours import cut, drop, full, held, refuse, reply, status, wire
from tests.support.sites.deepseek import DeepSeekSite
from tests.support.sites.kimi import KimiSite
from tests.support.sites.qwen import QwenSite

__all__ = [
    "ANSWER",
    "SITES",
    "DeepSeekSite",
    "KimiSite",
    "QwenSite",
    "cut",
    "drop",
    "full",
    "held",
    "refuse",
    "reply",
    "sign_in",
    "status",
    "wire",
]

SITES = (DeepSeekSite, QwenSite, KimiSite)


def sign_in(home, provider_name, site, token=None, *, yes=False, refresh_token=""):
    """As `login --token-stdin [--yes]` does, with the site's latest token. `home` is a path or a Home."""
    file = SignInFile(Path(getattr(home, "path", home)), provider_name, site.kind)
    credentials = capture.from_text(_KINDS[site.kind], f"{token or site.token}\n{refresh_token}")
    return owners.save(file, credentials, lambda: yes)
