// Runs in a world of its own, which the page's scripts cannot see into. It alone holds the pairing key.
import { Badge } from "./badge.js";
import { Line, OK, sleep } from "./bridge.js";
import { layoutHere, PAGE_WORLD } from "./channel.js";
import { hasDraft, isAt, Job } from "./job.js";

/** @typedef {import("./channel.js").Layout} Layout */

const TICKET = "onceway-tab-ticket"; // in the tab's own storage, so that it lasts through a reload
const PAUSE = 1000;
const HEAD_START = 300; // for a tab that is at the chat already, and for one without a draft
const REFUSED = 403;
/** @type {Record<number, string>} */
const TROUBLE = {
  [REFUSED]: "the bridge refused this script. Run `onceway userscript` and install it again",
  404: "the bridge has no tab provider on for this site",
};

/** @param {Layout[]} layouts @param {string} bridge @param {string} key */
export function control(layouts, bridge, key) {
  const layout = layoutHere(layouts);
  if (!layout) return;
  if (PAGE_WORLD in document) {
    new Badge(() => {}).show("trouble", "your script manager must run the controller in an isolated world");
    return;
  }
  const controller = new Controller(layout, () => new Line(`${bridge}/browser/${layout.site}`, key));
  controller.resume();
  window.addEventListener("pagehide", (event) => event.isTrusted && controller.suspend());
  window.addEventListener("pageshow", (event) => event.isTrusted && event.persisted && controller.resume());
}

/** @param {number} status */
function troubleOf(status) {
  return TROUBLE[status] ?? "the bridge cannot be reached";
}

class Controller {
  #layout;
  #newLine;
  #loadedAt = performance.now();
  #badge = new Badge(() => (this.#line ? this.#stop("off", "connect this tab") : void this.#serve("")));
  /** @type {Line | null} */
  #line = null;

  /** @param {Layout} layout @param {() => Line} newLine */
  constructor(layout, newLine) {
    this.#layout = layout;
    this.#newLine = newLine;
  }

  resume() {
    const ticket = sessionStorage.getItem(TICKET);
    if (ticket) void this.#serve(ticket);
    else this.#badge.show("off", "connect this tab");
  }

  suspend() {
    this.#line?.close();
    this.#line = null;
  }

  /** @param {"off" | "trouble"} state @param {string} text */
  #stop(state, text) {
    this.suspend();
    sessionStorage.removeItem(TICKET);
    this.#badge.show(state, text);
  }

  /** @param {string} ticket "" if the person has just pressed the button */
  async #serve(ticket) {
    const line = this.#newLine();
    this.#line = line;
    line.ticket = ticket;
    // A poll is answered late, so after any trouble `join` is what shows that the bridge is there.
    for (let verb = "join"; ; ) {
      const { status, body } = await line.call(verb);
      if (!line.open) return;
      if (status === OK) {
        line.ticket ||= body.ticket;
        sessionStorage.setItem(TICKET, line.ticket);
        if (body.offer) await this.#take(line, body.offer);
        if (line.open) this.#badge.show("on", "this tab is in use. Press to stop");
      } else if (status === REFUSED || !line.ticket) {
        return this.#stop("trouble", troubleOf(status));
      } else {
        this.#badge.show("trouble", `${troubleOf(status)}. Waiting; press to stop`);
        await sleep(PAUSE);
      }
      if (!line.open) return;
      verb = status === OK ? "poll" : "join";
    }
  }

  /** @param {Line} line @param {import("./job.js").Offer} offer */
  async #take(line, { job, chat }) {
    const handicap = (isAt(this.#layout, chat) ? 0 : 1) + (hasDraft(this.#layout) ? 2 : 0);
    if (handicap) await sleep(handicap * HEAD_START);
    if (!line.open) return;
    const { status, body } = await line.call("take", { job });
    if (status !== OK || !line.open) return;
    this.#badge.show("on", "working. Press to stop");
    await new Job(this.#layout, line, chat, body).run(this.#badge.host, this.#loadedAt).catch(console.error);
  }
}
