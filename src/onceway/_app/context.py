"""What every command is given: the environment, the clock, and the home and config that they lead to."""

import io
import logging
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, closing, suppress
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path

from dotenv.parser import parse_stream

from onceway._app import config, kinds, stores, variables
from onceway._core import fingerprints
from onceway._core.clock import Clock
from onceway._core.errors import Problem
from onceway._core.settings import ProviderSettings
from onceway._providers import protocol
from onceway._store.database import Database, Place
from onceway._system import known_keys
from onceway._system.files import read_text
from onceway._system.home import Home

Warn = Callable[[str], object]

log = logging.getLogger("onceway")


class Context:
    def __init__(
        self,
        environ: Mapping[str, str],
        clock: Clock,
        env_file: Path | None = None,
        *,
        warn: Warn = log.warning,
    ) -> None:
        self.clock, self.warn = clock, warn
        self.exported = {name: value for name, value in environ.items() if name not in variables.FILE_ONLY}
        self._env_file = env_file
        self._from_pipes: dict[Path, Mapping[str, str]] = {}  # they can be read only once
        self._given = {**self._variables_in(env_file), **self.exported}
        self._learnt: list[fingerprints.Fingerprint] = []

    @cached_property
    def home(self) -> Home:
        return Home.locate(self._given)

    @property
    def files(self) -> list[Path]:
        """Those that the settings come from. They need not be there."""
        return [self.home.config, self.home.env, *([self._env_file] if self._env_file else [])]

    @cached_property
    def saved_env(self) -> Mapping[str, str]:
        return self._variables_in(self.home.env if self.home.env.exists() else None)

    @cached_property
    def env(self) -> Mapping[str, str]:
        """The environment, over --env-file, over the home's .env."""
        return {**self.saved_env, **self._given}

    @cached_property
    def config(self) -> config.Config:
        return config.load(self.home.config, self.env)

    @cached_property
    def named_store(self) -> Place:
        """Only to be talked about. `store` is the one to open."""
        return stores.named(self.home, self.env)

    @cached_property
    def store(self) -> Place:
        """Raises Problem if the variables name another store than the home's."""
        stores.check(self.home, self.named_store)
        return self.named_store

    def provider(self, name: str) -> ProviderSettings:
        if settings := self.config.providers.get(name):
            return settings
        others = f"These are: {', '.join(self.config.providers)}." if self.config.providers else "None is."
        kind = kinds.SITES.get(name, name if kinds.exists(name) else "…")
        if kind == "…" and (near := get_close_matches(name, self.config.providers, 1, 0.8)):
            raise Problem(f"No provider named {name} is turned on. Did you mean {near[0]}?")
        raise Problem(
            f"No provider named {name} is turned on. {others} To turn it on, add to {self.home.config}:\n\n"
            f'[providers.{name}]\nkind = "{kind}"'
        )

    def build(self, name: str, env: Mapping[str, str] | None = None) -> protocol.Provider:
        """The provider's adapter, not yet started."""
        env = self.env if env is None else env
        context = protocol.Context(name=name, home=self.home.path, env=env, clock=self.clock)
        return kinds.build(self.provider(name), context)

    def database(self) -> AbstractContextManager[Database]:
        return closing(Database(self.store))

    def mask(self, text: str) -> str:
        """Takes out each credential that a bridge of this home has held, or that this command has learnt."""
        known = set(self._learnt)
        with suppress(Problem):  # the message that says why there is no home is printed too
            known.update(known_keys.read(Home.named(self._given)))
        return fingerprints.mask(text, known)

    def learn_credentials(self) -> None:
        """For a command that shows a model's words. A bridge may never have run with this shell's keys."""
        with suppress(Problem):
            secrets = [secret for name in self.config.providers for secret in self.build(name).secrets()]
            self._learnt = fingerprints.of(secrets)

    def with_variable(self, name: str, value: str) -> "Context":
        """A copy with one more variable, which only this process's memory holds."""
        return self._copy({name: value})

    def reread(self, warn: Warn) -> "Context":
        """A copy on the same home, which finds the files as they are now."""
        other = self._copy({})
        other.home, other.warn = self.home, warn
        other._given = {**other._variables_in(self._env_file), **self.exported}
        return other

    def handed_on(self) -> tuple[dict[str, str], str | None]:
        """The variables and the --env-file with which another process comes to the same settings."""
        file = self._env_file if self._env_file and self._env_file.is_file() else None
        variables = {**(self.exported if file else self._given), "ONCEWAY_HOME": str(self.home.path)}
        return variables, str(file.absolute()) if file else None

    def untouched(self) -> "Context":
        """A copy whose home is neither made nor mended by being looked at."""
        other = self._copy({})
        other.home = Home.named(self._given)
        return other

    def _copy(self, more: Mapping[str, str]) -> "Context":
        other = Context({**self.exported, **more}, self.clock, warn=self.warn)
        other._env_file, other._from_pipes = self._env_file, self._from_pipes
        other._given = {**self._given, **more}
        return other

    def _variables_in(self, path: Path | None) -> Mapping[str, str]:
        if path is None:
            return {}
        if path.is_file():
            return _read_env(path, self.warn)
        if path not in self._from_pipes:
            self._from_pipes[path] = _read_env(path, self.warn)
        return self._from_pipes[path]


def _read_env(path: Path, warn: Warn) -> dict[str, str]:
    values = {}
    for name, value, (text, first), broken in parse_stream(io.StringIO(read_text(path))):
        if broken:  # never quoted, since it may hold a key
            line = first + text.removesuffix(text.lstrip()).count("\n")
            warn(f"Line {line} of {path} is not NAME=value, so it is ignored.")
        elif name and value is not None:
            values[name] = value
    return values
