// The calls to the bridge. They go through the script manager, so the page sees neither them nor the key.

/** `status` is 0 if the bridge was not reached. @typedef {{status: number, body: any}} Answer */

export const OK = 200;

const CALL_MILLISECONDS = 30_000;
// Tampermonkey makes one request at a time, so that every call would wait behind a poll, unless it has this
// option and an address of its own. ScriptCat has hung on the option.
const SIDE_BY_SIDE =
  typeof GM_info !== "undefined" && GM_info.scriptHandler === "ScriptCat" ? {} : { redirect: "manual" };

export function randomName() {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}

/** @param {number} milliseconds @returns {Promise<void>} */
export function sleep(milliseconds) {
  return new Promise((wake) => setTimeout(wake, milliseconds));
}

/** One stretch of work for the bridge. It ends with the page, or when the person takes the tab back. */
export class Line {
  open = true;
  ticket = "";
  #document = randomName();
  #address;
  #key;

  /** @param {string} address @param {string} key */
  constructor(address, key) {
    this.#address = address;
    this.#key = key;
  }

  /** Never repeated: the answer to `ready` is a grant. @param {string} verb @returns {Promise<Answer>} */
  call(verb, fields = {}) {
    const from = { origin: location.origin, path: location.pathname, document: this.#document };
    return new Promise((resolve) => {
      const failed = () => resolve({ status: 0, body: null });
      const started = GM.xmlHttpRequest({
        method: "POST",
        url: `${this.#address}/${verb}?call=${randomName()}`,
        ...SIDE_BY_SIDE,
        headers: { Authorization: `Bearer ${this.#key}`, "Content-Type": "application/json" },
        data: JSON.stringify({ ...from, ticket: this.ticket, ...fields }),
        timeout: CALL_MILLISECONDS,
        onload: (/** @type {{status: number, responseText: string}} */ { status, responseText }) => {
          try {
            resolve({ status, body: JSON.parse(responseText) });
          } catch {
            failed();
          }
        },
        onerror: failed,
        ontimeout: failed,
        onabort: failed,
      });
      Promise.resolve(started).catch(failed); // some managers also return a promise
    });
  }

  close() {
    if (this.open && this.ticket) void this.call("leave");
    this.open = false;
  }
}
