"""A real Chromium with a small script manager: an extension that runs a userscript in its isolated world."""

import importlib.util
import json
import re
import shutil
from contextlib import asynccontextmanager

from tests.support.needs import need

_GM = """const GM = {
  xmlHttpRequest: ({method, url, headers, data, onload, onerror}) =>
    void chrome.runtime.sendMessage({method, url, headers, data})
      .then((got) => got ? onload(got) : onerror()),
};
"""
_WORKER = """chrome.runtime.onMessage.addListener(({method, url, headers, data}, sender, answer) => {
  fetch(url, {method, headers, body: data}).then(
    async (response) => answer({status: response.status, responseText: await response.text()}),
    () => answer(null),
  );
  return true;
});
"""


def declared(script, key):
    return re.findall(rf"^// @{key} +(.+)$", script, re.MULTILINE)


def _write_manager(folder, script):
    """It goes by the script's header, but for @match: the simulated site is on loopback."""
    granted = _GM if declared(script, "grant") == ["GM.xmlHttpRequest"] else ""
    run_at = declared(script, "run-at")[0].replace("-", "_")
    manifest = {
        "manifest_version": 3,
        "name": "Script manager",
        "version": "1",
        "background": {"service_worker": "worker.js"},
        "host_permissions": [f"http://{host}/*" for host in declared(script, "connect")],
        "content_scripts": [{"matches": ["http://127.0.0.1/*"], "js": ["user.js"], "run_at": run_at}],
    }
    folder.mkdir(parents=True)
    files = {"manifest.json": json.dumps(manifest), "worker.js": _WORKER, "user.js": granted + script}
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")


@asynccontextmanager
async def everyday_browser(folder, script, origins):
    """It can reach these origins, and nothing else."""
    need(importlib.util.find_spec("playwright"), "Playwright")
    chromium = need(shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium")
    from playwright.async_api import async_playwright

    _write_manager(manager := folder / "manager", script)
    addresses = [origin.removeprefix("http://") for origin in origins]
    rules = ", ".join([*(f"MAP {each} {each}" for each in addresses), "MAP * ~NOTFOUND"])
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch_persistent_context(
            folder / "profile",
            executable_path=chromium,
            ignore_default_args=["--disable-extensions"],
            args=[
                f"--host-resolver-rules={rules}",
                "--no-proxy-server",
                f"--disable-extensions-except={manager}",
                f"--load-extension={manager}",
            ],
        )
        try:
            if not browser.service_workers:
                await browser.wait_for_event("serviceworker")
            yield browser
        finally:
            await browser.close()
