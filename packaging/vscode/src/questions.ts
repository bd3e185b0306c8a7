// A notification for each open question. It is one of progress, the only kind that can be taken back.

import * as vscode from "vscode";

import { type Api, call, type Question } from "./api";
import { inert } from "./labels";
import type { Model } from "./model";

/** The rest are in the status bar's list. */
const MOST_SHOWN = 5;

export class Questions implements vscode.Disposable {
  /** For each, what takes its notification away. */
  private readonly shown = new Map<string, () => void>();
  private readonly subscription: vscode.Disposable;

  constructor(
    private readonly api: Api,
    private readonly model: Model,
  ) {
    this.subscription = model.onDidChange(this.reconcile.bind(this));
  }

  private reconcile(): void {
    for (const [id, close] of this.shown) {
      if (this.model.questions.has(id)) continue;
      this.shown.delete(id);
      close();
    }
    for (const question of this.model.questions.values()) {
      if (!this.shown.has(question.id) && this.shown.size < MOST_SHOWN) this.notify(question);
    }
  }

  private asker({ threadId }: Question): string {
    return this.model.titles.get(threadId) ?? threadId;
  }

  private notify(question: Question): void {
    const link = `command:termd.answer?${encodeURIComponent(JSON.stringify([question.id]))}`;
    const action = question.answerInAgent ? "Answer it in the agent." : `[Answer](${link})`;
    const title = `${inert(`${this.asker(question)} asks: ${question.text.slice(0, 400)}`)} ${action}`;
    const closed = new Promise<void>((resolve) => this.shown.set(question.id, resolve));
    void vscode.window.withProgress({ location: vscode.ProgressLocation.Notification, title }, () => closed);
  }

  async answer(questionId: string): Promise<void> {
    const question = this.model.questions.get(questionId);
    if (!question) return;
    if (question.answerInAgent) throw new Error("this is the agent's own prompt; answer it there");
    const answered = new vscode.CancellationTokenSource();
    const watching = this.model.onDidChange(() => {
      if (!this.model.questions.has(questionId)) answered.cancel();
    });
    const box = {
      title: inert(this.asker(question)),
      prompt: inert(question.text.slice(0, 4000)),
      ignoreFocusOut: true,
    };
    const text = await vscode.window.showInputBox(box, answered.token);
    watching.dispose();
    if (text !== undefined) await call((done) => this.api.threads.answer({ questionId, text }, done));
  }

  dispose(): void {
    this.subscription.dispose();
    for (const close of this.shown.values()) close();
  }
}
