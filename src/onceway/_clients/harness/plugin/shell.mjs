// What the guards know about shell commands.

const LIFTS = "budget\\s+(?:set|reset)|resume|continue|release|history\\s+import|setup";
const OWN_LIMITS = [
  new RegExp(`\\bonceway(?:\\.exe|[@=]+[\\w.]+)?\\s+(?:--env-file[=\\s]+\\S+\\s+)?(?:${LIFTS})\\b`, "i"),
  /\/admin\/(?:budget\/reset|continue|plugin\/commands|(?:providers|attempts)\/\S+\/(?:resume|release|import))/i,
];
// These only search for the words, write them down or ask for help.
const HARMLESS = /^\s*(?:grep|rg|git\s+(?:grep|log|commit))\s|\s--help\s*$/;

/**
 * A best effort against the plain ways. A program that runs as the user can always find another.
 * @param {string} command
 */
export function liftsLimits(command) {
  const words = command.replaceAll("\\\n", "").replace(/["'\\,[\]]/g, "");
  return words
    .split(/[;&|\n`]|[$<]\(/)
    .some((part) => !HARMLESS.test(part) && OWN_LIMITS.some((pattern) => pattern.test(part)));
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
