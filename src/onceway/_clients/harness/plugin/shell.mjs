// What the guards know about shell commands.

const PROGRAM = /(?:\b|-m)onceway(?:\.exe|\.__main__|[@=]+[\w.]+)?\s+(?:--env-file[=\s]+\S+\s+)?/;
const LIFTS =
  /(?:budget\s+(?:set|reset)|token\s+(?:add|budget)|resume|continue|release|history\s+import|setup|init)(?![\w./-])/;
// A host or a variable comes first, which tells a route from a folder of the user's project.
const ORIGIN = /(?::\/\/[^\s/]+|:\d+|localhost|\$[\w{}:]+|^\)|\s)\/admin\//;
const ROUTES =
  /budget\/reset|continue|plugin\/commands|(?:providers|attempts)\/\S+\/(?:resume|release|import)/;
const OWN_LIMITS = [
  new RegExp(PROGRAM.source + LIFTS.source, "i"),
  new RegExp(`${ORIGIN.source}(?:${ROUTES.source})(?![\\w.-])`, "i"),
];
// These only search for the words, write them down, take them as names of files, or change nothing.
const HARMLESS = [
  /^\s*(?:[ef]?grep|rg|git|gh|echo|printf|cat|tee|sed|ls|wc|head|tail|cp|mv|mkdir|diff)\s/,
  /\s--(?:help|dry-run)\b/,
];
const RUNS_INPUT = /\|\s*(?:sudo\s+)?(?:(?:ba|z|da)?sh|xargs|python[\d.]*|pwsh|iex)\b/;
const TEXT_BLOCK = /(\b(?:cat|tee|git|gh)\s[^\n]*<<-?\s*["']?(\w+)["']?[^\n]*)\n[\s\S]*?\n\s*\2(?=\n|$)/g;
const SIMPLE_COMMAND = /(?:'[^']*'|"(?:\\[\s\S]|[^"\\])*"|\\[\s\S]|[^;&|\n])+/g;
const SINGLE_QUOTED = /'[^']*'|("(?:\\[\s\S]|[^"\\])*")/g;
const SUBSTITUTION = /`|[$<]\(/;

/**
 * A best effort against the plain ways. A program that runs as the user can always find another.
 * @param {string} command
 */
export function liftsLimits(command) {
  const runsInput = RUNS_INPUT.test(command);
  const harmless = (/** @type {string} */ part) => !runsInput && HARMLESS.some((each) => each.test(part));
  const commands = (runsInput ? command : command.replace(TEXT_BLOCK, "$1")).match(SIMPLE_COMMAND) ?? [];
  return commands
    .filter((each) => !harmless(each) || SUBSTITUTION.test(each.replace(SINGLE_QUOTED, "$1")))
    .map((each) =>
      each
        .replaceAll("\\\n", "")
        .replace(/["'\\]/g, "")
        .replace(/[,[\]]/g, " "),
    )
    .flatMap((words) => words.split(/[;&|\n`]|[$<]\(/))
    .some((part) => !harmless(part) && OWN_LIMITS.some((pattern) => pattern.test(part)));
}

// "No match" becomes success, unless grep is quiet or something tests its status, as `if` and `&&` do.
// Bash ignores `set -e` in just those places, which is how the function tells.
const GREP = [
  "grep() { local code=0 word",
  'command grep "$@" || code=$?',
  '[ "$code" = 1 ] || return "$code"',
  'for word; do [ "$word" = -- ] && break',
  "[[ $word =~ ^(-[a-zA-Z]*q[a-zA-Z]*|--quiet|--silent)$ ]] && return 1; done",
  "local tested=$(set -e; false; echo yes)",
  '[ -z "$tested" ]; }',
].join("; ");
// The tests of a status that the function cannot see.
const READS_STATUS = /\$\{?\?|PIPESTATUS|(?:^|[;&|({\n]|\b(?:then|do|else)\s)\s*!\s/;

/**
 * All on the command's first line, so that bash's line numbers stay right.
 * @param {string} command
 */
export function strict(command) {
  const lenient = /\bgrep\b/.test(command) && !READS_STATUS.test(command);
  return `set -o pipefail; ${lenient ? `${GREP}; ` : ""}${command}`;
}
