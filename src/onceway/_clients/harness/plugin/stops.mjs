// Harness shows an HTTP error as raw JSON. This shows its message, and the slash command that goes on.
// A failure keeps its class, and with it whether Harness compacts or retries, unless the page would hide it.
/** @import { Chunk, Config, Context } from "./harness.js" */

import { bridgeIsDown } from "./bridge.mjs";
import { PROVIDER } from "./sessions.mjs";

const WAY_ON = /`onceway (continue|release|resume|history import) /;
// For these the page shows a notice of its own about keys or credit. A pause's code is enough to be taken for one.
const HIDDEN = ["AUTH", "QUOTA"];

/**
 * @param {Context} ctx
 * @param {Config} config
 */
export function readableStops(ctx, config) {
  ctx.on("llm/stream", (options, next) =>
    options.provider === PROVIDER ? reworded(next(), config) : next(),
  );
}

/**
 * @param {AsyncIterable<Chunk>} chunks
 * @param {Config} config
 */
async function* reworded(chunks, config) {
  for await (const chunk of chunks) {
    const { reason } = chunk;
    if (reason?.kind === "error" && reason.failure) {
      const { code, message } = reason.failure;
      const shown = HIDDEN.includes(code) ? "INVALID_REQUEST" : code;
      const failure = { ...reason.failure, code: shown, message: readable(message, config) };
      yield { ...chunk, reason: { ...reason, failure } };
    } else yield chunk;
  }
}

/**
 * @param {string} raw
 * @param {Config} config
 */
function readable(raw, config) {
  if (raw === "Connection error.") return bridgeIsDown(config);
  const message = messageIn(raw);
  if (config.profile === "headless" || !WAY_ON.test(message)) return message;
  const first = message.includes("`onceway login ") ? "After the login you" : "You";
  return `${message} ${first} can type /bridge-continue here instead.`;
}

/** @param {string} raw */
function messageIn(raw) {
  try {
    const { message } = JSON.parse(raw.replace(/^\d{3}: /, ""));
    return typeof message === "string" ? message : raw;
  } catch {
    return raw;
  }
}
