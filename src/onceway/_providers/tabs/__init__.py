"""Accounts that are reached through a chat page which their owner has open, and has handed to the bridge."""

from onceway._providers.tabs.adapter import TabProvider, build
from onceway._providers.tabs.settings import Settings

__all__ = ["Settings", "TabProvider", "build"]
