// This window's copy of what the daemon knows, kept up to date by its events.

import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import * as vscode from "vscode";

import type { GetTabsResponse__Output } from "../generated/termd/v1/GetTabsResponse";
import type { WatchEventsResponse__Output as Event } from "../generated/termd/v1/WatchEventsResponse";
import { type Api, call, messages, patiently, type Pause, persist, type Question, type Terminal } from "./api";
import { startDaemon } from "./termctl";

/** Events that come within this time are shown together. */
const BATCH_MS = 100;

/** A live terminal with the words for it. */
export interface Entry {
  terminal: Terminal;
  project: string;
  chat: string | undefined;
  name: string;
  mark: string;
}

export class Model implements vscode.Disposable {
  /** The current workspace first. */
  entries: Entry[] = [];
  readonly questions = new Map<string, Question>();
  readonly pauses = new Map<string, Pause>();
  /** Of the open threads. */
  readonly titles = new Map<string, string>();
  isConnected = false;
  private readonly terminals = new Map<string, Terminal>();
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChange = this.changed.event;
  private readonly disposed = new AbortController();
  private isInSnapshot = true;
  private nextRefresh: Promise<void> | undefined;

  constructor(private readonly api: Api) {}

  /** Returns when the model is disposed of. */
  follow(): Promise<void> {
    const { signal } = this.disposed;
    const read = async () => {
      while (!signal.aborted) {
        let isFirst = true;
        for await (const event of messages(
          this.api.daemon.watchEvents({ includeAdopted: true }, patiently()),
          signal,
        )) {
          if (isFirst || event.kind === "EVENT_KIND_RESYNC") this.forget();
          isFirst = false;
          if (this.apply(event) && !this.isInSnapshot) void this.refresh();
        }
      }
    };
    return persist(signal, read, () => {
      this.isConnected = false;
      this.changed.fire();
      // A daemon that is stopped on purpose removes its socket. One that crashes leaves it.
      void sleep(500).then(() => (existsSync(this.api.socket) ? startDaemon().catch(() => "") : ""));
    });
  }

  private forget(): void {
    this.isInSnapshot = true;
    for (const map of [this.terminals, this.questions, this.pauses, this.titles]) map.clear();
  }

  /** Returns whether anything that the window shows may have changed. */
  private apply(event: Event): boolean {
    if (event.kind === "EVENT_KIND_SNAPSHOT") this.isInSnapshot = event.more;
    const old = event.terminal && this.terminals.get(event.terminal.id);
    for (const terminal of event.terminal ? [event.terminal] : event.terminals) {
      if (terminal.endedAt) this.terminals.delete(terminal.id);
      else this.terminals.set(terminal.id, terminal);
    }
    for (const question of event.question ? [event.question] : event.questions) {
      if (question.open) this.questions.set(question.id, question);
      else this.questions.delete(question.id);
    }
    for (const pause of event.pause ? [event.pause] : event.pauses) {
      if (event.kind === "EVENT_KIND_PAUSE_RELEASED") this.pauses.delete(pause.token);
      else this.pauses.set(pause.token, pause);
    }
    for (const { id, title, status } of event.thread ? [event.thread] : event.threads) {
      if (title === undefined || status === "THREAD_STATUS_CLOSED") this.titles.delete(id);
      else this.titles.set(id, title);
    }
    // Asking for the tabs makes the daemon read and announce last lines, so those must not be a reason to ask again.
    const shown = (terminal: Terminal | null | undefined) => JSON.stringify({ ...terminal, preview: "", title: "" });
    return !old || shown(old) !== shown(event.terminal);
  }

  /** Asks the daemon for the order and the labels. */
  refresh(): Promise<void> {
    this.nextRefresh ??= sleep(BATCH_MS).then(async () => {
      this.nextRefresh = undefined;
      const request = { caller: this.api.caller, includeAdopted: true };
      const reply = await call<GetTabsResponse__Output>((done) => this.api.terminals.getTabs(request, done)).catch(
        () => undefined,
      );
      if (!reply || this.isInSnapshot || this.disposed.signal.aborted) return;
      this.entries = reply.groups.flatMap(({ label: project, tabs }) =>
        tabs.flatMap(({ terminalId, threadLabel: chat, terminalLabel: name, mark }) => {
          const terminal = this.terminals.get(terminalId);
          return terminal ? [{ terminal, project, chat, name, mark }] : [];
        }),
      );
      this.isConnected = true;
      this.changed.fire();
    });
    return this.nextRefresh;
  }

  entry(id: string | undefined): Entry | undefined {
    return this.entries.find((entry) => entry.terminal.id === id);
  }

  dispose(): void {
    this.disposed.abort();
    this.changed.dispose();
  }
}
