// Shows the view that the address names, and keeps it up to date. The bridge writes and escapes the HTML.

const EVERY_MS = 1000;
// A view that is slow to make is asked for less often, so that watching takes little from requests.
const REST_FACTOR = 15;
// The view keeps still for this long under a press, and while its text is being selected.
const STILL_MS = 3000;
const TABS = new Map([
  ["task", "tasks"],
  ["attempt", "attempts"],
]);

/** @param {string} id */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const view = element("view");
const notice = element("notice");
const dialog = /** @type {HTMLDialogElement} */ (element("way"));

let shown = { address: "", html: "" };
let latest = 0;
let timer = 0;
let live = true;
let stillUntil = 0;

class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {string} path @param {string} [body] */
async function ask(path, body) {
  const headers = { "x-onceway-key": localStorage.getItem("onceway-key") ?? "" };
  const response = await fetch(`/dashboard/${path}`, { method: body ? "POST" : "GET", headers, body });
  if (!response.ok) throw new Refusal(response.status, (await response.json()).error.message);
  return response.text();
}

/** @param {unknown} error */
function explain(error) {
  return error instanceof Refusal ? error.message : "The bridge does not answer. Run `onceway serve`.";
}

/** What stands between backticks is a command. @param {string} text */
function prose(text) {
  return text
    .split("`")
    .map((part, place) =>
      place % 2 ? Object.assign(document.createElement("code"), { textContent: part }) : part,
    );
}

/** @param {string} text @param {"" | "done" | "failed" | "away"} kind */
function tell(text, kind) {
  if (notice.className === kind && kind === "away") return;
  notice.replaceChildren(...prose(text).filter(Boolean));
  notice.className = kind;
}

/** The same view keeps its focus, its open parts and its place. @param {string} html */
function update(html) {
  const focused = view.contains(document.activeElement) ? document.activeElement?.id : undefined;
  const open = [...view.querySelectorAll("details[open]")].map((each) => each.id);
  view.innerHTML = html;
  for (const id of open) document.getElementById(id)?.setAttribute("open", "");
  if (focused !== undefined) (document.getElementById(focused) ?? view).focus({ preventScroll: true });
}

/** @param {string} address @param {string} html */
function show(address, html) {
  if (address === shown.address) {
    if (html === shown.html || dialog.open || performance.now() < stillUntil) return;
    update(html);
  } else {
    view.innerHTML = html;
    if (shown.address) view.focus({ preventScroll: true });
    scrollTo(0, 0);
    const mark = view.querySelector("mark");
    mark?.parentElement?.scrollTo(0, mark.offsetTop - mark.parentElement.clientHeight / 2);
  }
  shown = { address, html };
  document.title = `${view.querySelector("h1")?.textContent ?? "Dashboard"} · onceway`;
}

/** @param {string} address @param {unknown} error */
function fail(address, error) {
  if (!(error instanceof Refusal)) return tell(explain(error), "away");
  if (error.status === 403) return show(address, element("locked").innerHTML);
  const message = Object.assign(document.createElement("p"), { className: "empty" });
  message.append(...prose(error.message));
  show(address, message.outerHTML);
}

async function refresh() {
  const address = location.hash.slice(1) || "overview";
  const turn = ++latest;
  const began = performance.now();
  const [name = ""] = address.split("?");
  clearTimeout(timer);
  for (const tab of document.querySelectorAll("header nav a")) {
    tab.ariaCurrent = tab.getAttribute("href") === `#${TABS.get(name) ?? name}` ? "page" : null;
  }
  try {
    // Only a view is ever put into the page, whatever the address says.
    if (!/^[a-z]+$/.test(name)) throw new Refusal(404, "The dashboard has no such view.");
    const html = await ask(address);
    if (turn !== latest) return;
    if (notice.className === "away") tell("", "");
    show(address, html);
  } catch (error) {
    if (turn !== latest) return;
    fail(address, error);
  }
  const rest = Math.min(Math.max(EVERY_MS, REST_FACTOR * (performance.now() - began)), 10 * EVERY_MS);
  if (live) timer = window.setTimeout(() => document.hidden || refresh(), rest);
}

/** @param {string} attempt */
async function offer(attempt) {
  try {
    dialog.innerHTML = await ask(`way/${attempt}`);
    dialog.showModal();
  } catch (error) {
    tell(explain(error), "failed");
  }
}

/** The bridge does nothing unless the way on is still the one that was shown. @param {string} way */
async function goOn(way) {
  dialog.close();
  try {
    tell(JSON.parse(await ask("continue", way)).message, "done");
  } catch (error) {
    tell(explain(error), "failed");
  }
  keepStill(false);
  await refresh();
}

const selecting = () => getSelection()?.isCollapsed === false;

/** @param {boolean} still */
function keepStill(still) {
  stillUntil = still ? performance.now() + STILL_MS : 0;
}

function switchTheme() {
  const dark = getComputedStyle(document.documentElement).colorScheme === "dark";
  localStorage.setItem("onceway-theme", dark ? "light" : "dark");
  applyTheme();
}

function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem("onceway-theme") ?? "";
}

function switchLive() {
  live = !live;
  element("live").ariaPressed = String(live);
  refresh();
}

document.addEventListener("click", (event) => {
  const button = event.target instanceof Element ? event.target.closest("button") : null;
  if (button?.dataset.way) offer(button.dataset.way);
  else if (button?.dataset.go) goOn(button.dataset.go);
  else if (button?.dataset.close !== undefined) dialog.close();
});
view.addEventListener("pointerdown", () => keepStill(true));
document.addEventListener("pointerup", () => keepStill(selecting()));
document.addEventListener("selectionchange", () => selecting() && keepStill(true));
element("theme").addEventListener("click", switchTheme);
element("live").addEventListener("click", switchLive);
document.addEventListener("visibilitychange", () => live && !document.hidden && refresh());
window.addEventListener("hashchange", () => {
  dialog.close();
  tell("", "");
  refresh();
});

const key = document.querySelector('meta[name="key"]')?.getAttribute("content");
if (key) localStorage.setItem("onceway-key", key);
history.replaceState(null, "", `/${location.hash}`);
applyTheme();
refresh();
