// A terminal's log as a read-only document.

import * as vscode from "vscode";

import { type Api, messages } from "./api";
import type { Entry } from "./model";

const SCHEME = "termd";
const LINES = 20_000;

export class Logs implements vscode.TextDocumentContentProvider, vscode.Disposable {
  private readonly changed = new vscode.EventEmitter<vscode.Uri>();
  readonly onDidChange = this.changed.event;
  private readonly registration = vscode.workspace.registerTextDocumentContentProvider(SCHEME, this);

  constructor(private readonly api: Api) {}

  provideTextDocumentContent({ authority }: vscode.Uri): Promise<string> {
    return this.read(authority, LINES);
  }

  private async read(terminal: string, tailLines: number): Promise<string> {
    let text = "";
    for await (const piece of messages(this.api.terminals.readLog({ terminal, tailLines }))) text += piece.text;
    return text;
  }

  async show({ terminal, name }: Entry): Promise<void> {
    // The editor would bury termd's reason for a refusal in an error of its own.
    await this.read(terminal.id, 0);
    const uri = vscode.Uri.from({ scheme: SCHEME, authority: terminal.id, path: `/${name.replaceAll("/", " ")}.log` });
    this.changed.fire(uri);
    const editor = await vscode.window.showTextDocument(uri);
    editor.revealRange(editor.document.lineAt(editor.document.lineCount - 1).range);
  }

  dispose(): void {
    this.registration.dispose();
    this.changed.dispose();
  }
}
