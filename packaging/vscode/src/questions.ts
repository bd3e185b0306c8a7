// A notification for each open question. It is one of progress, the only kind that can be taken back.

import * as vscode from "vscode";

import { type Api, call, type Question } from "./api";
import { inert } from "./labels";
import type { Model } from "./model";

/** The rest are in the status bar's list. */
const MOST_SHOWN = 5;
/** A dialog shows no more than this whole. */
const LONGEST_COMMAND = 1000;

/** A question's notification changes when only the agent can answer it any more. */
function keyOf({ id, answerInAgent }: Question): string {
  return `${id} ${String(answerInAgent)}`;
}

export class Questions implements vscode.Disposable {
  /** For each, what takes its notification away. */
  private readonly shown = new Map<string, () => void>();
  private readonly subscription: vscode.Disposable;

  constructor(
    private readonly api: Api,
    private readonly model: Model,
    private readonly showAgent: (threadId: string) => void,
  ) {
    this.subscription = model.onDidChange(this.reconcile.bind(this));
  }

  private reconcile(): void {
    const open = new Set([...this.model.questions.values()].map(keyOf));
    for (const [key, close] of this.shown) {
      if (open.has(key)) continue;
      this.shown.delete(key);
      close();
    }
    for (const question of this.model.questions.values()) {
      if (!this.shown.has(keyOf(question)) && this.shown.size < MOST_SHOWN) this.notify(question);
    }
  }

  /** The links come first, since a long notification is cut. */
  private notify(question: Question): void {
    const { id, threadId, text, options, answerInAgent, isPermission } = question;
    const link = (title: string, ...words: string[]) =>
      `[${title}](command:termd.answer?${encodeURIComponent(JSON.stringify([id, ...words]))})`;
    const answers = isPermission ? `${link("Allow…")} ${link("Deny", "deny")}` : link("Answer");
    const choices = options.length > 0 ? ` [${options.join(" | ")}]` : "";
    const asked = inert(`${this.model.placeOf(threadId)} asks: ${text.slice(0, 400)}${choices}`);
    const title = `${answerInAgent ? link("Go to the agent") : answers} ${asked}`;
    const closed = new Promise<void>((resolve) => this.shown.set(keyOf(question), resolve));
    void vscode.window.withProgress({ location: vscode.ProgressLocation.Notification, title }, () => closed);
  }

  async answer(questionId: string, given?: string): Promise<void> {
    const question = this.model.questions.get(questionId);
    if (!question) throw new Error("that question is no longer open");
    if (question.answerInAgent) {
      this.showAgent(question.threadId);
      return;
    }
    const text = given ?? (await (question.isPermission ? this.askPermission(question) : this.askText(question)));
    if (text !== undefined) await call((done) => this.api.threads.answer({ questionId, text }, done));
  }

  /** Allow is offered only beside the whole command. */
  private async askPermission({ threadId, text, textIsCut }: Question): Promise<string | undefined> {
    const detail = text.split("\n").map(inert).join("\n");
    const choices = textIsCut || text.length > LONGEST_COMMAND ? ["Deny"] : ["Allow", "Deny"];
    const message = `${inert(this.model.placeOf(threadId))} asks for permission`;
    return (await vscode.window.showWarningMessage(message, { modal: true, detail }, ...choices))?.toLowerCase();
  }

  private async askText({ id, threadId, text }: Question): Promise<string | undefined> {
    const answered = new vscode.CancellationTokenSource();
    const watching = this.model.onDidChange(() => {
      if (!this.model.questions.has(id)) answered.cancel();
    });
    const box = {
      title: inert(this.model.placeOf(threadId)),
      prompt: inert(text.slice(0, 4000)),
      ignoreFocusOut: true,
      validateInput: (answer: string) => (answer !== "" && answer.trim() === "" ? "Type an answer." : undefined),
    };
    try {
      for (;;) {
        const answer = await vscode.window.showInputBox(box, answered.token);
        if (answer !== "") return answer;
      }
    } finally {
      watching.dispose();
    }
  }

  dispose(): void {
    this.subscription.dispose();
    for (const close of this.shown.values()) close();
  }
}
