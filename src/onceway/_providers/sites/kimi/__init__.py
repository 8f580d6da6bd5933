"""The kind `kimi-web`: a person's own account at www.kimi.com or www.kimi.ai."""

from onceway._providers.sites.kimi.adapter import build
from onceway._providers.sites.kimi.settings import SITE, Settings

__all__ = ["SITE", "Settings", "build"]
