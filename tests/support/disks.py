"""A small file system of the test's own, which it can really fill."""

import os
import shutil
import subprocess
from contextlib import contextmanager, suppress

import pytest


class Disk:
    def __init__(self, path):
        self.path = path

    @property
    def free(self):
        return shutil.disk_usage(self.path).free

    @contextmanager
    def full(self):
        filler = self.path / "filler"
        with filler.open("wb", buffering=0) as file, suppress(OSError):
            while file.write(bytes(1 << 20)):
                pass
        assert self.free == 0
        try:
            yield
        finally:
            filler.unlink()


@contextmanager
def small_disk(path, megabytes):
    path.mkdir(exist_ok=True)
    mount = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", path]
    if os.name != "posix" or subprocess.run(mount, capture_output=True, check=False).returncode:
        pytest.skip("needs the right to mount a tmpfs")
    try:
        yield Disk(path)
    finally:
        subprocess.run(["umount", "--lazy", path], check=True)
