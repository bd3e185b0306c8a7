// All that the extension does while it has a daemon.

import * as vscode from "vscode";

import * as actions from "./actions";
import { connect } from "./api";
import { count, hasPty } from "./labels";
import { Logs } from "./logs";
import { type Entry, Model } from "./model";
import { pick, questionItems, terminalItems } from "./picker";
import { Questions } from "./questions";
import { Tabs } from "./tabs";

export type Command = (argument: unknown) => Promise<void>;

export class Session implements vscode.Disposable {
  private readonly api;
  readonly model: Model;
  private readonly tabs: Tabs;
  private readonly questions: Questions;
  private readonly logs: Logs;
  private readonly parts: { dispose(): unknown }[];

  constructor(
    socket: string,
    storage: string,
    private readonly status: vscode.StatusBarItem,
  ) {
    this.api = connect(socket);
    this.model = new Model(this.api);
    this.tabs = new Tabs(this.api, this.model, storage);
    this.questions = new Questions(this.api, this.model);
    this.logs = new Logs(this.api);
    const showStatus = this.showStatus.bind(this);
    // No event says that a shell has begun another job, so labels are read again when the user turns to them.
    const refresh = () => void this.model.refresh();
    this.parts = [
      this.tabs.onDidChange(showStatus),
      this.model.onDidChange(showStatus),
      vscode.window.onDidChangeWindowState(refresh),
      vscode.window.onDidChangeActiveTerminal(refresh),
      ...[this.logs, this.questions, this.tabs, this.model, this.api],
    ];
  }

  private showStatus(): void {
    const { entries, questions, isConnected } = this.model;
    const more = entries.filter((entry) => !this.tabs.tabOf(entry)).length;
    const parts = [
      `$(terminal) ${entries.length}`,
      more && `▾${more}`,
      questions.size && `$(question) ${questions.size}`,
    ];
    const counts = `${count(entries.length, "terminal")}, ${more} with no tab; ${count(questions.size, "question")}`;
    this.status.text = isConnected ? parts.filter(Boolean).join(" ") : "$(debug-disconnect) termd";
    this.status.tooltip = isConnected ? `termd: ${counts}` : "termd is not running; click to start it";
    this.status.backgroundColor =
      questions.size > 0 ? new vscode.ThemeColor("statusBarItem.warningBackground") : undefined;
  }

  /** By their names in package.json. */
  commands(): Record<string, Command> {
    const { api, model } = this;
    return {
      list: () => this.list(),
      answer: async (id) => {
        const question = typeof id === "string" ? id : (await pick(questionItems(model), "Answer which?"))?.question;
        if (question) await this.questions.answer(question);
      },
      switchThread: async (tab) => {
        const thread = await actions.switchThread(api, this.tabs.entryOf(tab)?.terminal.threadId);
        const newest = model.entries.findLast((entry) => entry.terminal.threadId === thread && hasPty(entry));
        if (thread && newest && !this.tabs.entryOf(tab)?.chat) this.tabs.reveal(newest);
      },
      stop: this.onTerminal("Stop", (entry) => actions.stop(api, entry)),
      restart: this.onTerminal("Restart", async (entry) => {
        const wasActive = this.tabs.entryOf(vscode.window.activeTerminal) === entry;
        const id = await actions.restart(api, entry);
        await model.refresh();
        const successor = model.entry(id);
        if (successor && wasActive) this.tabs.reveal(successor);
      }),
      pause: this.onTerminal("Pause", (entry) => actions.pause(api, actions.itself(entry))),
      resume: this.onTerminal("Resume", (entry) => actions.resume(api, model, entry, actions.itself(entry))),
      pauseThread: this.onTerminal("Pause the chat of", (entry) => actions.pause(api, actions.itsThread(entry))),
      resumeThread: this.onTerminal("Resume the chat of", (it) =>
        actions.resume(api, model, it, actions.itsThread(it)),
      ),
      rename: this.onTerminal("Rename", (entry) => actions.rename(api, entry)),
      keep: this.onTerminal("Keep", (entry) => actions.keep(api, entry)),
      openPort: this.onTerminal("Open the port of", (entry) => actions.openPort(api, entry)),
      showLog: this.onTerminal("Show the log of", (entry) => this.logs.show(entry)),
    };
  }

  /** A menu passes its tab. From the palette the user picks, beginning at the active tab. */
  private onTerminal(verb: string, act: (entry: Entry) => Promise<void>): Command {
    return async (tab) => {
      await this.model.refresh();
      const active = this.tabs.entryOf(vscode.window.activeTerminal);
      const entry = tab
        ? this.tabs.entryOf(tab)
        : (await pick(terminalItems(this.model, this.tabs), `${verb} which terminal?`, active))?.entry;
      if (entry) await act(entry);
      else if (tab) throw new Error("this tab does not run in termd");
    };
  }

  private async list(): Promise<void> {
    await this.model.refresh();
    const items = [...questionItems(this.model), ...terminalItems(this.model, this.tabs)];
    const { entry, question } = (await pick(items, "The terminals of all projects")) ?? {};
    if (question) await this.questions.answer(question);
    else if (entry && !hasPty(entry)) await this.logs.show(entry);
    else if (entry) this.tabs.reveal(entry);
  }

  dispose(): void {
    for (const part of this.parts) part.dispose();
  }
}
