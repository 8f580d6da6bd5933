// Calls to the bridge's admin routes, which answer in ready text.
/** @import { Config, Context } from "./harness.js" */

import { readFile } from "node:fs/promises";
import http from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";

const PATIENCE_MS = 30_000;
const REPORT_PATIENCE_MS = 3_000;

/** @param {Config} config */
export function bridgeIsDown(config) {
  return `The bridge does not answer at ${config.bridge}. Start it in a terminal with \`onceway serve\`.`;
}

/**
 * Throws an error whose message is fit for the chat.
 * @param {Config} config
 * @param {string} route
 * @param {object} body
 * @returns {Promise<{ text: string, shown?: unknown, link?: string | null }>}
 */
export async function ask(config, route, body, patience = PATIENCE_MS) {
  const again = "Run `onceway setup harness` again, and restart Harness.";
  const token = await readFile(config.adminTokenFile, "utf8").catch(() => {
    throw new Error(`The bridge's admin token is no longer in ${config.adminTokenFile}. ${again}`);
  });
  const url = `${config.bridge}/admin/plugin/${route}`;
  const { status, answer } = await post(url, token.trim(), body, patience).catch(() => {
    throw new Error(bridgeIsDown(config));
  });
  if (status === 403) throw new Error(`The bridge at ${config.bridge} has another admin token. ${again}`);
  if (status !== 200) throw new Error(answer?.error?.message ?? bridgeIsDown(config));
  return answer;
}

/**
 * At load and with each turn, since the bridge may have started after Harness.
 * @param {Context} ctx
 * @param {Config} config
 */
export function reportIn(ctx, config) {
  const hello = { profile: config.profile, version: config.version };
  const report = () => ask(config, "report", hello, REPORT_PATIENCE_MS).catch(() => {});
  report();
  ctx.on("session/event", (_session, event) => {
    if (event.type === "turn/start") report();
  });
}

/**
 * Not `fetch`, which would take the token through Harness's proxy.
 * @param {string} url
 * @param {string} token
 * @param {object} body
 * @param {number} patience
 */
async function post(url, token, body, patience) {
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  const options = { method: "POST", headers, agent: false, signal: AbortSignal.timeout(patience) };
  /** @type {http.IncomingMessage} */
  const response = await new Promise((resolve, reject) => {
    const request = (url.startsWith("https:") ? https : http).request(url, options, resolve);
    request.on("error", reject).end(JSON.stringify(body));
  });
  return { status: response.statusCode, answer: JSON.parse(await text(response)) };
}
