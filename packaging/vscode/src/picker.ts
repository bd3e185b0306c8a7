// The list of all terminals, by project.

import * as vscode from "vscode";

import { inert, isAdopted } from "./labels";
import type { Entry, Model } from "./model";
import type { Tabs } from "./tabs";

export interface Item extends vscode.QuickPickItem {
  entry?: Entry;
  question?: string;
}

function separator(label: string): Item {
  return { label: inert(label), kind: vscode.QuickPickItemKind.Separator };
}

function itemOf(entry: Entry, hasTab: boolean): Item {
  const { id, ports, command } = entry.terminal;
  const icon = isAdopted(entry) ? "hubot" : hasTab ? "terminal" : "eye-closed";
  const line = command.join(" ").slice(0, 200);
  const [name, words] = isAdopted(entry) ? [entry.terminal.name ?? line, ""] : [entry.name, line];
  const text = `${entry.mark} ${entry.chat ? `${entry.chat} · ` : ""}${name}`.trim();
  return {
    entry,
    label: `$(${icon}) ${inert(text)}`,
    description: inert([entry.project, id, ...ports.map((port) => `:${port}`), words].join("  ")),
  };
}

export function terminalItems(model: Model, tabs: Tabs): Item[] {
  return model.entries.flatMap((entry, index) => {
    const item = itemOf(entry, tabs.tabOf(entry) !== undefined);
    return model.entries[index - 1]?.project === entry.project ? [item] : [separator(entry.project), item];
  });
}

export function questionItems(model: Model): Item[] {
  const items = [...model.questions.values()].map(({ id, text }) => ({
    question: id,
    label: `$(question) ${inert(text.slice(0, 200))}`,
  }));
  return items.length > 0 ? [separator("questions"), ...items] : [];
}

/** The selection begins at `first`, if that is among the items. */
export function pick(items: Item[], placeholder: string, first?: Entry): Promise<Item | undefined> {
  const list = Object.assign(vscode.window.createQuickPick<Item>(), { items, placeholder, matchOnDescription: true });
  const active = items.filter((item) => first && item.entry === first);
  if (active.length > 0) list.activeItems = active;
  return new Promise((resolve) => {
    list.onDidAccept(() => {
      resolve(list.selectedItems[0]);
      list.hide();
    });
    list.onDidHide(() => {
      resolve(undefined);
      list.dispose();
    });
    list.show();
  });
}
