// The status bar: the counts of all projects, and whose the active tab is.

import * as vscode from "vscode";

import type { Failures } from "./failures";
import { count, ending, inert, isLeftover } from "./labels";
import type { Model } from "./model";
import type { Tabs } from "./tabs";

export class Status implements vscode.Disposable {
  private readonly owner = vscode.window.createStatusBarItem("owner", vscode.StatusBarAlignment.Left, -1);

  constructor(
    private readonly counts: vscode.StatusBarItem,
    private readonly model: Model,
    private readonly tabs: Tabs,
    private readonly failures: Failures,
  ) {
    Object.assign(this.owner, { name: "termd: the active tab", command: "termd.actions" });
  }

  show(): void {
    this.showCounts();
    const entry = this.tabs.entryOf(vscode.window.activeTerminal);
    if (!entry) {
      this.owner.hide();
      return;
    }
    const { project, threadId, name, terminal } = entry;
    const place = [project, threadId && this.model.titleOf(threadId), name].filter(Boolean).join(" · ");
    const facts = terminal.endedAt ? [ending(terminal)] : terminal.ports.map((port) => `:${port}`);
    Object.assign(this.owner, { text: inert([place, ...facts].join(" ")), tooltip: inert(terminal.workspace) });
    this.owner.show();
  }

  private showCounts(): void {
    const { entries, questions, isConnected } = this.model;
    const more = entries.filter((entry) => !this.tabs.tabOf(entry)).length;
    const [failed, leftovers] = [this.failures.recent.length, entries.filter(isLeftover).length];
    const parts = [
      `$(terminal) ${entries.length}`,
      more && `▾${more}`,
      questions.size && `$(question) ${questions.size}`,
      failed && `$(error) ${failed}`,
    ];
    const words = [
      count(entries.length, "terminal"),
      `${more} with no tab`,
      count(leftovers, "leftover"),
      count(questions.size, "question"),
      count(failed, "failure"),
    ];
    const background = failed > 0 ? "error" : questions.size > 0 ? "warning" : undefined;
    this.counts.text = isConnected ? parts.filter(Boolean).join(" ") : "$(debug-disconnect) termd";
    this.counts.tooltip = isConnected ? `termd: ${words.join(", ")}` : "termd is not running; click to start it";
    this.counts.backgroundColor = background && new vscode.ThemeColor(`statusBarItem.${background}Background`);
  }

  dispose(): void {
    this.owner.dispose();
  }
}
