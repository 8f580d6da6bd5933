"""Real clients that a user's machine may lack."""

import os

import pytest


def need(found, what):
    """Returns `found`. If there is nothing, the test is skipped for a user, and fails in CI."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"this test needs {what}")
    return found
