// The button that hands a tab over and takes it back, and shows which of the two holds.

const COLOURS = { off: "#444b55", on: "#17693a", trouble: "#9a3412" };

export class Badge {
  host = document.createElement("onceway-tab");
  #button = document.createElement("button");

  /** @param {() => void} pressed */
  constructor(pressed) {
    // Styles are set as properties, which a page's content security policy does not forbid.
    this.host.style.cssText = "position:fixed;right:12px;bottom:12px;z-index:2147483647";
    this.#button.style.cssText =
      "font:13px system-ui;color:#fff;border:0;border-radius:6px;padding:8px 12px;max-width:22em;cursor:pointer";
    this.#button.addEventListener("click", (event) => event.isTrusted && pressed());
    // Open, so that tools can find the button. A click by the page's scripts does not count.
    this.host.attachShadow({ mode: "open" }).append(this.#button);
    const attach = () => this.host.isConnected || document.documentElement.append(this.host);
    new MutationObserver(attach).observe(document.documentElement, { childList: true });
    attach();
  }

  /** @param {keyof typeof COLOURS} state @param {string} text */
  show(state, text) {
    this.host.title = this.#button.textContent = `onceway: ${text}`;
    this.#button.style.background = COLOURS[state];
  }
}
