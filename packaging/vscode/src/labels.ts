// Words for terminals.

import type { Terminal } from "./api";
import type { Entry } from "./model";

/** The list of tabs shows about this many letters, until the user widens it. */
const VISIBLE = 9;

/** Other people's text, in which the editor finds no icon and no link. A link could run a command. */
export function inert(text: string): string {
  return text
    .replace(/([$\]])\(/g, "$1\u200b(")
    .replace(/\s*\n\s*/g, " ⏎ ")
    .replace(/\p{Cc}/gu, " ");
}

export function fullName({ project, chat, name }: Entry): string {
  return inert(`${name} (${[project, chat].filter(Boolean).join(" · ")})`);
}

/** The end of a word from where it differs from those that begin like it. */
function distinctEnd(word: string, others: string[], visible: number): string {
  const rivals = others.filter((other) => other !== word && other.slice(0, visible) === word.slice(0, visible));
  if (rivals.length === 0) return word;
  const shared = Math.max(...rivals.map((other) => word.split("").findIndex((letter, at) => letter !== other[at])));
  const start = word.slice(0, Math.max(shared, 0)).search(/[^\s\-_./]*$/);
  return shared < 0 ? word : `…${word.slice(shared - start < visible - 1 ? start : shared)}`;
}

/** A tab's label. It begins with what tells it from the other tabs: its name, and for a namesake its project or chat. */
export function label(entry: Entry, all: Entry[]): string {
  const { name, project, chat, terminal } = entry;
  const namesakes = all.filter((other) => other.name === name && other.terminal.id !== terminal.id);
  let head = distinctEnd(
    name,
    all.map((other) => other.name),
    VISIBLE - 1,
  );
  if (namesakes.length > 0) {
    const owner = [(it: Entry) => it.project, (it: Entry) => it.chat ?? ""].find((of) =>
      namesakes.every((it) => of(it) !== of(entry)),
    );
    const port = terminal.ports.map((port) => `:${port}`)[0];
    const tail = owner ? distinctEnd(owner(entry), namesakes.map(owner), 4) : (port ?? terminal.id);
    head = `${head.slice(0, 4).trimEnd()}·${tail}`;
  }
  const rest = [name, chat, project].filter((part) => part && !head.includes(part));
  return inert(`${markOf(entry)} ${[head, ...rest].join(" · ")}`.trim());
}

export function markOf({ terminal, mark }: Entry): string {
  if (terminal.endedAt) return terminal.failed ? "✖" : "■";
  const isPaused = terminal.state === "TERMINAL_STATE_PAUSED";
  return mark === "?" && isPaused ? "?‖" : mark;
}

/** How it ended, or how its last run did. */
export function ending({ exitSignal, exitCode, endReason }: Terminal): string {
  const reasons: Partial<Record<Terminal["endReason"], string>> = {
    END_REASON_STOP: "was stopped",
    END_REASON_LEASE: "was stopped with its owner",
    END_REASON_INTERRUPT: "was stopped with its turn",
    END_REASON_TIMEOUT: "timed out",
    END_REASON_MEMORY: "passed its memory limit",
    END_REASON_LOST: "was lost",
  };
  if (exitSignal !== undefined) return reasons[endReason] ?? `was ended by ${exitSignal}`;
  return reasons[endReason] ?? (exitCode === undefined ? "has ended" : `exited with code ${exitCode}`);
}

export function isAdopted({ terminal }: Entry): boolean {
  return terminal.origin === "ORIGIN_ADOPTED";
}

export function isEditors({ terminal }: Entry): boolean {
  return terminal.kind === "TERMINAL_KIND_EDITOR_SHELL" || terminal.kind === "TERMINAL_KIND_EDITOR_TASK";
}

export function isLeftover({ terminal }: Entry): boolean {
  return terminal.orphaned !== "ORPHANED_UNSPECIFIED";
}

/** One that has none takes no input, and shows its log. */
export function hasPty(entry: Entry): boolean {
  return !isAdopted(entry) && !entry.terminal.options?.pipe;
}

export function count(number: number, noun: string): string {
  return `${number} ${noun}${number === 1 ? "" : "s"}`;
}
