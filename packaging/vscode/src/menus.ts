// What can be done to a terminal or a chat just now. Menus, the palette and the list all offer just these.

import * as vscode from "vscode";

import * as actions from "./actions";
import { type Api, call, type Thread } from "./api";
import type { Failures } from "./failures";
import { inert, isAdopted, isEditors } from "./labels";
import type { Logs } from "./logs";
import type { Entry, Model } from "./model";
import type { Questions } from "./questions";
import type { Tabs } from "./tabs";

export interface Parts {
  api: Api;
  model: Model;
  tabs: Tabs;
  logs: Logs;
  failures: Failures;
  questions: Questions;
}

export interface Action<Subject> {
  title: string;
  applies(subject: Subject): boolean;
  run(subjects: Subject[]): Promise<void>;
}

function action<Subject>(
  title: string,
  applies: (subject: Subject) => boolean,
  run: (subject: Subject) => unknown,
): Action<Subject> {
  const runAll = async (subjects: Subject[]) => {
    for (const subject of subjects) await run(subject);
  };
  return { title, applies, run: runAll };
}

export function chatActions({ api, model, tabs, questions }: Parts) {
  const host = ({ hostTerminalId }: Thread) => model.entry(hostTerminalId);
  const isBusy = ({ status }: Thread) => status === "THREAD_STATUS_WORKING" || status === "THREAD_STATUS_WAITING";
  const interrupt = async ({ id }: Thread) => {
    await call((done) => api.threads.interruptTurn({ threadId: id }, done));
    vscode.window.setStatusBarMessage(inert(`Interrupted ${model.placeOf(id)}`), 4000);
  };
  const show = (thread: Thread) => {
    const entry = host(thread);
    if (entry) tabs.reveal(entry);
  };
  return {
    answer: action<Thread>(
      "Answer…",
      ({ question }) => question?.answerInAgent === false,
      ({ question }) => questions.answer(question?.id ?? ""),
    ),
    show: action<Thread>("Go to Its Terminal", (thread) => host(thread) !== undefined, show),
    interrupt: action<Thread>("Interrupt", isBusy, interrupt),
    pause: action<Thread>(
      "Pause",
      ({ paused }) => !paused,
      ({ id }) => actions.pause(api, { threadId: id }),
    ),
    resume: action<Thread>(
      "Resume",
      ({ paused }) => paused,
      ({ id }) => actions.resume(api, model, model.titleOf(id), { threadId: id }, []),
    ),
  };
}

/** By their names in package.json. */
export function terminalActions(parts: Parts): Record<string, Action<Entry>> {
  const { api, model, tabs, logs, failures } = parts;
  const chat = chatActions(parts);
  const isLive = ({ terminal }: Entry) => !terminal.endedAt;
  const isPaused = ({ terminal }: Entry) => terminal.pauseTokens.length > 0;
  const threadOf = ({ threadId }: Entry) =>
    [model.threads.get(threadId ?? "")].filter((thread) => thread !== undefined);
  const ofItsChat = (title: string, inner: Action<Thread>) =>
    action<Entry>(
      title,
      (entry) => threadOf(entry).some((thread) => inner.applies(thread)),
      (entry) => inner.run(threadOf(entry)),
    );
  const restart = async (entry: Entry) => {
    failures.expectNews(entry);
    const id = await actions.restart(api, entry);
    await model.refresh();
    const successor = model.entry(id);
    if (successor) tabs.handOver(entry, successor);
  };
  const hasOwner = (entry: Entry) =>
    entry.terminal.processScope === "PROCESS_SCOPE_CONNECTION" ||
    isAdopted(entry) ||
    entry.terminal.orphaned === "ORPHANED_WINDOW";
  return {
    stop: { title: "Stop…", applies: isLive, run: (entries) => actions.stop(api, entries) },
    restart: action("Restart", (entry) => !isAdopted(entry) && !isEditors(entry), restart),
    pause: action(
      "Pause",
      (entry) => isLive(entry) && !isPaused(entry),
      (entry) => actions.pause(api, actions.itself(entry)),
    ),
    resume: action("Resume", isPaused, (entry) =>
      actions.resume(api, model, entry.name, actions.itself(entry), entry.terminal.pauseTokens),
    ),
    pauseThread: ofItsChat("Pause Its Chat", chat.pause),
    resumeThread: ofItsChat("Resume Its Chat", chat.resume),
    interrupt: ofItsChat("Interrupt Its Chat", chat.interrupt),
    rename: action("Rename…", isLive, (entry) => actions.rename(api, entry)),
    keep: action(
      "Keep Running After Its Owner Ends",
      (entry) => isLive(entry) && hasOwner(entry),
      (entry) => actions.keep(api, entry),
    ),
    openPort: action(
      "Open Its Port",
      ({ terminal }) => terminal.ports.length > 0,
      (entry) => actions.openPort(api, entry),
    ),
    showLog: action<Entry>(
      "Show Its Log",
      () => true,
      (entry) => logs.show(entry),
    ),
    activateThread: action(
      "Switch to Its Chat",
      (entry) => threadOf(entry).some(({ active }) => !active),
      ({ threadId }) => actions.switchThread(api, threadId),
    ),
  };
}

/** Offers what applies to all of them, and does the one that is chosen. */
export async function offer<Subject>(
  all: Record<string, Action<Subject>>,
  subjects: Subject[],
  placeHolder: string,
): Promise<void> {
  const possible = Object.values(all).filter((action) => subjects.every((subject) => action.applies(subject)));
  const items = possible.map((action) => ({ label: action.title, action }));
  await (await vscode.window.showQuickPick(items, { placeHolder }))?.action.run(subjects);
}
