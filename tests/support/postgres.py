"""A real PostgreSQL server in a temporary folder, which a test can crash and start again."""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psycopg

from tests.support.needs import need

PASSWORD = "password-for-tests"


def _programs():
    """Debian keeps them off the PATH."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return Path(need(found, "PostgreSQL")).resolve().parent


class Postgres:
    def __init__(self, *, flushing=False):
        self._options = () if flushing else ("-F",)

    def __enter__(self):
        self._programs, self._numbers = _programs(), itertools.count()
        self._folder = Path(tempfile.mkdtemp(prefix="onceway-postgres-"))
        self._user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        if self._user:
            shutil.chown(self._folder, self._user)
        (password := self._folder / "password").write_text(PASSWORD)
        password.chmod(0o644)
        options = ["-U", "onceway", "-A", "scram-sha-256", f"--pwfile={password}", "-E", "UTF8", "--locale=C"]
        assert self._run("initdb", *options, "--no-sync").wait() == 0, self._log.read_text()
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.start()
        return self

    def __exit__(self, *error):
        self.crash()
        shutil.rmtree(self._folder)

    def start(self):
        self._process = self._run(
            "postgres", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", *self._options
        )
        while True:
            try:
                return psycopg.connect(self.url("postgres")).close()
            except psycopg.OperationalError:
                assert self._process.poll() is None, self._log.read_text()
                time.sleep(0.02)

    def crash(self):
        """Every connection is cut, and the next start recovers from the log."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()

    @contextmanager
    def down(self):
        self.crash()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def paused(self):
        """Its machine still answers, so no connection breaks."""
        backends = self.execute("SELECT pid FROM pg_stat_activity WHERE application_name = 'onceway'")
        processes = [self._process.pid, *(pid for (pid,) in backends)]
        for pid in processes:
            os.kill(pid, signal.SIGSTOP)
        try:
            yield
        finally:
            for pid in processes:
                os.kill(pid, signal.SIGCONT)

    def url(self, database):
        return f"postgresql://onceway:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    @contextmanager
    def database(self, options=""):
        """The URL of a new one."""
        name = f"test{next(self._numbers)}"
        self.execute(f"CREATE DATABASE {name} {options}")
        yield self.url(name)
        self.execute(f"DROP DATABASE {name} WITH (FORCE)")

    def execute(self, sql):
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else []

    @property
    def _log(self):
        return self._folder / "log"

    def _run(self, program, *arguments):
        command = [self._programs / program, "-D", self._folder / "data", *arguments]
        with self._log.open("ab") as log:
            return subprocess.Popen(command, user=self._user, cwd=self._folder, stdout=log, stderr=log)
