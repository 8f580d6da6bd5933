// What the two scripts share. They talk through events on the document, which the page can see and imitate,
// so the pairing key never goes this way, and the bridge checks whatever comes back.

/**
 * @typedef {object} Layout
 * @property {string} site
 * @property {string[]} origins
 * @property {string} home
 * @property {string} homes
 * @property {string} chat
 * @property {string} chats
 * @property {string} editor
 * @property {string} send
 * @property {string} requests
 * @property {string | null} socket
 * @property {string | null} socket_asks
 */

/**
 * A part of the page's own exchange. Each character of `body` and `data` stands for one byte.
 * @typedef {object} Copy
 * @property {string} [nonce]
 * @property {{path: string, body: string}} [request]
 * @property {{status: number, headers: Record<string, string>}} [head]
 * @property {string} [data]
 * @property {boolean} [end]
 */

export const TO_OBSERVER = "onceway-arm";
export const TO_CONTROLLER = "onceway-copy";
// The observer marks the document with this. Only a script in the page's own world can see the mark.
export const PAGE_WORLD = Symbol.for("onceway.observer");

/** @param {string} name @param {Copy} message */
export function tell(name, message) {
  document.dispatchEvent(new CustomEvent(name, { detail: JSON.stringify(message) }));
}

/** @param {string} name @param {(message: Copy) => void} listener @param {AbortSignal} [signal] */
export function hear(name, listener, signal) {
  const read = (/** @type {Event} */ event) =>
    listener(JSON.parse(/** @type {CustomEvent} */ (event).detail));
  document.addEventListener(name, read, signal ? { signal } : {});
}

/** @param {Layout[]} layouts */
export function layoutHere(layouts) {
  return window.top === window.self
    ? layouts.find((each) => each.origins.includes(location.origin))
    : undefined;
}

/** @param {string} pattern @param {string} path */
export function matches(pattern, path) {
  return new RegExp(`^(?:${pattern})$`).test(path);
}
