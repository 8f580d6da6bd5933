"""The kind `deepseek-web`: a person's own account at chat.deepseek.com."""

from onceway._providers.sites.deepseek.adapter import build
from onceway._providers.sites.deepseek.settings import SITE, Settings

__all__ = ["SITE", "Settings", "build"]
