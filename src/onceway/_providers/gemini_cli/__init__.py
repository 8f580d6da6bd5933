"""Gemini through one of Google's own programs, `agy` or `gemini`."""

from onceway._providers.gemini_cli.adapter import build
from onceway._providers.gemini_cli.settings import Settings

__all__ = ["Settings", "build"]
