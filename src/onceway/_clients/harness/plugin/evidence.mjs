// The model's request for a review: its shape, and how it is shown.
/** @import { Agent, Goal } from "./harness.js" */

export const TOOL = "request_goal_review";

const TEXT = { type: "string" };
export const PARAMETERS = {
  type: "object",
  properties: {
    goal_id: { ...TEXT, description: "The exact id from get_goal." },
    revision: { type: "number", description: "The exact revision from get_goal." },
    evidence: {
      type: "array",
      description: "One item for each criterion of the goal.",
      items: {
        type: "object",
        properties: {
          criterion: TEXT,
          evidence: { ...TEXT, description: "What you ran or read, and what it showed." },
        },
        required: ["criterion", "evidence"],
      },
    },
  },
  required: ["goal_id", "revision", "evidence"],
};

/** @typedef {{ goal_id: string, revision: number, evidence: { criterion: string, evidence: string }[] }} Request */

/**
 * What is wrong with a request, if anything is. Harness does not check a plugin's arguments.
 * @param {unknown} given
 * @param {Goal} goal
 */
export function fault(given, goal) {
  const { goal_id, revision, evidence } = /** @type {Partial<Request>} */ (given ?? {});
  if (goal_id !== goal.id || revision !== goal.revision) {
    return "That is not the current goal's id and revision. Call get_goal, and check the work against it.";
  }
  const whole =
    Array.isArray(evidence) && evidence.every((item) => said(item?.criterion) && said(item.evidence));
  return whole && evidence.length
    ? undefined
    : "Give `evidence` as a list of { criterion, evidence }, none blank.";
}

/**
 * The goal and the latest evidence for it, which the session's own log keeps over a restart.
 * @param {Agent} agent
 * @param {Goal} goal
 */
export function review(agent, goal) {
  /** @type {Request | undefined} */
  const request = agent.session
    .ownEvents()
    .filter(({ type, data }) => type === "tool/call" && data.name === TOOL)
    .map(({ data }) => parsed(data.arguments))
    .findLast((given) => !fault(given, goal));
  const items = request?.evidence.map((item, at) => `${at + 1}. ${item.criterion}\n   ${item.evidence}`);
  return [
    `The goal (${goal.phase}, revision ${goal.revision}, automatic rounds so far: ${goal.roundsStarted}):`,
    quoted(goal.objective),
    ...(items
      ? ["The model's evidence, which nobody has checked:", quoted(items.join("\n"))]
      : ["The model has given no evidence for this revision."]),
  ].join("\n\n");
}

/** @param {unknown} value */
function said(value) {
  return typeof value === "string" && value.trim() !== "";
}

/** @param {string | undefined} text */
function parsed(text) {
  try {
    return JSON.parse(text ?? "");
  } catch {
    return undefined;
  }
}

/**
 * Indented and without control characters, so that the model's words cannot pass for ours.
 * @param {string} text
 */
function quoted(text) {
  const escaped = (/** @type {string} */ mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`;
  const lines = text.replaceAll("\t", "  ").split(/\r?\n/);
  return lines
    .map((line) => `    ${line.replace(/[\p{Cc}\p{Cs}\p{Zl}\p{Zp}\p{Bidi_C}]/gu, escaped)}`)
    .join("\n");
}
