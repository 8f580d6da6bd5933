"""The two userscripts, each put together from the modules in js/."""

import json
import re
from collections.abc import Iterable, Sequence
from importlib import resources
from urllib.parse import urlsplit

import msgspec

from onceway._core.settings import ProviderSettings
from onceway._providers.tabs.pages import PAGES, Layout, layout_of
from onceway._system import release

# A userscript is one file. The modules share no names, so they can share one scope.
_LINKS = re.compile(r"^import [^;]*;\n|^export ", re.MULTILINE)
_CONTROLLER = ("channel", "bridge", "editor", "badge", "relay", "job", "controller")
_OBSERVER = ("channel", "observer")


def scripts(bridge_origin: str, key: str, providers: Iterable[ProviderSettings]) -> dict[str, str]:
    """For all the sites, so that turning one on needs no new script."""
    chosen = {each.kind: layout_of(each) for each in providers}
    layouts = [chosen.get(kind, page.layout) for kind, page in PAGES.items()]
    controller = [
        ("description", "Lets your onceway bridge use a chat tab, once you press its button."),
        ("run-at", "document-end"),
        ("inject-into", "content"),
        ("sandbox", "DOM"),
        ("grant", "GM.xmlHttpRequest"),
        ("connect", urlsplit(bridge_origin).hostname or ""),
    ]
    observer = [
        ("description", "Copies the page's own reply to a prompt that the onceway controller sent."),
        ("run-at", "document-start"),
        ("inject-into", "page"),
        ("sandbox", "raw"),
        ("grant", "none"),
    ]
    return {
        "tab-controller": _script(
            "controller", controller, layouts, _CONTROLLER, _call("control", layouts, bridge_origin, key)
        ),
        "tab-observer": _script("observer", observer, layouts, _OBSERVER, _call("observe", layouts)),
    }


def _call(function: str, *arguments: object) -> str:
    written = (json.dumps(msgspec.to_builtins(each), indent=2) for each in arguments)
    return f"{function}({', '.join(written)});"


def _script(
    name: str, own: Sequence[tuple[str, str]], layouts: Sequence[Layout], modules: Sequence[str], start: str
) -> str:
    # A match pattern has no port, so each script also compares the whole origin.
    hosts = dict.fromkeys(re.sub(r":\d+$", "", origin) for layout in layouts for origin in layout.origins)
    fields = [
        ("name", f"onceway tab {name}"),
        ("namespace", "onceway"),
        ("version", release.version()),
        *own,
        *(("match", f"{host}/*") for host in hosts),
        ("noframes", ""),
    ]
    head = "\n".join(f"// @{field:<12}{value}".rstrip() for field, value in fields)
    folder = resources.files("onceway._providers.tabs") / "js"
    body = "\n".join(_LINKS.sub("", (folder / f"{each}.js").read_text(encoding="utf-8")) for each in modules)
    header = f"// ==UserScript==\n{head}\n// ==/UserScript=="
    return f'{header}\n\n(() => {{\n"use strict";\n\n{body}\n{start}\n}})();\n'
