// Running the editor's own terminals in termd.

import { join, sep } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import * as vscode from "vscode";

import { findTermctl, termctl } from "./termctl";

const OFFERED = "offeredIntegration";
/** An editor that watches its settings has taken up the new profiles by then. */
const NOTICE_MS = 3000;

function isIntegrated(): boolean {
  const settings = vscode.workspace.getConfiguration("terminal.integrated.defaultProfile");
  return settings.get<string | null>(process.platform === "darwin" ? "osx" : "linux")?.endsWith("(termd)") ?? false;
}

export async function integrate({ globalStorageUri }: vscode.ExtensionContext): Promise<void> {
  // The storage is in User/globalStorage. A desktop editor's remote server keeps its settings in Machine instead.
  const data = join(globalStorageUri.fsPath, "../../..");
  const folder = data.endsWith(`-server${sep}data`) ? "Machine" : "User";
  await termctl("integrate", "vscode", "--settings", join(data, folder, "settings.json"));
  await sleep(NOTICE_MS);
  if (isIntegrated()) {
    void vscode.window.showInformationMessage("New terminals and tasks now run in termd.");
  } else if (await vscode.window.showInformationMessage("After a reload, new terminals run in termd.", "Reload")) {
    await vscode.commands.executeCommand("workbench.action.reloadWindow");
  }
}

export async function offerIntegration({ globalState }: vscode.ExtensionContext): Promise<void> {
  if (globalState.get(OFFERED) || isIntegrated()) return;
  await globalState.update(OFFERED, true);
  const offer = "Run this editor's terminals and tasks in termd, so that other windows can see and stop them?";
  if (await vscode.window.showInformationMessage(offer, "Set Up"))
    await vscode.commands.executeCommand("termd.integrate");
}

/** `editor-shell` puts it in the workspace's active thread. */
export function newShell(): void {
  const throughTermctl = () => ({
    name: "shell",
    shellPath: findTermctl(),
    shellArgs: ["editor-shell", vscode.env.shell],
  });
  vscode.window.createTerminal(isIntegrated() ? {} : throughTermctl()).show();
}
