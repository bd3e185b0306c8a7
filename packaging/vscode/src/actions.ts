// What the user can do to a terminal or its thread.

import * as vscode from "vscode";

import type { GetResponse__Output } from "../generated/termd/v1/GetResponse";
import type { ListThreadsResponse__Output } from "../generated/termd/v1/ListThreadsResponse";
import type { PauseResponse__Output } from "../generated/termd/v1/PauseResponse";
import type { RestartResponse__Output } from "../generated/termd/v1/RestartResponse";
import type { ResumeResponse__Output } from "../generated/termd/v1/ResumeResponse";
import type { StopResponse__Output } from "../generated/termd/v1/StopResponse";
import { type Api, call, type Scope } from "./api";
import { count, fullName, inert } from "./labels";
import type { Entry, Model } from "./model";

const MOST_PROCESSES = 15;

export function itself({ terminal }: Entry): Scope {
  return { terminals: [terminal.id] };
}

/** Asks once for all of them, and stops just those. */
export async function stop(api: Api, entries: Entry[]): Promise<void> {
  const scope = { terminals: entries.map(({ terminal }) => terminal.id) };
  const stopping = (dryRun: boolean) =>
    call<StopResponse__Output>((done) => api.terminals.stop({ scope, dryRun }, done));
  const processes = ({ outcomes }: StopResponse__Output, fate: string) =>
    outcomes.flatMap((outcome) => outcome.processes).filter((process) => process.fate === fate);
  const planned = processes(await stopping(true), "FATE_PLANNED");
  const lines = planned.slice(0, MOST_PROCESSES).map(({ pid, command }) => inert(`${pid}  ${command.slice(0, 80)}`));
  if (planned.length > lines.length) lines.push(`and ${planned.length - lines.length} more`);
  const owners = entries.map(({ name, chat, terminal }) =>
    inert(`${name} belongs to ${chat ?? "no chat"}, in ${terminal.workspace}.`),
  );
  const what = entries.length === 1 ? inert(entries[0]?.name ?? "") : count(entries.length, "terminal");
  const options = { modal: true, detail: [...owners, "", ...lines].join("\n") };
  if (!(await vscode.window.showWarningMessage(`Stop ${what}?`, options, "Stop"))) return;
  const reply = await stopping(false);
  const [survivor] = processes(reply, "FATE_SURVIVED");
  if (survivor) throw new Error(`process ${survivor.pid} survived: ${survivor.reason ?? survivor.command}`);
  if (reply.continuingThreadIds.length > 0)
    throw new Error("a chat works on in its agent's shared server; interrupt it from the list");
}

/** Returns the new terminal's id. The editor's environment stands in only where the original is gone. */
export async function restart(api: Api, entry: Entry): Promise<string | undefined> {
  const env = process.env as Record<string, string>;
  const request = { scope: itself(entry), envSource: "ENV_SOURCE_ORIGINAL", env } as const;
  return (await call<RestartResponse__Output>((done) => api.terminals.restart(request, done))).terminal?.id;
}

export async function pause(api: Api, scope: Scope): Promise<void> {
  const reason = `paused in ${vscode.env.appName}`;
  const { unfrozen } = await call<PauseResponse__Output>((done) => api.pauses.pause({ scope, reason }, done));
  if (unfrozen[0]) throw new Error(`process ${unfrozen[0].pid} still runs: ${unfrozen[0].reason ?? ""}`);
}

/** Releases the pause of just this scope. Any other that covers it is somebody's decision, so the user is asked. */
export async function resume(api: Api, model: Model, name: string, scope: Scope, tokens: string[]): Promise<void> {
  let remaining = tokens.flatMap((token) => model.pauses.get(token) ?? []);
  try {
    ({ remaining } = await call<ResumeResponse__Output>((done) => api.pauses.resume({ scope }, done)));
  } catch (error) {
    if (remaining.length === 0) throw error;
  }
  if (remaining.length === 0) return;
  const detail = remaining.map(({ reason, scope }) => {
    const terminals = scope?.all ? "everything" : model.withNames(scope?.terminals.join(", ") ?? "");
    const covers =
      scope?.threadId === undefined ? (scope?.workspace ?? scope?.repo ?? terminals) : model.titleOf(scope.threadId);
    return inert(`The pause of ${covers}: ${reason ?? "no reason given"}`);
  });
  const message = `${inert(name)} is still held by ${count(remaining.length, "pause")}.`;
  if (!(await vscode.window.showWarningMessage(message, { modal: true, detail: detail.join("\n") }, "Release"))) return;
  for (const { token } of remaining) await call((done) => api.pauses.resume({ token }, done));
}

export async function rename(api: Api, { terminal }: Entry): Promise<void> {
  const name = await vscode.window.showInputBox({ prompt: "The terminal's new name", value: terminal.name });
  if (name) await call((done) => api.terminals.update({ terminal: terminal.id, name }, done));
}

export async function keep(api: Api, entry: Entry): Promise<void> {
  await call((done) => api.terminals.update({ terminal: entry.terminal.id, keep: true }, done));
  vscode.window.setStatusBarMessage(`${fullName(entry)} runs on until it ends or is stopped`, 5000);
}

export async function openPort(api: Api, entry: Entry): Promise<void> {
  const { terminal } = await call<GetResponse__Output>((done) =>
    api.terminals.get({ terminal: entry.terminal.id }, done),
  );
  const ports = terminal?.ports.map(String) ?? [];
  if (ports.length === 0) throw new Error(`${fullName(entry)} listens on no port`);
  const port = ports.length === 1 ? ports[0] : await vscode.window.showQuickPick(ports, { placeHolder: "Which port?" });
  if (port) await vscode.env.openExternal(vscode.Uri.parse(`http://localhost:${port}/`));
}

/** Asks for a thread of this workspace, or takes the given one, and makes it the active one. */
export async function switchThread(api: Api, chosen?: string): Promise<string | undefined> {
  const threadId = chosen ?? (await chooseThread(api));
  if (threadId) await call((done) => api.threads.activateThread({ threadId }, done));
  return threadId;
}

async function chooseThread(api: Api): Promise<string | undefined> {
  const request = { caller: api.caller, workspace: api.caller.cwd || undefined };
  const { threads } = await call<ListThreadsResponse__Output>((done) => api.threads.listThreads(request, done));
  const items = threads.map(({ id, title, active, preview }) => ({
    id,
    label: `${active ? "$(check) " : ""}${inert(title ?? id)}`,
    description: inert(preview ?? ""),
  }));
  return (await vscode.window.showQuickPick(items, { placeHolder: "The chat that new shells belong to" }))?.id;
}
