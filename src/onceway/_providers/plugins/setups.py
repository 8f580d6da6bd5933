"""What a plug-in is given of its table, and which of that is secret."""

import re
from typing import Any

from onceway._core.errors import Problem
from onceway._core.scrub import spellings
from onceway._providers.api.credentials import Credentials
from onceway._providers.api.settings import VARIABLE
from onceway._providers.plugins.protocol import Setup
from onceway._providers.plugins.settings import Settings
from onceway._providers.protocol import Context


class Given:
    def __init__(self, settings: Settings, context: Context) -> None:
        self._context = context
        self._credentials = Credentials(context, settings.api_key_env, {}, None)
        self._variables: dict[str, str] = {}
        self.setup = Setup(
            name=context.name,
            base_url=settings.base_url,
            api_key=context.env.get(settings.api_key_env or "", "").strip() or None,
            options=self._filled(settings.options),
        )
        named = [each for value in self._variables.values() if value for each in spellings(value)]
        self.secrets = (*self._credentials.secrets, *named)

    def check(self) -> None:
        """Raises Problem for a variable that is not set, as any other kind does."""
        self._credentials.check()
        if unset := [name for name, value in self._variables.items() if not value]:
            raise Problem(
                f"Provider `{self._context.name}` needs {unset[0]} for its `options`, and that is not set. "
                f"Set it in the environment or in {self._context.home / '.env'}."
            )

    def _filled(self, value: Any) -> Any:
        match value:
            case dict():
                return {key: self._filled(each) for key, each in value.items()}
            case list():
                return [self._filled(each) for each in value]
            case str():
                return VARIABLE.sub(self._variable, value)
        return value

    def _variable(self, named: re.Match[str]) -> str:
        return self._variables.setdefault(named[1], self._context.env.get(named[1], "").strip())
