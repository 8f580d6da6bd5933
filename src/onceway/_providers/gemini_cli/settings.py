"""The settings of the kind `gemini-cli`."""

import re
from pathlib import PureWindowsPath

from onceway._providers.allowance import AccountSettings

# A slug goes on a command line, which on Windows may pass through a batch file.
_SLUG = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.:/-]{0,127}")
# With these the program picks the model, and may pick another after a failure.
_NOT_CONCRETE = re.compile(r"auto(-.*)?|pro|flash|flash-lite|inherit|none", re.IGNORECASE)


class Settings(AccountSettings, frozen=True, kw_only=True):
    command: str = "agy"
    """One executable, on `PATH` or by a path from the home. Its name, `agy` or `gemini`, picks the
    protocol."""
    models: tuple[str, ...] | dict[str, str] = ()
    """The program's slugs, or a table from public id to slug. `auto`, `pro` and the like are refused."""
    pass_env: tuple[str, ...] = ()
    """The names of further variables to give the program."""

    def __post_init__(self) -> None:
        if self.program not in ("agy", "gemini") or not self.command.isprintable():
            raise ValueError("`command` must be one executable named agy or gemini, with no arguments")
        for name, slug in self.slugs.items():
            if not name.strip() or not _SLUG.fullmatch(slug):
                raise ValueError(
                    f"`models` must hold the program's slugs, such as gemini-3.8-flash, and {slug!r} "
                    "is none or has no id"
                )
            if _NOT_CONCRETE.fullmatch(slug):
                raise ValueError(f"`models` must be concrete, and {slug!r} lets the program choose")

    @property
    def program(self) -> str:
        return PureWindowsPath(self.command).stem.lower()  # it knows both kinds of separator

    @property
    def slugs(self) -> dict[str, str]:
        return self.models if isinstance(self.models, dict) else {slug: slug for slug in self.models}
