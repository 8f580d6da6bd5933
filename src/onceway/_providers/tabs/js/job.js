// One prompt: go to its chat, put it into the editor, ask for the one send, press, and pass the reply on.
// The bridge keeps every deadline. A wait here lasts until it says that the job is over.
import { OK, sleep } from "./bridge.js";
import { matches } from "./channel.js";
import {
  contentOf,
  findEditor,
  findPress,
  hasAttachment,
  holdInput,
  holds,
  labelsBeside,
  paste,
  showsChallenge,
  type,
} from "./editor.js";
import { Relay } from "./relay.js";

/** @typedef {import("./channel.js").Layout} Layout */
/** @typedef {{job: string, chat: string | null}} Offer */

const TICK = 100;
const TYPING_TICKS = 10;
const LONG = 1000; // characters. No page makes an attachment of fewer
const SETTLED = 1000; // a page that has just loaded may still restore a draft, or go elsewhere

/** @param {Layout} layout @param {string | null} chat */
export function isAt(layout, chat) {
  return matches(chat ? `${layout.chats}${chat}/?` : layout.homes, location.pathname);
}

/** @param {Layout} layout */
export function hasDraft(layout) {
  const editor = findEditor(layout);
  return Boolean(editor && (contentOf(editor) || hasAttachment(layout, editor)));
}

export class Job {
  #layout;
  #line;
  #chat;
  #given;
  #over = new AbortController();
  #relay = new Relay(this.#over.signal);
  /** What the editor made of our typing. Nothing else is ever cleared. */
  #typed = "";

  /**
   * @param {Layout} layout @param {import("./bridge.js").Line} line @param {string | null} chat
   * @param {{lease: string, text: string, moved: boolean}} given
   */
  constructor(layout, line, chat, given) {
    this.#layout = layout;
    this.#line = line;
    this.#chat = chat;
    this.#given = given;
  }

  /** @param {Element} badge @param {number} loadedAt */
  async run(badge, loadedAt) {
    void this.#watch();
    try {
      await sleep(loadedAt + SETTLED - performance.now());
      const hitch = await this.#work(badge);
      if (hitch !== "moving") await this.#call("decline", { hitch });
    } finally {
      this.#over.abort();
      const editor = findEditor(this.#layout);
      if (editor && this.#typed && contentOf(editor) === this.#typed && !this.#relay.requested)
        type(editor, "");
    }
  }

  /** @param {Element} badge @returns {Promise<string | null>} what stood in the way */
  async #work(badge) {
    const layout = this.#layout;
    if (!isAt(layout, this.#chat)) return this.#move();
    // An editor that has only just come may still be given its draft.
    while (await this.#waitFor(() => this.#obstacle())) await sleep(SETTLED);
    const editor = findEditor(layout);
    if (!this.#live || !editor) return isAt(layout, this.#chat) ? "editor" : "place";
    if (!isAt(layout, this.#chat)) return "place";
    if (this.#othersDraft()) return "draft";

    const typing = new AbortController();
    holdInput(typing.signal, badge);
    try {
      const hitch = (await this.#write(editor)) ?? (await this.#send(editor));
      if (hitch) return hitch;
    } finally {
      typing.abort();
    }
    const challenged = () => (!this.#relay.requested && showsChallenge(layout) ? "challenge" : null);
    await this.#relay.run(this.#call, challenged, this.#over.signal);
    return null;
  }

  async #move() {
    if (this.#given.moved) return showsChallenge(this.#layout) ? "challenge" : "place";
    if (this.#othersDraft()) return "draft"; // leaving the page would lose it
    if (!this.#live || (await this.#call("move")).status !== OK) return null;
    location.assign(this.#chat ? this.#layout.chat + this.#chat : this.#layout.home);
    return "moving";
  }

  /** A page may restore what an earlier load typed for this very prompt. */
  #othersDraft() {
    const editor = findEditor(this.#layout);
    const ours = editor && holds(editor, this.#given.text) && !hasAttachment(this.#layout, editor);
    return hasDraft(this.#layout) && !ours;
  }

  #obstacle() {
    if (!isAt(this.#layout, this.#chat)) return null;
    if (showsChallenge(this.#layout)) return "challenge";
    if (!findEditor(this.#layout)) return "editor";
    return this.#relay.arm() ? null : "observer";
  }

  /** @param {HTMLElement} editor */
  async #write(editor) {
    const { text } = this.#given;
    const labels = () => labelsBeside(this.#layout, editor).length;
    const before = labels();
    // However its card is worded, a long text that has left the editor for a place beside it is a file.
    const moved = () => text.length > LONG && !contentOf(editor) && labels() > before;
    const attached = () => hasAttachment(this.#layout, editor) || moved();
    for (const put of [type, paste]) {
      if (!holds(editor, text)) put(editor, text);
      for (let tick = 0; tick < TYPING_TICKS; tick++) {
        await sleep(tick ? TICK : 0); // the page takes the text in, and may change it
        this.#typed = contentOf(editor);
        if (attached()) return "attachment";
        if (holds(editor, text)) return null;
      }
    }
    return "altered";
  }

  /** @param {HTMLElement} editor */
  async #send(editor) {
    const layout = this.#layout;
    const intact = () => editor.isConnected && holds(editor, this.#given.text) && isAt(layout, this.#chat);
    await this.#waitFor(() => (!intact() || findPress(layout, editor) ? null : "button"));
    if (!this.#live || !intact()) return hasAttachment(layout, editor) ? "attachment" : "altered";
    const { body } = await this.#call("ready");
    const press = findPress(layout, editor);
    if (body?.granted !== true || !this.#live || !press || !intact()) return "altered";
    press();
    return null;
  }

  /** Whether there was anything to wait for. @param {() => string | null} hitch */
  async #waitFor(hitch) {
    let told = null;
    for (let now = hitch(); now && this.#live; now = hitch()) {
      if (now !== told) await this.#call("report", { hitch: now });
      told = now;
      await sleep(TICK);
    }
    if (told && this.#live) await this.#call("report", { hitch: null });
    return told !== null;
  }

  async #watch() {
    while (this.#live && (await this.#call("watch")).status === OK);
    this.#over.abort();
  }

  get #live() {
    return this.#line.open && !this.#over.signal.aborted;
  }

  /** @type {import("./relay.js").Call} */
  #call = async (verb, fields = {}) =>
    this.#line.open
      ? this.#line.call(verb, { ...fields, lease: this.#given.lease })
      : { status: 0, body: null };
}
