// Telling the user of terminals that fail.

import * as vscode from "vscode";

import type { ListResponse__Output } from "../generated/termd/v1/ListResponse";
import { type Api, call } from "./api";
import { ending, fullName, inert, isEditors } from "./labels";
import type { Entry, Model } from "./model";
import { recentFailures, role } from "./rules";

/** Failures of one terminal that are closer than this are one crash loop. */
const LOOP_MS = 60_000;

export class Failures implements vscode.Disposable {
  /** When each role last failed. */
  private readonly lastFailure = new Map<string, number>();
  private readonly subscription: vscode.Disposable;

  constructor(
    private readonly api: Api,
    private readonly model: Model,
    private readonly act: (action: string, entry: Entry) => void,
  ) {
    this.subscription = model.onDidChangeState((entry) => void this.notice(entry));
  }

  /** Learns of those from before this window. */
  async recall(): Promise<void> {
    const { notices } = await call<ListResponse__Output>((done) =>
      this.api.terminals.list({ includeNotices: true, page: { size: 1 } }, done),
    );
    for (const terminal of notices?.failed.toReversed() ?? []) this.model.noteEnded(terminal);
  }

  /** Those that nobody has run again, the latest first. */
  get recent(): Entry[] {
    return recentFailures(this.model.entries, [...this.model.ended.values()], Date.now());
  }

  /** The user has restarted it, and wants to know how that goes. */
  expectNews(entry: Entry): void {
    this.lastFailure.delete(role(entry));
  }

  private async notice(entry: Entry): Promise<void> {
    const { failed, state, exitStatus, endedAt, preview } = entry.terminal;
    const isLooping = state === "TERMINAL_STATE_RESTARTING" && Boolean(exitStatus);
    if (!(failed || isLooping) || isEditors(entry)) return;
    const last = this.lastFailure.get(role(entry)) ?? -Infinity;
    this.lastFailure.set(role(entry), performance.now());
    if (performance.now() - last < LOOP_MS) return;
    const more = isLooping ? ", and is being run again" : endedAt && preview ? `: ${inert(preview)}` : "";
    const message = `${fullName(entry)} ${ending(entry.terminal)}${more}`;
    const choice = await vscode.window.showErrorMessage(message, "Show Log", "Restart");
    if (choice) this.act(choice === "Restart" ? "restart" : "showLog", this.model.entry(entry.terminal.id) ?? entry);
  }

  dispose(): void {
    this.subscription.dispose();
  }
}
