// One terminal of the daemon's behind a tab. It costs the daemon nothing until the tab is shown.

import { StringDecoder } from "node:string_decoder";
import { setTimeout as sleep } from "node:timers/promises";
import * as vscode from "vscode";

import type { AttachResponse__Output } from "../generated/termd/v1/AttachResponse";
import { type Api, explain, messages, patiently, persist } from "./api";
import { inert } from "./labels";

const HISTORY_LINES = 1000;
/** The editor takes output without limit, so it is paced here. The daemon repaints a client that falls far behind. */
const BYTES_PER_MS = 2000;
/** In pixels, which only an emulator that is on the page answers, and then in cells. */
const ASK_SIZE = "\x1b[14t\x1b[18t";
const SIZE_ANSWER = /^\x1b\[([48]);(\d+);(\d+)t$/;
/** The size of a tab in a panel that has never been open. */
const UNPLACED = { cols: 80, rows: 30 };

export class Attachment implements vscode.Pseudoterminal {
  private readonly written = new vscode.EventEmitter<string>();
  private readonly renamed = new vscode.EventEmitter<string>();
  readonly onDidWrite = this.written.event;
  readonly onDidChangeName = this.renamed.event;
  private readonly closed = new AbortController();
  private state: "unopened" | "unseen" | "measuring" | "attached" = "unopened";
  private isActive = false;
  private isOnPage = false;
  private size: { cols: number; rows: number } | undefined;
  private stream: ReturnType<Api["terminals"]["attach"]> | undefined;
  /** What was typed before there was a stream. */
  private typed = "";

  constructor(
    private readonly api: Api,
    private readonly id: string,
    private name: string,
    private readonly seen: () => void,
  ) {}

  open(): void {
    this.state = "unseen";
    this.renamed.fire(this.name);
    this.setActive(this.isActive);
  }

  close(): void {
    this.closed.abort();
  }

  rename(name: string): void {
    if (name !== this.name) this.renamed.fire((this.name = name));
  }

  /** No event says whether a tab can be seen, and `open` may be given a default size, so the emulator is asked. */
  setActive(isActive: boolean): void {
    this.isActive = isActive;
    if (!isActive || this.state !== "unseen") return;
    this.state = "measuring";
    this.written.fire(ASK_SIZE);
  }

  setDimensions({ columns, rows }: vscode.TerminalDimensions): void {
    this.size = { cols: columns, rows };
    this.stream?.write({ size: this.size });
    this.isOnPage ||= this.state === "measuring" && (columns !== UNPLACED.cols || rows !== UNPLACED.rows);
    this.setActive(this.isActive);
  }

  handleInput(data: string): void {
    const [, unit, rows, cols] = SIZE_ANSWER.exec(data) ?? [];
    if (this.state === "attached") {
      this.stream?.write({ input: Buffer.from(data) });
    } else if (unit === "8") {
      this.measured({ rows: Number(rows), cols: Number(cols) });
    } else if (unit === "4") {
      this.isOnPage ||= rows !== "0";
    } else {
      this.typed += data;
      this.isOnPage = true;
      this.setActive(true);
    }
  }

  private measured(size: typeof UNPLACED): void {
    if (size.cols !== UNPLACED.cols || size.rows !== UNPLACED.rows) {
      this.size = size;
    } else if (!this.isOnPage) {
      this.state = "unseen";
      return;
    }
    this.state = "attached";
    this.seen();
    this.attach().catch((error: unknown) => {
      this.written.fire(`\r\ntermd: ${inert(explain(error))}\r\n`);
    });
  }

  private attach(): Promise<void> {
    const [decoder, { signal }] = [new StringDecoder(), this.closed];
    let fromOffset: string | undefined;
    return persist(signal, async () => {
      const stream = (this.stream = this.api.terminals.attach(patiently()));
      const open = { terminal: this.id, fromOffset, historyLines: HISTORY_LINES, isWindow: true };
      stream.write({ open, size: this.size, input: Buffer.from(this.typed) });
      this.typed = "";
      try {
        for await (const { data, nextOffset, refusal } of messages<AttachResponse__Output>(stream, signal)) {
          if (refusal !== undefined) {
            vscode.window.setStatusBarMessage(`termd: ${inert(refusal)}`, 3000);
            continue;
          }
          fromOffset = nextOffset;
          this.written.fire(decoder.write(data));
          if (data.length > BYTES_PER_MS) await sleep(data.length / BYTES_PER_MS);
        }
      } finally {
        this.stream = undefined;
      }
    });
  }
}
