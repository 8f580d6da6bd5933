// Open a link in the user's default browser. Harness does it, since the bridge may run without a desktop.
import { spawn } from "node:child_process";

/** @type {Record<string, string[]>} */
const OPENERS = { darwin: ["open"], win32: ["rundll32", "url.dll,FileProtocolHandler"] };

/**
 * @param {string} link
 * @returns {Promise<boolean>} whether the system's opener started
 */
export async function openInBrowser(link) {
  if (!/^https?:\/\//.test(link)) return false;
  const [program = "xdg-open", ...flags] = OPENERS[process.platform] ?? [];
  const opener = spawn(program, [...flags, link], { detached: true, stdio: "ignore" });
  opener.unref();
  return new Promise((resolve) => {
    opener.once("spawn", () => resolve(true));
    opener.once("error", () => resolve(false));
  });
}
