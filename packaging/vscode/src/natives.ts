// The window's own shells and tasks. They run in termd too, and have tabs already.

import * as vscode from "vscode";

import type { Terminal } from "./api";
import type { Memory } from "./memory";

/** After a reload, the editor has restored its tabs within this time, if it ever will. */
const RESTORE_MS = 30_000;
/** A new tab's process is known within this time, unless the tab has none yet. */
const LAUNCH_MS = 2000;

export class Natives implements vscode.Disposable {
  private readonly pids = new Map<vscode.Terminal, number>();
  private readonly launching = new Set<vscode.Terminal>();
  /** The processes of tabs that have yet to be restored, or that were closed and have yet to end. */
  private readonly absent: Set<number>;
  private readonly timers = new Set<NodeJS.Timeout>();
  private readonly subscriptions: { dispose(): unknown }[];

  constructor(
    private readonly memory: Memory<number>,
    private readonly changed: () => void,
  ) {
    this.absent = new Set(memory.read());
    for (const pid of this.absent) this.later(RESTORE_MS, () => this.absent.delete(pid));
    for (const tab of vscode.window.terminals) this.watch(tab);
    this.subscriptions = [
      vscode.window.onDidOpenTerminal((tab) => {
        this.watch(tab);
      }),
    ];
  }

  forget(closed: vscode.Terminal): void {
    const pid = this.pids.get(closed);
    if (pid === undefined || !this.pids.delete(closed)) return;
    this.absent.add(pid);
    this.later(RESTORE_MS, () => this.absent.delete(pid));
  }

  private watch(tab: vscode.Terminal): void {
    if ("pty" in tab.creationOptions) return;
    this.launching.add(tab);
    this.later(LAUNCH_MS, () => this.launching.delete(tab));
    void this.learnPid(tab);
  }

  private async learnPid(tab: vscode.Terminal): Promise<void> {
    const pid = await tab.processId;
    if (pid !== undefined && pid !== this.pids.get(tab)) {
      this.pids.set(tab, pid);
      this.memory.write([...this.pids.values(), ...this.absent]);
      this.launching.delete(tab);
      this.changed();
    }
  }

  private later(milliseconds: number, change: () => boolean): void {
    const timer = setTimeout(() => {
      this.timers.delete(timer);
      if (change()) this.changed();
    }, milliseconds);
    this.timers.add(timer);
  }

  /** A task's tab gets a new process for each run, and no event says so. */
  recheck(): void {
    for (const tab of this.pids.keys()) void this.learnPid(tab);
  }

  tabOf({ ownerPid, viewerPids }: Terminal): vscode.Terminal | undefined {
    return [...this.pids].find(([, pid]) => pid === ownerPid || viewerPids.includes(pid))?.[0];
  }

  /** Whether it has a tab of the editor's own, or may turn out to. */
  covers(terminal: Terminal): boolean {
    const mayBeNew = this.launching.size > 0 && "vscode.pid" in terminal.labels;
    return mayBeNew || this.absent.has(terminal.ownerPid ?? 0) || this.tabOf(terminal) !== undefined;
  }

  dispose(): void {
    this.timers.forEach(clearTimeout);
    for (const subscription of this.subscriptions) subscription.dispose();
  }
}
