// Shows the view that the address names, and keeps it up to date. The bridge writes and escapes the HTML.

const EVERY_MS = 1000;
// A view that is slow to make is asked for less often, so that watching takes little from requests.
const REST_FACTOR = 15;
// The view keeps still for this long under a press, and while its text is being selected.
const STILL_MS = 3000;
const TYPING_MS = 200;
const TABS = new Map([
  ["task", "tasks"],
  ["attempt", "attempts"],
  ["stops", "overview"],
]);
// DSML's full-width bar, which only a CJK font has.
const BAR = "\uff5c";

/** @param {string} id */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const view = element("view");
const notice = element("notice");
const dialog = /** @type {HTMLDialogElement} */ (element("way"));
/** The HTML that each of the view's children was made from. @type {WeakMap<Element, string>} */
const sources = new WeakMap();

let shown = "";
let latest = 0;
let dueAt = 0;
let asking = false;
let live = true;
let stillUntil = 0;
let typing = 0;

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
  if (response.status === 403) lock();
  if (!response.ok) throw new Refusal(response.status, (await response.json()).error.message);
  return response;
}

/** Nothing that the pass has shown stays in the page. */
function lock() {
  if (shown === "locked") return;
  latest++;
  shown = "locked";
  dialog.close();
  dialog.replaceChildren();
  tell("", "");
  view.innerHTML = element("locked").innerHTML;
  document.title = "onceway";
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

/** @param {unknown} error */
function complain(error) {
  if (!(error instanceof Refusal)) tell("The bridge does not answer. Run `onceway serve`.", "away");
  else if (error.status !== 403) tell(error.message, "failed");
}

/** The styles draw each bar, and it stays in the text for whoever copies it. @param {Element} root */
function drawBars(root) {
  if (!root.textContent?.includes(BAR)) return;
  for (const parent of [root, ...root.querySelectorAll(":not(svg *, option)")]) {
    for (const node of [...parent.childNodes]) {
      if (!(node instanceof Text && node.data.includes(BAR))) continue;
      const bar = () =>
        Object.assign(document.createElement("span"), { className: "dsml", textContent: BAR });
      node.replaceWith(...node.data.split(BAR).flatMap((text, place) => (place ? [bar(), text] : [text])));
    }
  }
}

/** What has not changed stays, and so does a form that is in use. @param {string} html @param {boolean} fresh */
function update(html, fresh) {
  const next = Object.assign(document.createElement("template"), { innerHTML: html }).content;
  const focused = view.contains(document.activeElement) ? document.activeElement : null;
  const open = [...view.querySelectorAll("details[open]")].map((each) => each.id);
  const old = new Set(fresh ? [] : view.children);
  if (fresh) view.replaceChildren();
  const children = [...next.children].map((child) => {
    const source = child.outerHTML;
    const same = [...old].find((each) =>
      each instanceof HTMLFormElement && each.contains(focused)
        ? each.id === child.id
        : sources.get(each) === source,
    );
    if (same && old.delete(same)) return same;
    sources.set(child, source);
    drawBars(child);
    return child;
  });
  for (const each of old) each.remove();
  for (const [place, child] of children.entries()) {
    if (view.children[place] !== child) view.insertBefore(child, view.children[place] ?? null);
  }
  for (const id of open) document.getElementById(id)?.setAttribute("open", "");
  if (focused && !focused.isConnected)
    (document.getElementById(focused.id) ?? view).focus({ preventScroll: true });
}

/** @param {string} address @param {string} html */
function show(address, html) {
  const fresh = address !== shown;
  if (!fresh && performance.now() < stillUntil) return;
  const [name] = address.split("?");
  // Another choice within a list's view keeps the place in the page.
  const within = shown.split("?")[0] === name && !/\b(id|page|before)=/.test(shown + address);
  const top = scrollY;
  update(html, fresh);
  if (fresh && within) scrollTo(0, top);
  else if (fresh) {
    if (shown) view.focus({ preventScroll: true });
    scrollTo(0, 0);
    const mark = view.querySelector("mark");
    mark?.parentElement?.scrollTo(0, mark.offsetTop - mark.parentElement.clientHeight / 2);
    goToStep();
  }
  shown = address;
  document.title = `${view.querySelector("h1")?.firstChild?.textContent?.trim() ?? "Dashboard"} · onceway`;
}

function goToStep() {
  const step = view.querySelector('[aria-current="step"]');
  step?.scrollIntoView({ block: "center" });
  step?.querySelector("a")?.focus({ preventScroll: true });
}

async function refresh() {
  const address = location.hash.slice(1) || "overview";
  const turn = ++latest;
  const began = performance.now();
  const [name = ""] = address.split("?");
  for (const tab of document.querySelectorAll("header nav a")) {
    tab.ariaCurrent = tab.getAttribute("href") === `#${TABS.get(name) ?? name}` ? "page" : null;
  }
  try {
    // Only a view is ever put into the page, whatever the address says.
    if (!/^[a-z]+$/.test(name)) throw new Refusal(404, "The dashboard has no such view.");
    const html = await (await ask(address)).text();
    if (turn !== latest) return;
    if (notice.className === "away") tell("", "");
    show(address, html);
  } catch (error) {
    if (turn !== latest) return;
    if (error instanceof Refusal && error.status !== 403) {
      const message = Object.assign(document.createElement("p"), { className: "empty" });
      message.append(...prose(error.message));
      show(address, message.outerHTML);
    } else complain(error);
  }
  const took = performance.now() - began;
  dueAt = began + Math.min(REST_FACTOR * took, 10 * EVERY_MS);
}

/** A view that is not due, not live or not in sight is still cleared once its pass is revoked. */
async function tick() {
  if (asking) return;
  asking = true;
  const due = live && !document.hidden && performance.now() >= dueAt;
  await (due ? refresh() : ask("pass").catch(complain));
  asking = false;
}

/** @param {string} path @param {string} opener */
async function offer(path, opener) {
  dialog.innerHTML = await (await ask(path)).text();
  drawBars(dialog);
  dialog.showModal();
  // The view may be made anew meanwhile, and its button with it.
  dialog.onclose = () => document.getElementById(opener)?.focus({ preventScroll: true });
}

/** The bridge takes no way on but the one that was shown. @param {string} path @param {string} body */
async function act(path, body) {
  dialog.close();
  await ask(path, body).then(async (response) => tell((await response.json()).message, "done"), complain);
  keepStill(false);
  await refresh();
}

/** A link could not send the pass's key. @param {string} path @param {string} download */
async function save(path, download) {
  const href = URL.createObjectURL(await (await ask(path)).blob());
  Object.assign(document.createElement("a"), { href, download }).click();
  URL.revokeObjectURL(href);
}

/** @param {HTMLFormElement} form */
function addressOf(form) {
  const filled = [...new FormData(form)]
    .filter(([, value]) => value)
    .map(([name, value]) => [name, `${value}`]);
  return `#${form.dataset.view}${filled.length ? `?${new URLSearchParams(filled)}` : ""}`;
}

/** @param {HTMLFormElement} form */
function filter(form) {
  if (!form.isConnected) return;
  history.replaceState(null, "", addressOf(form));
  shown = location.hash.slice(1); // the same view, so the form stays as it is being typed in
  keepStill(false);
  refresh();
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
  const pressed = event.target instanceof Element ? event.target.closest("button, a") : null;
  const data = pressed instanceof HTMLElement ? pressed.dataset : {};
  if (data.ask) offer(data.ask, pressed?.id ?? "").catch(complain);
  else if (data.post) act(data.post, data.go ?? "");
  else if (data.save) save(data.save, data.name ?? "").catch(complain);
  else if (data.close !== undefined) dialog.close();
  else if (data.step !== undefined && pressed?.getAttribute("href") === location.hash) goToStep();
});
view.addEventListener("submit", (event) => {
  event.preventDefault();
  if (event.target instanceof HTMLFormElement) location.hash = addressOf(event.target);
});
view.addEventListener("input", (event) => {
  const form = event.target instanceof Element ? event.target.closest("form") : null;
  clearTimeout(typing);
  if (form?.dataset.asTyped !== undefined) typing = window.setTimeout(filter, TYPING_MS, form);
});
view.addEventListener("pointerdown", () => keepStill(true));
document.addEventListener("pointerup", () => keepStill(selecting()));
document.addEventListener("selectionchange", () => selecting() && keepStill(true));
element("theme").addEventListener("click", switchTheme);
element("live").addEventListener("click", switchLive);
document.addEventListener("visibilitychange", tick);
window.addEventListener("hashchange", () => {
  dialog.close();
  tell("", "");
  refresh();
});

const key = document.querySelector('meta[name="key"]')?.getAttribute("content");
if (key) localStorage.setItem("onceway-key", key);
history.replaceState(null, "", `/${location.hash}`);
applyTheme();
tick();
setInterval(tick, EVERY_MS);
