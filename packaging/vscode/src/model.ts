// This window's copy of what the daemon knows, kept up to date by its events.

import { existsSync } from "node:fs";
import { basename } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import * as vscode from "vscode";

import type { GetTabsResponse__Output } from "../generated/termd/v1/GetTabsResponse";
import type { WatchEventsResponse__Output as Event } from "../generated/termd/v1/WatchEventsResponse";
import type { Api, Pause, Question, Terminal, Thread } from "./api";
import { call, messages, patiently, persist } from "./api";
import { costOf, differ } from "./rules";
import { startDaemon } from "./termctl";

/** Events that come within this time are shown together. */
const BATCH_MS = 100;
const MOST_ENDED = 200;

/** A terminal with the words for it. */
export interface Entry {
  terminal: Terminal;
  project: string;
  /** The chat that it shows, or else the one that owns it. */
  threadId: string | undefined;
  chat: string | undefined;
  name: string;
  mark: string;
}

export class Model implements vscode.Disposable {
  /** The live terminals, those of the current workspace first. */
  entries: Entry[] = [];
  /** Those that have ended while this window was open, the latest last. */
  readonly ended = new Map<string, Entry>();
  readonly questions = new Map<string, Question>();
  readonly pauses = new Map<string, Pause>();
  /** The open ones. */
  readonly threads = new Map<string, Thread>();
  workspace: string | undefined;
  isConnected = false;
  private readonly terminals = new Map<string, Terminal>();
  private strip: GetTabsResponse__Output["groups"] = [];
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChange = this.changed.event;
  private readonly heard = new vscode.EventEmitter<Entry>();
  /** Fires for each change of a terminal's state, however short-lived. */
  readonly onDidChangeState = this.heard.event;
  private readonly disposed = new AbortController();
  private isInSnapshot = true;
  private needsLabels = false;
  private nextUpdate: Promise<void> | undefined;

  constructor(private readonly api: Api) {}

  /** Returns when the model is disposed of. */
  follow(): Promise<void> {
    const { signal } = this.disposed;
    const watch = () => messages(this.api.daemon.watchEvents({ includeAdopted: true }, patiently()), signal);
    const read = async () => {
      while (!signal.aborted) {
        let isFirst = true;
        for await (const event of watch()) {
          if (isFirst || event.kind === "EVENT_KIND_RESYNC") this.forget();
          isFirst = false;
          if (this.apply(event) && !this.isInSnapshot) void this.update();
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
    [this.isInSnapshot, this.needsLabels] = [true, true];
    for (const map of [this.terminals, this.questions, this.pauses, this.threads]) map.clear();
  }

  /** Returns whether anything that the window shows may have changed. */
  private apply(event: Event): boolean {
    if (event.kind === "EVENT_KIND_SNAPSHOT") this.isInSnapshot = event.more;
    for (const question of event.question ? [event.question] : event.questions) {
      if (question.open) this.questions.set(question.id, question);
      else this.questions.delete(question.id);
    }
    for (const pause of event.pause ? [event.pause] : event.pauses) {
      if (event.kind === "EVENT_KIND_PAUSE_RELEASED") this.pauses.delete(pause.token);
      else this.pauses.set(pause.token, pause);
    }
    for (const thread of event.thread ? [event.thread] : event.threads) {
      this.needsLabels ||= differ(this.threads.get(thread.id), thread, [
        "title",
        "status",
        "hostTerminalId",
        "agentGone",
      ]);
      if (thread.status === "THREAD_STATUS_CLOSED" || event.kind === "EVENT_KIND_THREAD_REMOVED")
        this.threads.delete(thread.id);
      else this.threads.set(thread.id, thread);
    }
    for (const terminal of event.terminals) this.terminals.set(terminal.id, terminal);
    if (event.kind === "EVENT_KIND_TERMINAL_REMOVED") return this.ended.delete(event.terminal?.id ?? "");
    return event.terminal ? this.applyTerminal(event.terminal) : true;
  }

  private applyTerminal(terminal: Terminal): boolean {
    const old = this.terminals.get(terminal.id);
    if (terminal.endedAt) this.noteEnded(terminal);
    else this.terminals.set(terminal.id, terminal);
    if (differ(old, terminal, ["state", "restarts"])) this.heard.fire(this.describe(terminal));
    const cost = costOf(old, terminal);
    this.needsLabels ||= cost === "labels";
    return cost !== "nothing";
  }

  noteEnded(terminal: Terminal): Entry {
    const entry = { ...this.describe(terminal), mark: "" };
    this.terminals.delete(terminal.id);
    this.ended.set(terminal.id, entry);
    for (const id of [...this.ended.keys()].slice(0, -MOST_ENDED)) this.ended.delete(id);
    return entry;
  }

  /** A terminal that ends at once never gets the daemon's words. */
  private describe(terminal: Terminal): Entry {
    const known = this.entries.find((entry) => entry.terminal.id === terminal.id) ?? this.ended.get(terminal.id);
    if (known) return { ...known, terminal };
    const { threadId, workspace, name, command } = terminal;
    const chat = threadId === undefined ? undefined : this.titleOf(threadId);
    return {
      terminal,
      project: basename(workspace),
      threadId,
      chat,
      name: name ?? basename(command[0] ?? ""),
      mark: "",
    };
  }

  /** Asks the daemon for the order and the labels again. */
  refresh(): Promise<void> {
    this.needsLabels = true;
    return this.update();
  }

  private update(): Promise<void> {
    this.nextUpdate ??= sleep(BATCH_MS).then(async () => {
      this.nextUpdate = undefined;
      if (this.needsLabels && !(await this.readStrip())) return;
      if (this.isInSnapshot || this.disposed.signal.aborted) return;
      this.entries = this.strip.flatMap(({ label: project, tabs }) =>
        tabs.flatMap(({ terminalId, threadId, threadLabel: chat, terminalLabel, mark }) => {
          const terminal = this.terminals.get(terminalId);
          if (!terminal) return [];
          // An agent's command is one line for a shell, whose first word says little.
          const line = terminal.origin === "ORIGIN_ADOPTED" ? terminal.command[0]?.slice(0, 40) : undefined;
          return [{ terminal, project, threadId, chat, name: terminal.name ?? line ?? terminalLabel, mark }];
        }),
      );
      this.isConnected = true;
      this.changed.fire();
    });
    return this.nextUpdate;
  }

  private async readStrip(): Promise<boolean> {
    this.needsLabels = false;
    const request = { caller: this.api.caller, includeAdopted: true };
    try {
      ({ groups: this.strip } = await call<GetTabsResponse__Output>((done) =>
        this.api.terminals.getTabs(request, done),
      ));
      this.workspace = this.strip.find((group) => group.current)?.workspace;
      return true;
    } catch {
      this.needsLabels = true;
      return false;
    }
  }

  /** A live terminal, or one that has ended lately. */
  entry(id: string | undefined): Entry | undefined {
    return this.ended.get(id ?? "") ?? this.entries.find((entry) => entry.terminal.id === id);
  }

  /** Whether the daemon has it, even if it has no entry yet. */
  isLive(id: string): boolean {
    return this.terminals.has(id);
  }

  titleOf(threadId: string): string {
    return this.threads.get(threadId)?.title ?? threadId;
  }

  /** A chat with its project. */
  placeOf(threadId: string): string {
    const workspace = this.threads.get(threadId)?.workspace;
    return [workspace && basename(workspace), this.titleOf(threadId)].filter(Boolean).join(" · ");
  }

  /** The daemon's text, with names in place of ids. */
  withNames(text: string): string {
    // A command in a hint keeps its id.
    return text.replace(/`[^`]*`|\b\d[a-z]{5}\b/g, (word) => this.entry(word)?.name ?? word);
  }

  dispose(): void {
    this.disposed.abort();
    for (const emitter of [this.changed, this.heard]) emitter.dispose();
  }
}
