"""All that a program is given: an empty working folder, a scratch folder and a few variables."""

import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from onceway._system.files import expanded, private_folder

KEYS = ("GEMINI_API_KEY", "GOOGLE_API_KEY")
_PASSED = frozenset(
    {
        *("PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ"),
        *("SYSTEMROOT", "COMSPEC", "PATHEXT", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "PROGRAMDATA"),
        # The way to the keyring, and to the network.
        *("DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME", "XDG_DATA_HOME"),
        *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS"),
        # The programs' own choice of account.
        *KEYS,
        *("GEMINI_CLI_HOME", "GOOGLE_GEMINI_BASE_URL", "GOOGLE_APPLICATION_CREDENTIALS"),
        *("GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION"),
    }
)


def inherited(env: Mapping[str, str], also: Iterable[str]) -> dict[str, str]:
    wanted = _PASSED | {name.upper() for name in also}
    return {name: value for name, value in env.items() if name.upper() in wanted}


def imposed(scratch: Path) -> dict[str, str]:
    """After a failure, `gemini` leaves the whole conversation in the temporary folder."""
    return {"NO_COLOR": "1", **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(scratch))}


def executable(command: str, home: Path, env: Mapping[str, str]) -> str | None:
    """A bare name is looked for on PATH, and a relative path in the home."""
    named = command if Path(command).name == command else str(home / expanded(command))
    found = shutil.which(named, path=env.get("PATH"))
    return found and str(Path(found).absolute())


@contextmanager
def folders(root: Path) -> Iterator[tuple[Path, Path]]:
    """Both are new for each run. Their paths stay, since the programs file conversations by folder."""
    shutil.rmtree(private_folder(root.parent) / root.name, ignore_errors=True)
    try:
        yield private_folder(root / "onceway"), private_folder(root / "scratch")
    finally:
        shutil.rmtree(root, ignore_errors=True)


def write(files: Mapping[Path, str]) -> None:
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", newline="\n")


def tail(path: Path, size: int) -> str:
    """The end of a file that a program may have written."""
    try:
        with path.open("rb") as file:
            file.seek(max(path.stat().st_size - size, 0))
            return file.read(size).decode(errors="replace")
    except OSError:
        return ""
