// The parts of Harness that the plugin uses, as version 0.2.1 has them. Only the type check reads this file.

export interface Config {
  version: string;
  profile: "desktop" | "web" | "headless";
  bridge: string;
  adminTokenFile: string;
  goalReview: boolean;
  stopOnError: boolean;
  stopOnReadError: boolean;
  compaction: Policy[];
}

export interface Policy {
  provider: string;
  model: string;
  headroomTokens: number;
  maxTokens?: number;
}

export interface SessionEvent {
  type: string;
  data: { name?: string; arguments?: string };
}

export interface Session {
  id: string;
  header: { parentSession?: string };
  ownEvents(): readonly SessionEvent[];
  requestHeader(): { config: { provider: string } } | undefined;
}

export interface Agent {
  session: Session;
  status: string;
  cancel(cause: { kind: "user" }, options: { keepInbox: boolean }): void;
}

export interface Goal {
  id: string;
  revision: number;
  objective: string;
  phase: string;
  roundsStarted: number;
}

export interface Call {
  name: string;
  arguments?: Record<string, unknown>;
  agent?: Agent;
  signal: AbortSignal;
}

export interface Result {
  isError: boolean;
  error?: { message: string; info?: { code?: string } };
  value?: { exitCode?: number | null; timedOut?: boolean };
}

export interface Assembly {
  variables: Record<string, string | undefined>;
  contexts: { name: string; text: string }[];
  tools: { name: string }[];
}

export interface Chunk {
  type: string;
  reason?: { kind: string; failure?: { message: string; code: string } };
}

export type Answer = { kind: "success" | "error"; text: string };

export interface Command {
  name: string;
  description: string;
  input?: { hint: string };
  handler(typed: { agent: Agent; rawInput: string }): Answer | Promise<Answer>;
}

export interface Tool {
  name: string;
  description: string;
  parameters: object;
  output: { schema: object; render(given: unknown, value: string): { type: "text"; text: string }[] };
  execute(given: unknown, call: Call): Promise<string>;
}

export interface ShellRequest {
  command: string;
  dshEnv?: Record<string, string>;
}

interface Hooks {
  "agent/pre-step"(step: { agent: Agent; step: number }, next: () => Promise<unknown>): Promise<unknown>;
  "llm/stream"(options: { provider: string }, next: () => AsyncIterable<Chunk>): AsyncIterable<Chunk>;
  "session/event"(session: Session, event: SessionEvent): void;
  "system-prompt/assemble"(
    assembly: Assembly,
    context: { agent?: Agent },
    next: () => Promise<Assembly>,
  ): Promise<Assembly>;
  "tools/result"(call: Call, result: Result): void;
}

interface Services {
  agentPresets: {
    serviceFor(agent: Agent, name: "compaction"): { config?: { modelPolicies?: Policy[] } } | undefined;
  };
  agents: { get(id: string): Agent | undefined };
  commands: { register(command: Command): void };
  goals: {
    get(agent: Agent): Goal | undefined;
    disarm(agent: Agent): void;
    complete(agent: Agent, goal: { id: string; revision: number }): void;
  };
  shell: { resolve(request: ShellRequest): ShellRequest };
  tools: { register(tool: Tool): void; guard(reason: (call: Call) => string | undefined): void };
}

export interface Context extends Services {
  on<Name extends keyof Hooks>(name: Name, hook: Hooks[Name], options?: { prepend: boolean }): void;
  get<Name extends keyof Services>(name: Name): Services[Name] | undefined;
  effect(start: () => () => void): void;
}
