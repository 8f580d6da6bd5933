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

from onceway._store.database import Database, Server
from tests.support.needs import need

PASSWORD = "password-for-tests"
_SHAPE = """
SELECT ARRAY(SELECT xmin::text FROM pg_class WHERE relnamespace = 'public'::regnamespace ORDER BY oid),
       (SELECT count(*) FROM pg_trigger), (SELECT count(*) FROM migrations)
"""
_EMPTY = """
DO $$ DECLARE name text; BEGIN
    SET LOCAL session_replication_role = replica;  -- so that foreign keys allow any order
    PERFORM pg_terminate_backend(pid, 5000) FROM pg_stat_activity
        WHERE datname = current_database() AND application_name = 'onceway';
    PERFORM setval(oid, 1, false) FROM pg_class WHERE relkind = 'S';
    FOR name IN SELECT tablename FROM pg_tables WHERE schemaname = 'public' AND tablename <> 'migrations' LOOP
        EXECUTE format('DELETE FROM %I', name);
    END LOOP;
END $$
"""


def _programs():
    """Debian keeps them off the PATH."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return Path(need(found, "PostgreSQL")).resolve().parent


class Postgres:
    def __init__(self, *, flushing=False):
        self._options = () if flushing else ("-F",)
        self._store = None

    def __enter__(self):
        self._programs, self._numbers = _programs(), itertools.count()
        self._folder = Path(tempfile.mkdtemp(prefix="onceway-postgres-"))
        self._user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        if self._user:
            shutil.chown(self._folder, self._user)
        (password := self._folder / "password").write_text(PASSWORD)
        password.chmod(0o644)
        options = ["-U", "onceway", "-A", "md5", f"--pwfile={password}", "-E", "UTF8", "--locale=C"]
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

    @contextmanager
    def emptied_store(self):
        """The URL of one that has its tables, which take longer to make than most tests take to run."""
        if not self._store:
            self.execute(f"CREATE DATABASE {(name := f'store{next(self._numbers)}')}")
            Database(Server(self.url(name))).close()
            self._store, self._shape = name, self.execute(_SHAPE, name)
        name, self._store = self._store, None
        yield self.url(name)
        with psycopg.connect(self.url(name)) as connection:
            if connection.execute(_SHAPE).fetchall() == self._shape:
                connection.execute(_EMPTY)
                self._store = name

    def execute(self, sql, database="postgres"):
        with psycopg.connect(self.url(database), autocommit=True) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else []

    @property
    def _log(self):
        return self._folder / "log"

    def _run(self, program, *arguments):
        command = [self._programs / program, "-D", self._folder / "data", *arguments]
        with self._log.open("ab") as log:
            return subprocess.Popen(command, user=self._user, cwd=self._folder, stdout=log, stderr=log)
