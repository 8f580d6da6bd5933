"""Run a block on a machine in another time zone."""

import os
import time
from contextlib import contextmanager
from unittest import mock

import pytest


@contextmanager
def machine_zone(name):
    if not hasattr(time, "tzset"):
        pytest.skip("a process cannot change its time zone here")
    try:
        with mock.patch.dict(os.environ, TZ=name):
            time.tzset()
            yield
    finally:
        time.tzset()
