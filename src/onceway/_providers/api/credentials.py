"""What a provider's server is given to let the bridge in: a key, and headers of the user's own."""

import re
from collections.abc import Mapping
from urllib.parse import unquote, urlsplit

from onceway._core.errors import Problem
from onceway._core.scrub import is_credential, spellings
from onceway._providers.api.settings import VARIABLE, shown_key_env
from onceway._providers.protocol import Context
from onceway._wire.protocol import Api, Headers

_USUAL = {"User-Agent": "onceway", "Accept-Encoding": "identity"}  # compression would hold a stream back
_LISTS = frozenset({"anthropic-beta", "openai-beta"})  # the client's values go beside the user's


class Credentials:
    def __init__(
        self, context: Context, key_env: str | None, headers: Mapping[str, str], proxy: str | None
    ) -> None:
        self._context, self._key_env = context, key_env
        self._key = context.env.get(key_env, "").strip() if key_env else ""
        named = [name for value in headers.values() for name in VARIABLE.findall(value)]
        self._variables = {name: context.env.get(name, "").strip() for name in named}
        self._own = {name: VARIABLE.sub(self._expanded, value).strip() for name, value in headers.items()}
        self._own_names = {name.lower(): name for name in headers}
        password = urlsplit(proxy or "").password or ""
        tokens = [re.sub(r"(?i)\A(?:bearer|basic|token) +", "", value) for value in self._own.values()]
        secrets = [self._key, password, unquote(password), *tokens, *self._variables.values()]
        self.secrets = tuple(
            each for secret in dict.fromkeys(secrets) if secret for each in spellings(secret)
        )

    def headers(self, api: Api, more: Headers) -> dict[str, str]:
        """Never for a session as a whole: aiohttp would show those to a proxy, outside the tunnel."""
        headers = {**_USUAL, **api.credentials(self._key), **more}
        if not self._own:
            return headers
        own = dict(self._own)
        for name in [name for name in headers if name.lower() in self._own_names]:
            value, spelling = headers.pop(name), self._own_names[name.lower()]
            own[spelling] += f",{value}" if name.lower() in _LISTS else ""
        return headers | own

    def check(self) -> None:
        """Raises Problem for what could not be sent."""
        who, where = (
            f"Provider `{self._context.name}`",
            f"the environment or in {self._context.home / '.env'}",
        )
        variable = self._key_env and shown_key_env(self._key_env)
        if variable and not self._key:
            raise Problem(f"{who} needs a key, and {variable} is not set. Set it in {where}.")
        if self._key and not is_credential(self._key):
            raise Problem(
                f"{who} cannot use its key: {variable} holds a space, a control character "
                "or a character beyond ASCII. Copy the key again."
            )
        for name, value in self._variables.items():
            if not value:
                raise Problem(
                    f"{who} needs {name} for its `headers`, and that is not set. Set it in {where}."
                )
            if not value.isprintable():
                raise Problem(f"{who} cannot put {name} into its `headers`: it holds a control character.")

    def _expanded(self, variable: re.Match[str]) -> str:
        return self._variables[variable[1]]
