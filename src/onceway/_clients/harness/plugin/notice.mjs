// Harness forgets on a restart which files were read, and then refuses to edit them.
// It repeats its runtime context only when that changes, so the run's id makes this notice come once a run.
/** @import { Context } from "./harness.js" */

import { createHash } from "node:crypto";
import { onPrompt } from "./sessions.mjs";

// From the process, so that it outlasts a reload of the plugin.
const RUN = createHash("sha256").update(`${process.pid} ${performance.timeOrigin}`).digest("hex").slice(0, 8);
const NOTICE =
  `Harness run ${RUN}. Reads from an earlier run do not count: ` +
  "read a file with the read tool in this run before you edit or overwrite it.";

/** @param {Context} ctx */
export function readNotice(ctx) {
  const notice = { name: "onceway:read-notice", text: NOTICE };
  onPrompt(ctx, (prompt, ours) => (ours ? { ...prompt, contexts: [...prompt.contexts, notice] } : prompt));
}
