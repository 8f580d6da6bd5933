// ==UserScript==
// @name         onceway sign-in transfer
// @namespace    onceway
// @version      1
// @description  Hands your sign-in to your own bridge, in a tab that a link from `onceway login --transfer` opened.
// @match        SITE_PATTERN
// @run-at       document-start
// @noframes
// @inject-into  content
// @sandbox      DOM
// @grant        GM.xmlHttpRequest
// @connect      BRIDGE_HOST
// ==/UserScript==

(() => {
  "use strict";

  /** @typedef {{ token?: string | null, [part: string]: unknown }} SignIn */
  /** @typedef {{ fragment: string, nonce: string, site: string, expires: number }} Link */
  /** @typedef {{ status: string, message: string }} Answer */

  const BRIDGE = "BRIDGE_ORIGIN";
  const LINK_KEY = "onceway-transfer";
  const LOOK_EVERY_MS = 500;
  const PATIENCE_MS = 10_000;
  // The bridge's answers after which the link is still good.
  const OPEN = ["waiting", "account_unknown", "new_login_required", "another_account"];

  /** @type {Record<string, () => SignIn>} */
  const SITES = {
    deepseek: () => ({
      token: stored("userToken")?.value,
      account_id: stored("__appKit_userInfo")?.value?.id?.toString(),
      cookie: document.cookie,
    }),
    kimi: () => ({
      token: localStorage.getItem("access_token"),
      refresh_token: localStorage.getItem("refresh_token"),
    }),
  };

  /** @type {Link | undefined} */
  let current;
  /** @type {HTMLElement | undefined} */
  let notice;

  /** @param {string} key */
  function stored(key) {
    try {
      return JSON.parse(localStorage.getItem(key) ?? "");
    } catch {
      return null;
    }
  }

  /** @param {string} fragment */
  function parse(fragment) {
    const fields = new URLSearchParams(fragment);
    const link = {
      fragment,
      nonce: fields.get("bridge_session") ?? "",
      site: fields.get("site") ?? "",
      expires: Number(fields.get("expires")),
    };
    return /^[\w-]{43}$/.test(link.nonce) && Object.hasOwn(SITES, link.site) ? link : null;
  }

  function takeFromAddress() {
    const link = parse(location.hash.slice(1));
    if (link) history.replaceState(history.state, "", location.pathname + location.search);
    return link;
  }

  /** @param {string} text */
  function show(text) {
    if (!notice) {
      notice = document.createElement("div");
      notice.id = "onceway-transfer";
      notice.title = "Click to hide";
      notice.setAttribute("role", "status");
      notice.style.cssText =
        "position:fixed;z-index:2147483647;right:16px;bottom:16px;max-width:360px;padding:12px 16px;" +
        "border-radius:8px;background:#1f2937;color:#fff;font:14px/1.4 system-ui,sans-serif;cursor:pointer";
      notice.addEventListener("click", () => notice?.remove());
    }
    if (notice.textContent === `onceway: ${text}`) return;
    notice.textContent = `onceway: ${text}`;
    document.documentElement.append(notice);
  }

  /**
   * @param {Link} link
   * @param {SignIn} body
   * @returns {Promise<Answer | null>} null if nothing at the bridge's address answered as the bridge does
   */
  async function post(link, body) {
    const response = await new Promise((resolve) => {
      const failed = () => resolve(null);
      const request = GM.xmlHttpRequest({
        method: "POST",
        url: `${BRIDGE}/session/${link.site}/capture`,
        headers: { Authorization: `Bearer ${link.nonce}`, "Content-Type": "application/json" },
        data: JSON.stringify({ ...body, origin: location.origin, user_agent: navigator.userAgent }),
        timeout: PATIENCE_MS,
        onload: resolve,
        onerror: failed,
        onabort: failed,
        ontimeout: failed,
      });
      Promise.resolve(request).catch(failed);
    });
    try {
      const { error, status = error.code, message = error.message } = JSON.parse(response.responseText);
      return typeof status === "string" && typeof message === "string" ? { status, message } : null;
    } catch {
      return null;
    }
  }

  /**
   * @param {Link} link
   * @param {SignIn} signIn
   */
  async function offer(link, signIn) {
    const answer = await post(link, signIn);
    if (answer?.status !== "confirmation_required") return answer;
    // A browser says no by itself to a question from a tab that is out of sight.
    while (document.hidden) await pause();
    if (confirm(`onceway: ${answer.message}`)) return post(link, { ...signIn, same_account: true });
    return { status: "waiting", message: "Nothing was saved. Sign in to the account that you used before." };
  }

  function pause() {
    return new Promise((resolve) => setTimeout(resolve, LOOK_EVERY_MS));
  }

  /**
   * Offers each sign-in that the page holds once, until the transfer ends. Returns the last word on it.
   * @param {Link} link
   */
  async function transfer(link) {
    // No token leaves the page until the bridge has recognised the link.
    let answer = await post(link, {});
    let seen = "";
    let offered = "";
    while (answer && OPEN.includes(answer.status)) {
      if (current !== link) return "";
      if (!(Date.now() < link.expires)) return "The link has run out. Start the transfer again.";
      show(answer.message);
      // Signing in loads other pages, and signing out may clear the tab's storage.
      sessionStorage.setItem(LINK_KEY, link.fragment);
      const signIn = SITES[link.site]();
      const before = seen;
      seen = JSON.stringify([signIn.token, signIn.account_id, signIn.refresh_token]);
      // A page stores the parts of a sign-in one after the other, so wait until they stand still.
      if (signIn.token && seen === before && seen !== offered) {
        offered = seen;
        answer = await offer(link, signIn);
      } else {
        await pause();
      }
    }
    return (
      answer?.message ??
      `No bridge answers at ${BRIDGE}. Start it and open the link again. ` +
        "If it has another address now, write this script anew with `onceway userscript` and install it."
    );
  }

  /** @param {Link | null} link */
  async function follow(link) {
    if (!link) return;
    current = link;
    sessionStorage.setItem(LINK_KEY, link.fragment);
    while (document.readyState === "loading") await pause();
    const lastWord = await transfer(link);
    if (current !== link) return;
    sessionStorage.removeItem(LINK_KEY);
    show(lastWord);
  }

  // A link that is pasted into a tab of the site loads no new page.
  addEventListener("hashchange", () => follow(takeFromAddress()));
  follow(takeFromAddress() ?? parse(sessionStorage.getItem(LINK_KEY) ?? ""));
})();
