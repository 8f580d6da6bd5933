"""Simulated chat pages, a Chromium that runs the exported scripts on them, and a tab that needs no browser.

async with on_account(home, SimulatedTab) as world:  # tests/support/accounts.py
    world.site.script("Hello.")
"""

from tests.support.tabs.pages import PAGES, GlmPage, GrokPage, KimiPage, MistralPage, QwenPage
from tests.support.tabs.tab import SimulatedTab, Tab

__all__ = ["PAGES", "GlmPage", "GrokPage", "KimiPage", "MistralPage", "QwenPage", "SimulatedTab", "Tab"]
