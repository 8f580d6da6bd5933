"""Real servers that only scripts/soak installs, each on a free port of loopback."""

import os
import shutil
import socket
import time
import urllib.request
from contextlib import contextmanager, suppress

import psutil

from tests.support.needs import need


def installed(name):
    found = shutil.which(name, path=os.environ.get("ONCEWAY_SERVER_PATH")) or shutil.which(name)
    return need(found, f"{name}, which scripts/soak installs")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def running(command, env, port, folder, *, ready):
    """Yields its origin, once the path `ready` answers."""
    origin, log = f"http://127.0.0.1:{port}", folder / "log"
    with log.open("wb") as out:
        server = psutil.Popen([*map(str, command)], env=env, cwd=folder, stdout=out, stderr=out)
    try:
        deadline = time.monotonic() + 120
        while not _answers(origin + ready):
            assert server.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield origin
    finally:
        with suppress(psutil.NoSuchProcess):
            for process in [*server.children(recursive=True), server]:
                process.kill()
        server.wait()


def _answers(url):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with suppress(OSError), direct.open(url, timeout=5):
        return True
    return False
