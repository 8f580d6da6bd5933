"""The `local` extra: whether it is installed, and how to install it."""

import importlib.util
import json
import shlex
import subprocess
import sys
from importlib import metadata
from urllib.parse import urlsplit

_MODULES = ("xllamacpp", "gguf", "huggingface_hub", "jinja2", "numpy")


def installed() -> bool:
    return all(importlib.util.find_spec(module) for module in _MODULES)


def install_command() -> str:
    """For this very environment, and from the place that onceway itself was installed from."""
    origin = json.loads(metadata.distribution("onceway").read_text("direct_url.json") or "{}")
    has_pip = importlib.util.find_spec("pip")
    installer = (
        [sys.executable, "-m", "pip", "install"]
        if has_pip
        else ["uv", "pip", "install", "-p", sys.executable]
    )
    words = [*installer, *_requirement(origin)]
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


def _requirement(origin: object) -> list[str]:
    from urllib.request import url2pathname  # slow to import

    match origin:
        case {"url": str(url), "vcs_info": {"vcs": vcs, "commit_id": commit}}:
            return [f"onceway[local] @ {vcs}+{url}@{commit}"]
        case {"url": str(url), "dir_info": {"editable": True}}:
            return ["-e", f"{url2pathname(urlsplit(url).path)}[local]"]
        case {"url": str(url)} if url.startswith("file:"):
            return [f"{url2pathname(urlsplit(url).path)}[local]"]
        case {"url": str(url)}:
            return [f"onceway[local] @ {url}"]
    return ["/path/to/onceway[local]"]
