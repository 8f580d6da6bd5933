// Start and watch a transfer of the DeepSeek sign-in. Neither command calls a model or resumes a goal.
/** @import { Config, Context } from "./harness.js" */

import { relay } from "./commands.mjs";

/**
 * @param {Context} ctx
 * @param {Config} config
 */
export function loginCommands(ctx, config) {
  relay(ctx, config, {
    name: "deepseek-login",
    route: "transfer/deepseek/start",
    description: "Take a new DeepSeek sign-in from your everyday browser",
  });
  relay(ctx, config, {
    name: "deepseek-login-status",
    route: "transfer/deepseek/status",
    description: "Show how the transfer of the DeepSeek sign-in stands",
  });
}
