// The list of all chats and terminals. It follows the daemon while it is open.

import * as vscode from "vscode";

import type { Thread } from "./api";
import { count, ending, inert, isAdopted, isEditors, isLeftover, markOf } from "./labels";
import type { Parts } from "./menus";
import type { Entry, Model } from "./model";

export interface Item extends vscode.QuickPickItem {
  /** What it stands for, which stays the same as the list changes. */
  key?: string;
  entry?: Entry;
  thread?: Thread;
  question?: string;
  leftovers?: Entry[];
}

function section(label: string, items: Item[]): Item[] {
  return items.length > 0 ? [{ label: inert(label), kind: vscode.QuickPickItemKind.Separator }, ...items] : [];
}

function terminalItem({ tabs }: Parts, entry: Entry): Item {
  const { id, ports, command, endedAt } = entry.terminal;
  const icon = endedAt ? "error" : isAdopted(entry) ? "hubot" : tabs.tabOf(entry) ? "terminal" : "eye-closed";
  const facts = [
    [entry.project, entry.chat].filter(Boolean).join(" · "),
    ...ports.map((port) => `:${port}`),
    isLeftover(entry) && "left over",
    endedAt ? ending(entry.terminal) : !isAdopted(entry) && !isEditors(entry) && command.join(" ").slice(0, 200),
  ];
  const label = `$(${icon}) ${inert(`${endedAt ? "" : markOf(entry)} ${entry.name}`.trim())}`;
  return { key: id, entry, label, description: inert(facts.filter(Boolean).join("  ")) };
}

export function terminalItems(parts: Parts, isWanted: (entry: Entry) => boolean = () => true): Item[] {
  const items = (entries: Entry[]) => entries.filter(isWanted).map((entry) => terminalItem(parts, entry));
  const { entries } = parts.model;
  const projects = [...new Set(entries.map(({ project }) => project))];
  return [
    ...section("failed lately", items(parts.failures.recent)),
    ...projects.flatMap((project) => section(project, items(entries.filter((entry) => entry.project === project)))),
  ];
}

export function questionItems(model: Model): Item[] {
  const items = [...model.questions.values()].map(({ id, text, threadId, options }) => ({
    key: id,
    question: id,
    label: `$(question) ${inert(text.slice(0, 200))}`,
    description: inert([model.placeOf(threadId), options.join(" | ")].join("  ")),
  }));
  return section("questions", items);
}

/** Those that need the user come first. */
function chatItems(model: Model): Item[] {
  const describe = ({ status, failure, paused, tool, preview }: Thread) => {
    if (status === "THREAD_STATUS_WAITING") return { rank: 0, icon: "bell-dot", words: "needs you" };
    if (failure !== undefined) return { rank: 1, icon: "error", words: `failed: ${failure}` };
    if (paused) return { rank: 2, icon: "debug-pause", words: "paused" };
    if (status === "THREAD_STATUS_WORKING") return { rank: 3, icon: "sync", words: `working  ${tool ?? ""}` };
    return { rank: 4, icon: "comment", words: `idle  ${preview ?? ""}` };
  };
  const isPresent = ({ status, agent, agentGone, parentId, terminalCount }: Thread) =>
    status !== "THREAD_STATUS_IDLE" ||
    terminalCount > 0 ||
    (agent !== undefined && !agentGone && parentId === undefined);
  const chats = [...model.threads.values()].filter(isPresent).map((thread) => ({ thread, ...describe(thread) }));
  const items = chats
    .sort((a, b) => a.rank - b.rank)
    .map(({ thread, icon, words }) => ({
      key: thread.handle,
      thread,
      label: `$(${icon}) ${inert(model.placeOf(thread.id))}`,
      description: inert(words),
    }));
  return section("chats", items);
}

export function everything(parts: Parts): Item[] {
  const leftovers = parts.model.entries.filter(isLeftover);
  const clear = { key: "leftovers", leftovers, label: `$(trash) Stop ${count(leftovers.length, "leftover")}…` };
  return [
    ...questionItems(parts.model),
    ...chatItems(parts.model),
    ...terminalItems(parts),
    ...section("left over", leftovers.length > 0 ? [clear] : []),
  ];
}

/** The selection begins at the item with the key `first`, and stays with its item as the list changes. */
export function pick(
  model: Model,
  items: () => Item[],
  placeholder: string,
  first?: string,
): Promise<Item | undefined> {
  const list = Object.assign(vscode.window.createQuickPick<Item>(), {
    placeholder,
    matchOnDescription: true,
    keepScrollPosition: true,
  });
  const text = (items: readonly Item[]) =>
    JSON.stringify(items.map(({ key, label, description }) => [key, label, description]));
  const fill = (key: string | undefined) => {
    const now = items();
    if (text(now) === text(list.items)) return;
    list.items = now;
    // If its item has gone, nothing is selected, so that Enter cannot act on a neighbour.
    if (key !== undefined) list.activeItems = now.filter((item) => item.key === key);
  };
  fill(items().some(({ key }) => key === first) ? first : undefined);
  const following = model.onDidChange(() => {
    fill(list.activeItems[0]?.key);
  });
  return new Promise((resolve) => {
    list.onDidAccept(() => {
      resolve(list.selectedItems[0]);
      list.hide();
    });
    list.onDidHide(() => {
      resolve(undefined);
      for (const part of [following, list]) part.dispose();
    });
    list.show();
  });
}
