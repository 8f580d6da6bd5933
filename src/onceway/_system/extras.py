"""How to install one of onceway's extras."""

import importlib.util
import json
import shlex
import subprocess
import sys
from importlib import metadata
from urllib.parse import urlsplit


def install_command(extra: str) -> str:
    """For this very environment, and from the place that onceway itself was installed from."""
    origin = json.loads(metadata.distribution("onceway").read_text("direct_url.json") or "{}")
    has_pip = importlib.util.find_spec("pip")
    installer = (
        [sys.executable, "-m", "pip", "install"]
        if has_pip
        else ["uv", "pip", "install", "-p", sys.executable]
    )
    words = [*installer, *_requirement(origin, extra)]
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


def _requirement(origin: object, extra: str) -> list[str]:
    from urllib.request import url2pathname  # slow to import

    match origin:
        case {"url": str(url), "vcs_info": {"vcs": vcs, "commit_id": commit}}:
            return [f"onceway[{extra}] @ {vcs}+{url}@{commit}"]
        case {"url": str(url), "dir_info": {"editable": True}}:
            return ["-e", f"{url2pathname(urlsplit(url).path)}[{extra}]"]
        case {"url": str(url)} if url.startswith("file:"):
            return [f"{url2pathname(urlsplit(url).path)}[{extra}]"]
        case {"url": str(url)}:
            return [f"onceway[{extra}] @ {url}"]
    return [f"/path/to/onceway[{extra}]"]
