// Goal review: the model asks for it, and only the user completes the goal.
/** @import { Agent, Answer, Call, Config, Context } from "./harness.js" */

import { randomBytes } from "node:crypto";
import { fault, PARAMETERS, review, TOOL } from "./evidence.mjs";
import { endTurn, isOurs, onPrompt } from "./sessions.mjs";

const TOKEN_MS = 5 * 60 * 1000;
const WORK = ["turn/start", "user/message", "assistant/message", "tool/call", "tool/result"];
const NO_GOAL = "This session has no open goal.";
const DENIED = `Only the user can complete a goal, and this one is unchanged. Call ${TOOL} with your evidence.`;
const NOT_RESUMED =
  "The goal is under review, and only the user can start more rounds. Give your report now.";
const REQUESTED =
  "Review is requested, and automatic rounds have stopped. The goal stays open. " +
  "Give your report now, and tell the user to type /bridge-goal-review.";

/**
 * A token that a review gave out. It is kept in memory only, so a restart voids it.
 * @typedef {{ token: string, id: string, revision: number, at: number, worked: boolean }} Grant
 */

/**
 * @param {Context} ctx
 * @param {Config} config
 */
export function goalReview(ctx, config) {
  /** @type {WeakMap<Agent, Grant>} */
  const grants = new WeakMap();
  const stopRounds = roundStopper(ctx);
  ctx.on("session/event", (session, event) => {
    if (!WORK.includes(event.type)) return;
    // A subagent's work is its parent's too.
    for (let agent = ctx.agents.get(session.id); agent; agent = parentOf(ctx, agent)) {
      const grant = grants.get(agent);
      if (grant) grant.worked = true;
    }
  });
  ctx.commands.register({
    name: "bridge-goal-review",
    description: "Stop automatic rounds, and show the goal with its evidence",
    handler: ({ agent }) => show(ctx, grants, agent, stopRounds),
  });
  ctx.commands.register({
    name: "bridge-goal-complete",
    description: "Complete the goal that you have reviewed",
    input: { hint: "TOKEN" },
    handler: ({ agent, rawInput }) => complete(ctx, grants, agent, rawInput.trim()),
  });
  if (config.goalReview) requireReview(ctx, stopRounds);
}

/**
 * In a turn that the user began, Harness lets the model resume a goal. After a review, it needs a new such turn.
 * @param {Context} ctx
 * @returns {(agent: Agent) => void}
 */
function roundStopper(ctx) {
  /** @type {Set<string>} */
  const stopped = new Set();
  ctx.on("session/event", (session, event) => {
    if (event.type === "turn/start") stopped.delete(session.id);
  });
  ctx.tools.guard((call) =>
    updates(call, "resume") && stopped.has(call.agent?.session.id ?? "") ? NOT_RESUMED : undefined,
  );
  return (agent) => {
    stopped.add(agent.session.id);
    ctx.goals.disarm(agent);
  };
}

/**
 * @param {Context} ctx
 * @param {(agent: Agent) => void} stopRounds
 */
function requireReview(ctx, stopRounds) {
  ctx.tools.guard((call) => (updates(call, "complete") ? DENIED : undefined));
  ctx.on("tools/result", (call) => {
    if (call.agent && updates(call, "complete") && !call.signal.aborted) {
      endTurn(ctx, call.agent, `the model tried to complete the goal itself, instead of calling ${TOOL}`);
    }
  });
  ctx.tools.register({
    name: TOOL,
    description:
      "When the goal is met, call this to ask the user to review it, then give your report. " +
      'It replaces update_goal with action "complete", which is denied.',
    parameters: PARAMETERS,
    output: { schema: { type: "string" }, render: (_given, text) => [{ type: "text", text }] },
    async execute(given, { agent }) {
      const goal = agent && openGoal(ctx, agent);
      const wrong = goal ? fault(given, goal) : NO_GOAL;
      if (!agent || wrong) throw new Error(wrong);
      stopRounds(agent);
      return REQUESTED;
    },
  });
  onPrompt(ctx, (prompt, ours) =>
    ours ? prompt : { ...prompt, tools: prompt.tools.filter((tool) => tool.name !== TOOL) },
  );
}

/**
 * @param {Call} call
 * @param {string} action
 */
function updates(call, action) {
  return call.name === "update_goal" && call.arguments?.action === action && isOurs(call.agent);
}

/**
 * @param {Context} ctx
 * @param {WeakMap<Agent, Grant>} grants
 * @param {Agent} agent
 * @param {(agent: Agent) => void} stopRounds
 * @returns {Answer}
 */
function show(ctx, grants, agent, stopRounds) {
  grants.delete(agent);
  const goal = openGoal(ctx, agent);
  if (!goal) return { kind: "error", text: NO_GOAL };
  stopRounds(agent);
  let next = "The model is still working. When its turn has ended, type /bridge-goal-review again.";
  if (agent.status === "idle") {
    const token = randomBytes(8).toString("hex");
    grants.set(agent, { token, id: goal.id, revision: goal.revision, at: Date.now(), worked: false });
    next = `If the goal is met, type this within 5 minutes:\n/bridge-goal-complete ${token}\n\n`;
    next += "If not, say what is missing, or type /goal resume for more rounds.";
  }
  return { kind: "success", text: `${review(agent, goal)}\n\nAutomatic rounds are stopped. ${next}` };
}

/**
 * @param {Context} ctx
 * @param {WeakMap<Agent, Grant>} grants
 * @param {Agent} agent
 * @param {string} token
 * @returns {Answer}
 */
function complete(ctx, grants, agent, token) {
  const [grant, goal] = [grants.get(agent), openGoal(ctx, agent)];
  if (!goal) return { kind: "error", text: NO_GOAL };
  if (grant?.token !== token)
    return refused("That is not the token of this session's latest review in this run");
  grants.delete(agent);
  const age = Date.now() - grant.at;
  if (age < 0 || age > TOKEN_MS) return refused("The token was good for 5 minutes");
  if (grant.id !== goal.id || grant.revision !== goal.revision) return refused("The goal has changed");
  if (grant.worked || agent.status !== "idle") return refused("There has been new work since the review");
  ctx.goals.complete(agent, { id: goal.id, revision: goal.revision });
  return { kind: "success", text: "The goal is complete." };
}

/** @param {string} why @returns {Answer} */
function refused(why) {
  return {
    kind: "error",
    text: `${why}, so the goal stays open. For a new token, type /bridge-goal-review.`,
  };
}

/**
 * @param {Context} ctx
 * @param {Agent} agent
 */
function openGoal(ctx, agent) {
  const goal = ctx.goals.get(agent);
  return goal?.phase === "complete" ? undefined : goal;
}

/**
 * @param {Context} ctx
 * @param {Agent} agent
 */
function parentOf(ctx, agent) {
  return ctx.agents.get(agent.session.header.parentSession ?? "");
}
