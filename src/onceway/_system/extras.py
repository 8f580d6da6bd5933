"""How to install one of onceway's extras, with the tool that installed onceway and from the same place."""

import importlib.util
import json
import re
import shlex
import subprocess
import sys
import tomllib
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import urlsplit


def install_command(extra: str) -> str:
    receipt, record = Path(sys.prefix, "uv-receipt.toml"), Path(sys.prefix, "pipx_metadata.json")
    if receipt.is_file():
        words = _for_uv_tool(receipt, extra)
    elif record.is_file():
        words = _for_pipx(record, extra)
    elif importlib.util.find_spec("pip"):
        words = [sys.executable, "-m", "pip", "install", *_requirement("onceway", [extra], pinned=True)]
    else:
        words = ["uv", "pip", "install", "-p", sys.executable, *_requirement("onceway", [extra], pinned=True)]
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


def _for_uv_tool(receipt: Path, extra: str) -> list[str]:
    """It removes whatever the command leaves out, so that names the earlier extras and plug-ins too."""
    own, *others = tomllib.loads(receipt.read_text(encoding="utf-8"))["tool"]["requirements"]
    words = ["uv", "tool", "install", *_requirement("onceway", [*own.get("extras", ()), extra])]
    for each in others:
        *editable, wanted = _requirement(each["name"], each.get("extras", ()), each.get("specifier", ""))
        words += ["--with-editable" if editable else "--with", wanted]
    return words


def _for_pipx(record: Path, extra: str) -> list[str]:
    """It upgrades by the last command, so that names the earlier extras too."""
    given = json.loads(record.read_bytes())["main_package"]["package_or_url"] or ""
    earlier = re.findall(r"\w+", found[1]) if (found := re.search(r"\[([\w, ]+)\](?:\s*@|$)", given)) else []
    return ["pipx", "install", "--force", *_requirement("onceway", [*earlier, extra])]


def _requirement(name: str, extras: Iterable[str], specifier: str = "", *, pinned: bool = False) -> list[str]:
    """`pinned`: to the very commit. A tool would remember that, and never upgrade."""
    from urllib.request import url2pathname  # slow to import

    wanted = f"[{listed}]" if (listed := ",".join(sorted(set(extras)))) else ""
    from importlib import metadata  # slow to import

    package = next(iter(metadata.distributions(name=name)), None)
    match json.loads((package and package.read_text("direct_url.json")) or "{}"):
        case {"url": str(url), "vcs_info": {"vcs": vcs, **source}, **more}:
            revision = source.get("commit_id" if pinned else "requested_revision")
            below = f"#subdirectory={more['subdirectory']}" if "subdirectory" in more else ""
            return [f"{name}{wanted} @ {vcs}+{url}{f'@{revision}' if revision else ''}{below}"]
        case {"url": str(url), "dir_info": {"editable": True}}:
            return ["-e", f"{url2pathname(urlsplit(url).path)}{wanted}"]
        case {"url": str(url)} if url.startswith("file:"):
            return [f"{url2pathname(urlsplit(url).path)}{wanted}"]
        case {"url": str(url)}:
            return [f"{name}{wanted} @ {url}"]
    return [f"/path/to/onceway{wanted}" if name == "onceway" else f"{name}{wanted}{specifier}"]
