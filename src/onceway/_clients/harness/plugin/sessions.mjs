// Which sessions use our provider. All others are left as they are.
/** @import { Agent, Assembly, Context } from "./harness.js" */

export const PROVIDER = "onceway";

/** @param {Agent | undefined} agent @returns {agent is Agent} */
export function isOurs(agent) {
  return agent?.session.requestHeader()?.config.provider === PROVIDER;
}

/**
 * Change the prompt of each request. Only the assembled prompt knows the provider that it is about to go to.
 * @param {Context} ctx
 * @param {(assembly: Assembly, ours: boolean) => Assembly} change
 */
export function onPrompt(ctx, change) {
  ctx.on(
    "system-prompt/assemble",
    async (_assembly, _context, next) => {
      const assembly = await next();
      return change(assembly, assembly.variables.provider === PROVIDER);
    },
    { prepend: true },
  );
}

/**
 * The calls that wait in the batch are cancelled. A goal stays as it is, without automatic rounds.
 * @param {Context} ctx
 * @param {Agent} agent
 * @param {string} why
 */
export function endTurn(ctx, agent, why) {
  if (ctx.goals.get(agent)) ctx.goals.disarm(agent);
  agent.cancel({ kind: "user" }, { keepInbox: true });
  // Headless, Harness would exit without a word.
  process.stderr.write(`onceway: the turn has ended: ${why}.\n`);
}
