// The slash commands that the bridge answers. None of them calls a model.
/** @import { Agent, Config, Context } from "./harness.js" */

import { ask } from "./bridge.mjs";
import { openInBrowser } from "./browser.mjs";

/** @typedef {{ name: string, route: string, description: string, hint?: string }} BridgeCommand */

/** @type {BridgeCommand[]} */
const COMMANDS = [
  {
    name: "bridge-status",
    route: "status",
    description: "Show versions, pauses, and this session's spend and stop",
  },
  {
    name: "bridge-budget",
    route: "budget",
    description: "Show the bridge's limits, and how much of them is used",
    hint: "[provider]",
  },
  {
    name: "bridge-budget-reset",
    route: "budget-reset",
    description: "Show an account's counters, then set them to zero",
    hint: "[provider] [CONFIRM]",
  },
  { name: "bridge-resume", route: "resume", description: "Lift a provider's pause", hint: "[provider]" },
  {
    name: "bridge-continue",
    route: "continue",
    description: "Take the way on from this session's stop",
    hint: "[CONFIRM]",
  },
];

/**
 * @param {Context} ctx
 * @param {Config} config
 */
export function bridgeCommands(ctx, config) {
  for (const command of COMMANDS) relay(ctx, config, command);
}

/**
 * Register a command that goes to the bridge as typed. What an answer showed goes back with the next one.
 * @param {Context} ctx
 * @param {Config} config
 * @param {BridgeCommand} command
 */
export function relay(ctx, config, { name, route, description, hint }) {
  /** @type {WeakMap<Agent, unknown>} */
  const shown = new WeakMap();
  ctx.commands.register({
    name,
    description,
    ...(hint && { input: { hint } }),
    async handler({ agent, rawInput }) {
      const typed = { session: agent.session.id, version: config.version, input: rawInput.toWellFormed() };
      const before = shown.get(agent);
      shown.delete(agent);
      try {
        const answer = await ask(config, `commands/${route}`, { ...typed, shown: before });
        shown.set(agent, answer.shown);
        const opening = answer.link && (await openInBrowser(answer.link));
        const lead = opening ? "The link below is opening in your default browser.\n\n" : "";
        return { kind: "success", text: lead + answer.text };
      } catch (error) {
        return { kind: "error", text: /** @type {Error} */ (error).message };
      }
    },
  });
}
