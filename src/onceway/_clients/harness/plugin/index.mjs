// The onceway plugin for DeepSeek Harness. `onceway setup harness` writes this folder, and replaces it.
/** @import { Config, Context } from "./harness.js" */

import { reportIn } from "./bridge.mjs";
import { bridgeCommands } from "./commands.mjs";
import { compaction } from "./compaction.mjs";
import { goalReview } from "./goals.mjs";
import { guards } from "./guards.mjs";
import { loginCommands } from "./login.mjs";
import { readNotice } from "./notice.mjs";
import { readableStops } from "./stops.mjs";

export const name = "onceway";
export const inject = ["agents", "commands", "goals", "shell", "systemPrompt", "tools"];

// The report comes last: if a part throws, `onceway status` does not say that the plugin is there.
const PARTS = [
  bridgeCommands,
  loginCommands,
  goalReview,
  guards,
  readNotice,
  readableStops,
  compaction,
  reportIn,
];

/**
 * @param {Context} ctx
 * @param {Config} config
 */
export function apply(ctx, config) {
  for (const part of PARTS) part(ctx, config);
}
