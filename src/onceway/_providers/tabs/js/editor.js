// The page's own editor and send button, used as a person would use them.

/** @typedef {import("./channel.js").Layout} Layout */

const BLOCKS = /^(?:P|DIV|LI|PRE|BLOCKQUOTE|H[1-6])$/;
const CHALLENGES = [
  "#challenge-form",
  "#challenge-stage",
  "#challenge-error-text",
  "#aliyunCaptcha-window-popup",
  "#baxia-dialog-content",
  'iframe[src*="challenges.cloudflare.com"]',
  'iframe[src*="captcha"]:not([src*="size=invisible"])',
].join();
const CHALLENGE_WORDS = /just a moment|captcha|\b(?:you are|you're) (?:a )?(?:human|not a robot)/i;
const NOTICE_LENGTH = 600; // a page with more words is showing a chat, which may speak of anything
const OFF = ":disabled, [disabled], .disabled, .is-disabled, [aria-disabled=true], [data-disabled=true]";
const FILE = String.raw`\.(?:txt|md|pdf|docx?|xlsx?|pptx?|csv|json|zip|png|jpe?g|gif|webp)`;
// A chat beside the editor speaks of files too, so a name among other words counts only on a card.
const FILE_ALONE = new RegExp(String.raw`^(?:\S+${FILE}|TXT\b.{0,16})$`);
const FILE_ON_CARD = new RegExp(String.raw`${FILE}\b|\bTXT\b|\d ?[KM]B\)?$`, "i");
const CARD = "[class*=file i], [class*=attach i]";

/** @param {string} selector */
function shown(selector) {
  const all = /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll(selector));
  return [...all].filter(isShown);
}

/** @param {Element} element */
function isShown(element) {
  return element.getClientRects().length > 0 && getComputedStyle(element).visibility !== "hidden";
}

/** @param {Layout} layout */
export function findEditor(layout) {
  return shown(layout.editor).at(0);
}

/** Over the editor, or in its place. A check that passes unseen has no size. @param {Layout} layout */
export function showsChallenge(layout) {
  const marked = shown(CHALLENGES);
  if (findEditor(layout)) return marked.some((each) => each.offsetWidth > 1 && each.offsetHeight > 1);
  // biome-ignore lint/performance/useDomNodeTextContent: only what shows counts, and no script's text
  const words = `${document.title} ${document.body?.innerText}`;
  return marked.length > 0 || (words.length < NOTICE_LENGTH && CHALLENGE_WORDS.test(words));
}

/** @param {Node} node @returns {string} */
function textUnder(node) {
  if (node.nodeType === Node.TEXT_NODE) return node.nodeValue ?? "";
  if (node.nodeName === "BR") return node.nextSibling ? "\n" : ""; // the last only keeps its line open
  const parts = [...node.childNodes].map((child) => {
    const before = child.previousSibling;
    const breaks = before && (BLOCKS.test(child.nodeName) || BLOCKS.test(before.nodeName));
    return (breaks ? "\n" : "") + textUnder(child);
  });
  return parts.join("");
}

/** An editor may trim a text, and keep a space as a no-break space. @param {string} text */
function plain(text) {
  return text.replaceAll("\u00a0", " ").trim();
}

/** @param {HTMLElement} editor */
export function contentOf(editor) {
  return plain(editor instanceof HTMLTextAreaElement ? editor.value : textUnder(editor));
}

/** @param {HTMLElement} editor @param {string} text */
export function holds(editor, text) {
  return contentOf(editor) === plain(text);
}

/** @param {Layout} layout */
function hasButton(layout) {
  return layout.send !== "enter" && layout.send !== "submit";
}

/** What holds the editor and its button. @param {Layout} layout @param {HTMLElement} editor */
function composerOf(layout, editor) {
  const button = hasButton(layout) ? document.querySelector(layout.send) : null;
  let around = editor.closest("form") ?? editor.parentElement;
  while (button && around && !around.contains(button)) around = around.parentElement;
  return around ?? editor;
}

/** The texts that show beside the editor. @param {Layout} layout @param {HTMLElement} editor */
export function labelsBeside(layout, editor) {
  const composer = composerOf(layout, editor);
  const texts = document.createTreeWalker(composer, NodeFilter.SHOW_TEXT);
  const labels = [];
  for (let node = texts.nextNode(); node; node = texts.nextNode()) {
    const holder = node.parentElement;
    const text = node.nodeValue?.trim();
    if (!text || !holder || editor.contains(node) || holder.closest("pre, code") || !isShown(holder))
      continue;
    const card = holder.closest(CARD);
    labels.push({ text, onCard: Boolean(card && !card.contains(editor)) });
  }
  return labels;
}

/** Whether a file's card stands beside the editor. @param {Layout} layout @param {HTMLElement} editor */
export function hasAttachment(layout, editor) {
  return labelsBeside(layout, editor).some(({ text, onCard }) =>
    (onCard ? FILE_ON_CARD : FILE_ALONE).test(text),
  );
}

/** Replaces all that the editor holds. @param {HTMLElement} editor @param {string} text */
export function type(editor, text) {
  const inputType = text ? "insertText" : "deleteContentBackward";
  const input = { inputType, data: text || null, bubbles: true, cancelable: true };
  editor.focus();
  if (editor instanceof HTMLTextAreaElement) {
    editor.value = text;
    editor.dispatchEvent(new InputEvent("input", input));
    return;
  }
  // Where spacing collapses, the browser would type a line's leading tab as a space.
  if (getComputedStyle(editor).whiteSpace === "normal") editor.style.whiteSpace = "pre-wrap";
  getSelection()?.selectAllChildren(editor);
  document.dispatchEvent(new Event("selectionchange")); // the browser's own would come too late
  // As with a key, the editor may make the change itself. Some garble one that the browser makes.
  const leftToBrowser = editor.dispatchEvent(new InputEvent("beforeinput", input));
  // The browser writes wherever the focus is, and a dialog may have kept it.
  if (leftToBrowser && editor.contains(document.activeElement)) {
    document.execCommand(text ? "insertText" : "delete", false, text);
  }
}

/** For an editor that takes no typing from a script. @param {HTMLElement} editor @param {string} text */
export function paste(editor, text) {
  type(editor, "");
  const clipboardData = new DataTransfer();
  clipboardData.setData("text/plain", text);
  editor.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true, cancelable: true }));
}

/** What sends the editor's text, if the page would take that now. @param {Layout} layout @param {HTMLElement} editor */
export function findPress(layout, editor) {
  if (hasButton(layout)) {
    const button = shown(layout.send).at(0);
    return button && !button.matches(OFF) ? () => button.click() : null;
  }
  if (layout.send === "submit") {
    const form = editor.closest("form");
    return form && (() => form.requestSubmit());
  }
  const enter = { key: "Enter", code: "Enter", keyCode: 13, which: 13, bubbles: true, cancelable: true };
  return () => editor.dispatchEvent(new KeyboardEvent("keydown", enter));
}

/**
 * Between the typing and the grant, a person's own Enter would send what the bridge has not recorded.
 * @param {AbortSignal} until @param {Element} spared
 */
export function holdInput(until, spared) {
  const hold = (/** @type {Event} */ event) => {
    if (!event.isTrusted || event.target === spared) return;
    event.preventDefault();
    event.stopImmediatePropagation();
  };
  for (const name of ["keydown", "keypress", "click", "paste", "drop"]) {
    window.addEventListener(name, hold, { capture: true, signal: until });
  }
}
