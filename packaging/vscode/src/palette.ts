// A colour for each project and an icon for each chat, the same in every window.

import * as vscode from "vscode";

import { Memory } from "./memory";
import type { Entry } from "./model";

const COLOURS = ["Blue", "Green", "Magenta", "Yellow", "Cyan", "Red"];
const ICONS = "star-full beaker rocket flame heart-filled zap ruby lightbulb coffee bookmark key gift".split(" ");
const MOST_REMEMBERED = 200;

class Choices {
  constructor(
    private readonly memory: Memory<[string, string]>,
    private readonly options: string[],
  ) {}

  /** Each owner keeps what it has. A new one gets what the fewest live ones have, so windows that ask at once agree. */
  of(owner: string, live: string[]): string {
    const chosen = new Map(this.memory.read());
    const owners = [...new Set([...live, owner])].sort();
    const uses = (option: string) => owners.filter((other) => chosen.get(other) === option).length;
    const newcomers = owners.filter((other) => !chosen.has(other));
    for (const newcomer of newcomers) chosen.set(newcomer, this.options.toSorted((a, b) => uses(a) - uses(b))[0] ?? "");
    if (newcomers.length > 0) this.memory.write([...chosen].slice(-MOST_REMEMBERED));
    return chosen.get(owner) ?? "";
  }
}

export class Palette {
  private readonly colours: Choices;
  private readonly icons: Choices;

  constructor(storage: string) {
    this.colours = new Choices(new Memory(storage, "colours", true), COLOURS);
    this.icons = new Choices(new Memory(storage, "icons", true), ICONS);
  }

  of({ terminal, threadId }: Entry, all: Entry[]): Pick<vscode.TerminalOptions, "color" | "iconPath"> {
    const colour = this.colours.of(
      terminal.workspace,
      all.map((entry) => entry.terminal.workspace),
    );
    const icon = threadId
      ? this.icons.of(
          threadId,
          all.flatMap((entry) => entry.threadId ?? []),
        )
      : "server-process";
    return { color: new vscode.ThemeColor(`terminal.ansi${colour}`), iconPath: new vscode.ThemeIcon(icon) };
  }
}
