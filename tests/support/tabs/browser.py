"""A real Chromium that can reach only this machine, with an extension in the place of a script manager.

The extension does what each script's header asks: its world, its moment, its sites and its one grant.
As Tampermonkey does, it makes one request at a time for all tabs; those with `redirect: "manual"` wait only
for others to the same address.
"""

import importlib.util
import json
import re
import shutil
from contextlib import asynccontextmanager

from tests.support.needs import need

_GRANT = """
globalThis.GM_info = { scriptHandler: "Tampermonkey" };
globalThis.GM = {
  xmlHttpRequest({ onload, onerror, ...details }) {
    chrome.runtime.sendMessage(details).then((answer) => (answer ? onload(answer) : onerror()), onerror);
  },
};
"""
_WORKER = """
const queues = new Map();
chrome.runtime.onMessage.addListener(({ url, method, headers, data, redirect }, sender, answer) => {
  const queue = redirect === "manual" ? url : "all";
  const turn = (queues.get(queue) ?? Promise.resolve())
    .then(() => fetch(url, { method, headers, body: data, redirect }))
    .then(async (response) => ({ status: response.status, responseText: await response.text() }))
    .then(answer, () => answer(null));
  queues.set(queue, turn);
  return true;
});
"""


def header_of(script):
    fields = {}
    for name, value in re.findall(r"^// @(\S+) *(.*)$", script.partition("==/UserScript==")[0], re.MULTILINE):
        fields.setdefault(name, []).append(value)
    return fields


def install(folder, names):
    """Makes the folder of exported scripts an extension."""
    entries, hosts = [], set()
    for name in names:
        header = header_of((folder / name).read_text(encoding="utf-8"))
        granted = header["grant"] == ["GM.xmlHttpRequest"]
        hosts |= {f"http://{host}/*" for host in header.get("connect", ())}
        entries.append(
            {
                "matches": header["match"],
                "js": ["grant.js", name] if granted else [name],
                "run_at": header["run-at"][0].replace("-", "_"),
                "world": {"content": "ISOLATED", "page": "MAIN"}[header["inject-into"][0]],
            }
        )
    manifest = {
        "manifest_version": 3,
        "name": "A script manager",
        "version": "1",
        "background": {"service_worker": "worker.js"},
        "host_permissions": sorted(hosts),
        "content_scripts": entries,
    }
    for name, text in {
        "manifest.json": json.dumps(manifest),
        "grant.js": _GRANT,
        "worker.js": _WORKER,
    }.items():
        (folder / name).write_text(text, encoding="utf-8")


@asynccontextmanager
async def chromium(profile, extension):
    need(importlib.util.find_spec("playwright"), "Playwright")
    program = need(shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium")
    from playwright.async_api import async_playwright

    async with async_playwright() as playwright:
        context = await playwright.chromium.launch_persistent_context(
            profile,
            executable_path=program,
            ignore_default_args=["--disable-extensions"],
            args=[
                f"--load-extension={extension}",
                "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                "--no-proxy-server",
                "--disable-gpu",
            ],
        )
        try:
            if not context.service_workers:
                await context.wait_for_event("serviceworker")
            yield context
        finally:
            await context.close()
