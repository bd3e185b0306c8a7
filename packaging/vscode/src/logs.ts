// A terminal's log as a read-only document, which follows the terminal while it is open.

import { setTimeout as sleep } from "node:timers/promises";
import * as vscode from "vscode";

import { type Api, messages, patiently, persist } from "./api";
import type { Entry } from "./model";

const SCHEME = "termd";
const LINES = 20_000;
/** A document that grows past this loses its older half. */
const MOST_LETTERS = 4_000_000;
const UPDATE_MS = 200;

export class Logs implements vscode.TextDocumentContentProvider, vscode.Disposable {
  private readonly changed = new vscode.EventEmitter<vscode.Uri>();
  readonly onDidChange = this.changed.event;
  /** By terminal. */
  private readonly open = new Map<string, { text: string; closed: AbortController }>();
  private readonly subscriptions = [
    this.changed,
    vscode.workspace.registerTextDocumentContentProvider(SCHEME, this),
    vscode.workspace.onDidChangeTextDocument(keepAtEnd),
    vscode.workspace.onDidCloseTextDocument(({ uri }) => {
      if (uri.scheme !== SCHEME) return;
      this.open.get(uri.authority)?.closed.abort();
      this.open.delete(uri.authority);
    }),
  ];

  constructor(private readonly api: Api) {}

  /** The terminal whose log is in the active editor. */
  get activeId(): string | undefined {
    const uri = vscode.window.activeTextEditor?.document.uri;
    return uri?.scheme === SCHEME ? uri.authority : undefined;
  }

  async provideTextDocumentContent(uri: vscode.Uri): Promise<string> {
    return this.open.get(uri.authority)?.text ?? (await this.load(uri));
  }

  private async load(uri: vscode.Uri): Promise<string> {
    const [terminal, log] = [uri.authority, { text: "", closed: new AbortController() }];
    let fromOffset = "0";
    for await (const piece of messages(this.api.terminals.readLog({ terminal, tailLines: LINES }))) {
      [log.text, fromOffset] = [log.text + piece.text, piece.nextOffset];
    }
    this.open.set(terminal, log);
    const follow = async () => {
      const stream = this.api.terminals.readLog({ terminal, fromOffset, follow: true }, patiently());
      for await (const piece of messages(stream, log.closed.signal)) {
        [log.text, fromOffset] = [log.text + piece.text, piece.nextOffset];
        if (log.text.length > MOST_LETTERS) log.text = log.text.slice(log.text.indexOf("\n", MOST_LETTERS / 2) + 1);
        this.changed.fire(uri);
        await sleep(UPDATE_MS);
      }
    };
    // What has been read stays, if its terminal is removed meanwhile.
    persist(log.closed.signal, follow).catch(() => undefined);
    return log.text;
  }

  async show({ terminal, name, project }: Entry): Promise<void> {
    const path = `/${`${name} (${project})`.replaceAll("/", " ")}.log`;
    const uri = vscode.Uri.from({ scheme: SCHEME, authority: terminal.id, path });
    // The editor would bury termd's reason for a refusal in an error of its own.
    await this.provideTextDocumentContent(uri);
    const editor = await vscode.window.showTextDocument(uri);
    editor.revealRange(editor.document.lineAt(editor.document.lineCount - 1).range);
  }

  dispose(): void {
    for (const log of this.open.values()) log.closed.abort();
    for (const subscription of this.subscriptions) subscription.dispose();
  }
}

/** An editor that showed the end of a log goes on showing it. */
function keepAtEnd({ document, contentChanges: [change] }: vscode.TextDocumentChangeEvent): void {
  if (document.uri.scheme !== SCHEME || !change) return;
  for (const editor of vscode.window.visibleTextEditors.filter((editor) => editor.document === document)) {
    const showedEnd = editor.visibleRanges.some(({ end }) => end.line >= change.range.end.line - 1);
    if (showedEnd) editor.revealRange(document.lineAt(document.lineCount - 1).range);
  }
}
