// The guard on the bridge's own limits, and the two that end a turn at a failed tool.
/** @import { Config, Context, Result } from "./harness.js" */

import { endTurn, isOurs } from "./sessions.mjs";
import { liftsLimits, strict } from "./shell.mjs";

const SHELLS = ["bash", "pwsh"];
const READER_LEFT = 141; // a producer's status when `head` has seen enough
const DENIED =
  "Only the user may reset, raise or resume the bridge's limits. The command was not run. " +
  "Tell the user what you need, and do not look for another way.";

/**
 * @param {Context} ctx
 * @param {Config} config
 */
export function guards(ctx, config) {
  ctx.tools.guard(({ name, agent, arguments: given }) =>
    SHELLS.includes(name) && isOurs(agent) && liftsLimits(String(given?.command)) ? DENIED : undefined,
  );
  ctx.on("tools/result", ({ name, agent, signal }, result) => {
    if (!isOurs(agent) || signal.aborted || !stops(result, config)) return;
    endTurn(ctx, agent, `the tool ${name} failed, and onceway is set up to stop there`);
  });
  if (config.stopOnError && process.platform !== "win32") addPipefail(ctx);
  ctx.commands.register({
    name: "bridge-shell-status",
    description: "Show which guards are on",
    handler: () => ({ kind: "success", text: described(config) }),
  });
}

/**
 * @param {Result} result
 * @param {Config} config
 */
function stops({ isError, error, value }, config) {
  if (error?.info?.code === "FS_NOT_OBSERVED") return config.stopOnReadError;
  // A command that a signal ended has the code null. Other tools have none.
  const failed = value?.exitCode !== undefined && value.exitCode !== 0 && value.exitCode !== READER_LEFT;
  return config.stopOnError && (isError || failed || value?.timedOut === true);
}

/**
 * Harness has no hook that changes a command, so this wraps the method that every command goes through.
 * @param {Context} ctx
 */
function addPipefail(ctx) {
  const { shell } = ctx;
  const own = Object.getOwnPropertyDescriptor(shell, "resolve");
  const resolve = own?.value ?? Object.getPrototypeOf(shell).resolve;
  ctx.effect(() => {
    shell.resolve = function (request) {
      const ours = isOurs(ctx.agents.get(request.dshEnv?.DSH_SESSION_ID ?? ""));
      return resolve.call(this, ours ? { ...request, command: strict(request.command) } : request);
    };
    return () => {
      shell.resolve = resolve;
    };
  });
}

/** @param {Config} config */
function described({ goalReview, stopOnError, stopOnReadError }) {
  return [
    "Guards, for sessions on the bridge's models:",
    "- The bridge's limits: on. Shell commands that reset, raise or resume them are denied, as a best effort.",
    goalReview
      ? "- Goal review: on. Only you can complete a goal."
      : "- Goal review: off. The model can complete a goal itself.",
    stopOnError
      ? "- Stop on error: on. A failed tool or pipeline ends the turn. A grep without a match passes."
      : "- Stop on error: off. The model sees a failure and goes on.",
    stopOnReadError
      ? "- Stop on read error: on. An edit of an unread file ends the turn."
      : "- Stop on read error: off. After an edit of an unread file, the model may read it and go on.",
    "",
    "To change these, run `onceway setup harness` with other flags.",
  ].join("\n");
}
