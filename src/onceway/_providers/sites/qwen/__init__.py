"""The kind `qwen-web`: a person's own account at chat.qwen.ai."""

from onceway._providers.sites.qwen.adapter import build
from onceway._providers.sites.qwen.settings import SITE, Settings

__all__ = ["SITE", "Settings", "build"]
