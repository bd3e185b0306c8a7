// All that the extension does while it has a daemon.

import * as vscode from "vscode";

import * as actions from "./actions";
import { connect } from "./api";
import { Failures } from "./failures";
import { fullName, inert, isLeftover } from "./labels";
import { Logs } from "./logs";
import { type Action, chatActions, offer, type Parts, terminalActions } from "./menus";
import { type Entry, Model } from "./model";
import { everything, pick, questionItems, terminalItems } from "./picker";
import { Questions } from "./questions";
import { Status } from "./status";
import { Tabs } from "./tabs";

export class Session implements vscode.Disposable {
  readonly model: Model;
  private readonly parts: Parts;
  private readonly actions: Record<string, Action<Entry>>;
  private readonly disposables: { dispose(): unknown }[];

  constructor(
    socket: string,
    storage: string,
    counts: vscode.StatusBarItem,
    private readonly report: (error: unknown) => void,
  ) {
    const api = connect(socket);
    const model = (this.model = new Model(api));
    const [tabs, logs] = [new Tabs(api, model, storage), new Logs(api)];
    const questions = new Questions(api, model, this.showAgent.bind(this));
    const failures = new Failures(api, model, this.act.bind(this));
    const status = new Status(counts, model, tabs, failures);
    this.parts = { api, model, tabs, logs, failures, questions };
    this.actions = terminalActions(this.parts);
    const show = () => {
      status.show();
      this.setMenus();
    };
    // No event says that a shell has begun another job, so labels are read again when the user turns to them.
    const refresh = () => void model.refresh();
    this.disposables = [
      tabs.onDidChange(show),
      tabs.onDidHide((entry) => void this.sayHidden(entry)),
      model.onDidChange(show),
      vscode.window.onDidChangeWindowState(refresh),
      vscode.window.onDidChangeActiveTerminal(refresh),
      ...[status, failures, logs, questions, tabs, model, api],
    ];
    // Only then are the chats' titles known.
    const connecting = model.onDidChange(() => {
      if (!model.isConnected) return;
      connecting.dispose();
      failures.recall().then(show, report);
    });
  }

  private setMenus(): void {
    const entry = this.parts.tabs.entryOf(vscode.window.activeTerminal);
    const possible = Object.entries(this.actions).filter(([, action]) => entry && action.applies(entry));
    void vscode.commands.executeCommand("setContext", "termd.can", possible.map(([name]) => name).join(" "));
  }

  private act(name: string, entry: Entry): void {
    this.actions[name]?.run([entry]).catch(this.report);
  }

  private async sayHidden(entry: Entry): Promise<void> {
    const message = `${fullName(entry)} is still running. Only its tab was closed.`;
    if (await vscode.window.showInformationMessage(message, "Stop…")) this.act("stop", entry);
  }

  private showAgent(threadId: string): void {
    const host = this.model.entry(this.model.threads.get(threadId)?.hostTerminalId);
    if (!host)
      throw new Error(`${this.model.placeOf(threadId)} runs outside termd; answer it in the agent's own window`);
    this.parts.tabs.reveal(host);
  }

  /** Runs a command by its name in package.json. A menu passes its tab, and then all tabs that are selected. */
  async run(name: string, first: unknown, second: unknown): Promise<void> {
    const { api, model, questions } = this.parts;
    await model.refresh();
    const action = this.actions[name];
    if (action) {
      const entries = first ? this.entriesOf(first, second) : await this.choose(action);
      const unfit = entries.find((entry) => !action.applies(entry));
      if (unfit) throw new Error(`"${action.title}" does not apply to ${fullName(unfit)} just now`);
      if (entries.length > 0) await action.run(entries);
    } else if (name === "actions") {
      const entries = this.entriesOf(first ?? vscode.window.activeTerminal, second);
      await offer(this.actions, entries, entries.map(fullName).join(", "));
    } else if (name === "answer") {
      const id = typeof first === "string" ? first : await this.chooseQuestion();
      if (id) await questions.answer(id, typeof second === "string" ? second : undefined);
    } else if (name === "switchThread") {
      await actions.switchThread(api);
    } else if (name === "stopLeftovers") {
      const leftovers = model.entries.filter(isLeftover);
      if (leftovers.length === 0) throw new Error("nothing is left over");
      await actions.stop(api, leftovers);
    } else {
      await this.list();
    }
  }

  private entriesOf(tab: unknown, selected: unknown): Entry[] {
    const tabs: unknown[] = Array.isArray(selected) && selected.includes(tab) ? selected : [tab];
    return tabs.map((each) => {
      const entry = this.parts.tabs.entryOf(each);
      if (!entry) throw new Error("this tab does not run in termd");
      return entry;
    });
  }

  /** From the palette the user picks, beginning at the log or the tab that is on show. */
  private async choose(action: Action<Entry>): Promise<Entry[]> {
    const items = () => terminalItems(this.parts, (entry) => action.applies(entry));
    if (items().length === 0) throw new Error(`"${action.title}" applies to no terminal just now`);
    const shown = this.parts.logs.activeId ?? this.parts.tabs.entryOf(vscode.window.activeTerminal)?.terminal.id;
    const item = await pick(this.model, items, `${action.title} Which terminal?`, shown);
    return item?.entry ? [item.entry] : [];
  }

  private async chooseQuestion(): Promise<string | undefined> {
    if (this.model.questions.size === 0) throw new Error("no question is open");
    return (await pick(this.model, () => questionItems(this.model), "Answer which?"))?.question;
  }

  private async list(): Promise<void> {
    const { api, model, tabs, questions } = this.parts;
    const { entry, thread, question, leftovers } =
      (await pick(model, () => everything(this.parts), "The chats and terminals of all projects")) ?? {};
    if (question) await questions.answer(question);
    else if (thread)
      await offer(chatActions(this.parts), [model.threads.get(thread.id) ?? thread], inert(model.placeOf(thread.id)));
    else if (leftovers) await actions.stop(api, leftovers);
    else if (entry) tabs.reveal(entry);
  }

  dispose(): void {
    for (const part of this.disposables) part.dispose();
  }
}
