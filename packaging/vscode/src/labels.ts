// Words and colours for terminals.

import * as vscode from "vscode";

import type { Entry } from "./model";

const COLOURS = ["Blue", "Green", "Magenta", "Yellow", "Cyan", "Red"];
const colours = new Map<string, string>();

/** Other people's text, in which the editor finds no icon and no link. A link could run a command. */
export function inert(text: string): string {
  return text.replace(/([$\]])\(/g, "$1\u200b(").replace(/\p{Cc}/gu, " ");
}

export function label({ mark, project, chat, name }: Entry): string {
  // The mark comes first, because the list of tabs is narrow.
  return inert(`${mark} ${[project, chat, name].filter(Boolean).join(" · ")}`.trim());
}

export function isAdopted(entry: Entry): boolean {
  return entry.terminal.origin === "ORIGIN_ADOPTED";
}

/** One that has none is shown as its log. */
export function hasPty(entry: Entry): boolean {
  return !isAdopted(entry) && !entry.terminal.options?.pipe;
}

/** Workspaces get the colours in turn, beginning with the window's own. */
export function colour(workspace: string): vscode.ThemeColor {
  const name = colours.get(workspace) ?? COLOURS[colours.size % COLOURS.length] ?? "";
  colours.set(workspace, name);
  return new vscode.ThemeColor(`terminal.ansi${name}`);
}

export function count(number: number, noun: string): string {
  return `${number} ${noun}${number === 1 ? "" : "s"}`;
}
