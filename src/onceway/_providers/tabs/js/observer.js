// Runs in the page's own world. Once armed, it copies the next generation that the page itself asks for.
// It makes no request, changes none, and reads no cookie, storage or request header.
import { hear, layoutHere, matches, PAGE_WORLD, TO_CONTROLLER, TO_OBSERVER, tell } from "./channel.js";

/** @typedef {import("./channel.js").Layout} Layout */
/** @typedef {import("./channel.js").Copy} Copy */
/** @typedef {{nonce: string, begun: boolean, frames: string[], done: AbortController}} Watch */

const CHALLENGE_HEADERS = ["cf-mitigated", "x-amzn-waf-action"];

/** @type {Watch | null} */
let armed = null;

/** @param {Layout[]} layouts */
export function observe(layouts) {
  const layout = layoutHere(layouts);
  if (!layout || PAGE_WORLD in document) return;
  Object.defineProperty(document, PAGE_WORLD, { value: true });
  hear(TO_OBSERVER, ({ nonce }) => {
    armed?.done.abort();
    armed = nonce ? { nonce, begun: false, frames: [], done: new AbortController() } : null;
    if (nonce) tell(TO_CONTROLLER, { nonce });
  });
  watchFetch(layout);
  watchXhr(layout);
  if (layout.socket) watchSocket(layout.socket, layout.socket_asks ?? "");
}

/** @param {Watch} watch @param {Copy} part */
function copy(watch, part) {
  if (watch === armed) tell(TO_CONTROLLER, { ...part, nonce: watch.nonce });
}

/** @param {Uint8Array | string} data */
function asBytes(data) {
  const bytes = typeof data === "string" ? new TextEncoder().encode(data) : data;
  let text = "";
  for (let at = 0; at < bytes.length; at += 8192)
    text += String.fromCharCode(...bytes.subarray(at, at + 8192));
  return text;
}

/** @param {number} status @param {(name: string) => string | null} header */
function headOf(status, header) {
  const found = CHALLENGE_HEADERS.map((name) => [name, header(name)]).filter(([, value]) => value !== null);
  return { status, headers: Object.fromEntries(found) };
}

/**
 * The watch and the request's path, if this is the generation that is waited for.
 * @param {Layout} layout @param {string} method @param {string | URL} address
 */
function claim(layout, method, address) {
  if (!armed || armed.begun || method.toUpperCase() !== "POST") return null;
  const url = new URL(address, location.href);
  if (url.origin !== location.origin || !matches(layout.requests, url.pathname)) return null;
  armed.begun = true;
  return { watch: armed, path: url.pathname };
}

/** @param {Layout} layout */
function watchFetch(layout) {
  const original = window.fetch;
  window.fetch = function (input, options) {
    const given = input instanceof Request ? input : null;
    const claimed = claim(layout, options?.method ?? given?.method ?? "GET", given?.url ?? String(input));
    if (!claimed) return original.call(this, input, options);
    const body = options?.body;
    // A stream can be read only once, and that read is the page's.
    const sent = given && !body ? given.clone() : new Response(body instanceof ReadableStream ? "" : body);
    const response = original.call(this, input, options);
    const twin = response.then((each) => each.clone()).catch(() => null);
    void copyFetch(claimed.watch, claimed.path, sent, twin);
    return response;
  };
}

/** @param {Watch} watch @param {string} path @param {Body} sent @param {Promise<Response | null>} twin */
async function copyFetch(watch, path, sent, twin) {
  try {
    copy(watch, { request: { path, body: asBytes(new Uint8Array(await sent.arrayBuffer())) } });
    const response = await twin;
    if (!response) return;
    copy(watch, { head: headOf(response.status, (name) => response.headers.get(name)) });
    const reader = response.body?.getReader();
    watch.done.signal.addEventListener("abort", () => reader?.cancel().catch(() => {}));
    for (let part = await reader?.read(); part?.value; part = await reader?.read()) {
      copy(watch, { data: asBytes(part.value) });
    }
  } catch {
    // A body that breaks off ends like any other. The bridge can tell whether the reply was whole.
  } finally {
    copy(watch, { end: true });
  }
}

/** @param {Layout} layout */
function watchXhr(layout) {
  const { open, send } = XMLHttpRequest.prototype;
  /** @type {WeakMap<XMLHttpRequest, [string, string | URL]>} */
  const opened = new WeakMap();
  XMLHttpRequest.prototype.open = function (/** @type {any[]} */ ...given) {
    opened.set(this, [given[0], given[1]]);
    Reflect.apply(open, this, given);
  };
  XMLHttpRequest.prototype.send = function (body) {
    const [method, address] = opened.get(this) ?? ["GET", ""];
    const claimed = claim(layout, method, address);
    if (claimed) {
      const sent = typeof body === "string" || body instanceof Uint8Array ? body : "";
      copy(claimed.watch, { request: { path: claimed.path, body: asBytes(sent) } });
      copyXhr(claimed.watch, this);
    }
    send.call(this, body);
  };
}

/** @param {Watch} watch @param {XMLHttpRequest} request */
function copyXhr(watch, request) {
  let copied = -1;
  const progress = () => {
    if (!request.status) return;
    if (copied < 0) copy(watch, { head: headOf(request.status, (name) => request.getResponseHeader(name)) });
    const text = typeof request.response === "string" ? request.response : "";
    copy(watch, { data: asBytes(text.slice(Math.max(copied, 0))) });
    copied = text.length;
  };
  const { signal } = watch.done;
  request.addEventListener("readystatechange", progress, { signal });
  request.addEventListener("progress", progress, { signal });
  request.addEventListener("loadend", () => copy(watch, { end: true }), { signal });
}

/** @param {string} pattern @param {string} asks */
function watchSocket(pattern, asks) {
  const { send } = WebSocket.prototype;
  WebSocket.prototype.send = function (frame) {
    const path = new URL(this.url).pathname;
    if (armed && !armed.begun && typeof frame === "string" && matches(pattern, path)) {
      armed.frames.push(asLine(frame));
      if (frame.includes(asks)) copySocket(armed, path, this);
    }
    send.call(this, frame);
  };
}

/** In JSON a line break can only be spacing. @param {string} frame */
function asLine(frame) {
  return asBytes(`${frame.replace(/[\r\n]/g, " ")}\n`);
}

/** @param {Watch} watch @param {string} path @param {WebSocket} socket */
function copySocket(watch, path, socket) {
  watch.begun = true;
  copy(watch, { request: { path, body: watch.frames.join("") }, head: { status: 200, headers: {} } });
  const { signal } = watch.done;
  const heard = (/** @type {MessageEvent} */ { data }) => {
    if (typeof data === "string") copy(watch, { data: asLine(data) });
  };
  socket.addEventListener("message", heard, { signal });
  socket.addEventListener("close", () => copy(watch, { end: true }), { signal });
}
