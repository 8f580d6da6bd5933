// Passes the observer's copy on to the bridge, in order.
import { OK, randomName } from "./bridge.js";
import { hear, TO_CONTROLLER, TO_OBSERVER, tell } from "./channel.js";

/** @typedef {import("./channel.js").Copy} Copy */
/** @typedef {(verb: string, fields?: object) => Promise<import("./bridge.js").Answer>} Call */

const NOTE_BYTES = 1024 * 1024;
const REPLY_BYTES = 9 * NOTE_BYTES; // just past what the bridge takes, so that it is the one to say so

export class Relay {
  requested = false;
  #nonce = randomName();
  #answered = false;
  /** @type {Copy} */
  #held = {};
  #bytes = 0;
  #wake = () => {};

  /** @param {AbortSignal} over */
  constructor(over) {
    hear(TO_CONTROLLER, (part) => this.#take(part), over);
    over.addEventListener("abort", () => {
      tell(TO_OBSERVER, {});
      this.#wake();
    });
  }

  /** Whether the observer is there. From now on it copies the page's next generation. */
  arm() {
    if (!this.#answered) tell(TO_OBSERVER, { nonce: this.#nonce });
    return this.#answered;
  }

  /** Until the bridge wants no more. @param {Call} call @param {() => string | null} hitch @param {AbortSignal} over */
  async run(call, hitch, over) {
    for (let number = 0, told = ""; !over.aborted; ) {
      const state = `${location.pathname} ${hitch()}`;
      if (state === told && !Object.keys(this.#held).length) {
        await this.#news();
        continue;
      }
      told = state;
      const { status } = await call("report", { ...this.#next(), number: number++, hitch: hitch() });
      if (status !== OK) return;
    }
  }

  /** @param {Copy} part */
  #take({ nonce, data = "", ...rest }) {
    if (nonce !== this.#nonce) return;
    this.#answered = true;
    this.requested ||= Boolean(rest.request);
    Object.assign(this.#held, rest);
    if (data && this.#bytes < REPLY_BYTES) this.#held.data = (this.#held.data ?? "") + data;
    this.#bytes += data.length;
    this.#wake();
  }

  /** A new address or a challenge makes no event, so this also ends after a short while. */
  #news() {
    return new Promise((wake) => {
      this.#wake = () => wake(null);
      setTimeout(wake, 250);
    });
  }

  #next() {
    const { request, head, data = "", end = false } = this.#held;
    const more = data.length > NOTE_BYTES;
    this.#held = more ? { data: data.slice(NOTE_BYTES), end } : {};
    return {
      request: request && { path: request.path, body: btoa(request.body) },
      head,
      data: btoa(data.slice(0, NOTE_BYTES)),
      end: end && !more,
    };
  }
}
