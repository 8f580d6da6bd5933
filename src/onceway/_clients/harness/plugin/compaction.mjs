// The web and desktop profiles keep compaction inside presets, where no row of a patch reaches it.
// Its own headroom would have our models compact never, or at every step.
/** @import { Config, Context } from "./harness.js" */

import { PROVIDER } from "./sessions.mjs";

/**
 * Adds a policy for each of our models to the session's preset, unless that has some already.
 * @param {Context} ctx
 * @param {Config} config
 */
export function compaction(ctx, config) {
  const ours = config.compaction.map((policy) => ({ maxTokens: policy.headroomTokens, ...policy }));
  /** @type {(() => void)[]} */
  const undo = [];
  ctx.effect(() => () => {
    for (const restore of undo) restore();
  });
  ctx.on(
    "agent/pre-step",
    ({ agent }, next) => {
      const service = ours.length ? ctx.get("agentPresets")?.serviceFor(agent, "compaction") : undefined;
      const before = service?.config;
      if (service && before?.modelPolicies?.every((policy) => policy.provider !== PROVIDER)) {
        service.config = { ...before, modelPolicies: [...before.modelPolicies, ...ours] };
        undo.push(() => {
          service.config = before;
        });
      }
      return next();
    },
    { prepend: true },
  );
}
