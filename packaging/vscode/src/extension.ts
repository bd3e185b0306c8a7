// Starting up, and saying what to do when termd cannot be had.

import * as vscode from "vscode";

import { contributes } from "../package.json";
import { explain } from "./api";
import { inert } from "./labels";
import { Session } from "./session";
import { integrate, newShell, offerIntegration } from "./setup";
import { startDaemon } from "./termctl";

export function activate(context: vscode.ExtensionContext): void {
  const status = vscode.window.createStatusBarItem("termd", vscode.StatusBarAlignment.Left);
  Object.assign(status, { name: "termd", text: "$(terminal) termd", command: "termd.list" });
  status.show();
  let session: Session | undefined;

  function report(error: unknown): void {
    const why = explain(error);
    void vscode.window.showErrorMessage(`termd: ${inert(session?.model.withNames(why) ?? why)}`);
  }

  async function connected(): Promise<Session> {
    if (session?.model.isConnected) return session;
    const socket = await startDaemon().catch((error: unknown) => {
      Object.assign(status, { text: "$(warning) termd", tooltip: explain(error) });
      throw error;
    });
    if (!session) {
      session = new Session(socket, context.globalStorageUri.fsPath, status, report);
      context.subscriptions.push(session);
      session.model.follow().catch(report);
      offerIntegration(context).catch(report);
    }
    return session;
  }

  async function run(name: string, first: unknown, second: unknown): Promise<void> {
    if (name === "integrate") await integrate(context);
    else if (name === "newShell") newShell();
    else await (await connected()).run(name, first, second);
  }

  context.subscriptions.push(
    status,
    ...contributes.commands.map(({ command }) =>
      vscode.commands.registerCommand(command, (first, second) =>
        run(command.replace("termd.", ""), first, second).catch(report),
      ),
    ),
    vscode.workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration("termd.path")) connected().catch(report);
    }),
  );
  connected().catch(report);
}
