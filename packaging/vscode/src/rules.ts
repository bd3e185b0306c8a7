// The extension's decisions, with no editor and no daemon.

import type { Terminal } from "./api";
import { isEditors } from "./labels";
import type { Entry } from "./model";

/** A failure is listed for this long. */
const RECENT_MS = 600_000;

export function differ<T>(old: T | undefined, now: T, keys: (keyof T)[]): boolean {
  return !old || keys.some((key) => JSON.stringify(old[key]) !== JSON.stringify(now[key]));
}

/** What a change of a terminal costs: a call for new labels, a redraw, or nothing. */
export function costOf(old: Terminal | undefined, now: Terminal): "labels" | "redraw" | "nothing" {
  if (differ(old, now, ["name", "threadId", "state", "workspace"])) return "labels";
  return differ(old, now, ["ports", "pauseTokens", "orphaned", "ownerPid", "viewerPids"]) ? "redraw" : "nothing";
}

/** Those that get tabs. What the user has seen stays, this project has room of its own, and others fill what is left. */
export function withinLimit(
  entries: Entry[],
  most: number,
  isSeen: (entry: Entry) => boolean,
  isOwn: (entry: Entry) => boolean,
): Entry[] {
  let room = most - entries.filter(isSeen).length;
  let ownRoom = most - entries.filter(isSeen).filter(isOwn).length;
  return entries.filter((entry) => {
    if (isSeen(entry)) return true;
    room -= 1;
    ownRoom -= Number(isOwn(entry));
    return room >= 0 || (isOwn(entry) && ownRoom >= 0);
  });
}

/** Tabs cannot be moved, so from the first that is out of place they are closed and opened again. */
export function rearrange(present: string[], wanted: string[]): { close: string[]; open: string[] } {
  const kept = present.filter((id) => wanted.includes(id));
  const misplaced = kept.findIndex((id, at) => id !== wanted[at]);
  const placed = misplaced < 0 ? kept : kept.slice(0, misplaced);
  return { close: present.filter((id) => !placed.includes(id)), open: wanted.slice(placed.length) };
}

/** The terminal that goes on in the tab of one that has ended. `others` has the latest last. */
export function successorOf({ terminal: old }: Entry, others: Entry[]): Entry | undefined {
  return others.findLast(({ terminal }) => {
    const hasItsName = old.name !== undefined && terminal.name === old.name && terminal.workspace === old.workspace;
    const isLater = !terminal.endedAt || Number(terminal.startedAt?.seconds) > Number(old.endedAt?.seconds);
    return terminal.id !== old.id && (terminal.predecessorId === old.id || (hasItsName && isLater));
  });
}

/** What stays the same when a terminal is started again. */
export function role({ terminal: { workspace, name, command } }: Entry): string {
  return JSON.stringify([workspace, name ?? command]);
}

/** The failures that nobody has run again, the latest first. `ended` has the latest last. */
export function recentFailures(live: Entry[], ended: Entry[], now: number): Entry[] {
  const roles = new Set(live.map(role));
  return ended.toReversed().filter((entry) => {
    const isLast = !roles.has(role(entry));
    roles.add(role(entry));
    const isRecent = now - Number(entry.terminal.endedAt?.seconds) * 1000 < RECENT_MS;
    return isLast && isRecent && entry.terminal.failed && !isEditors(entry);
  });
}
