// What is behind a tab: a terminal of the daemon's, and then any that takes its place. It costs the daemon nothing until it is shown.

import * as vscode from "vscode";

import { type Api, explain } from "./api";
import { Feed, type Size } from "./feed";
import { ending, inert } from "./labels";
import type { Entry, Model } from "./model";

/** In pixels, which only an emulator that is on the page answers, and then in cells. */
const ASK_SIZE = "\x1b[14t\x1b[18t";
const SIZE_ANSWER = /^\x1b\[([48]);(\d+);(\d+)t$/;
/** What the emulator sends by itself: answers, and reports of the focus. */
const NO_KEY = /^\x1b([\]P]|\[[\d;?>$]*[cRtnyIO]$|\[\?\d+u$)/;
/** The size of a tab in a panel that has never been open. */
const UNPLACED = { cols: 80, rows: 30 };
/** An Enter that comes this long after any other key is meant by itself. */
const DELIBERATE_MS = 1000;
/** The main screen, with a cursor, and no mouse or other keyboard. */
const PLAIN_MODES = "\x18\x1b7\x1b[r\x1b8\x1b[?1047;1;1000;1002;1003;1004;2004l\x1b[?25h\x1b[<99u\x1b[m";

export class Attachment implements vscode.Pseudoterminal {
  private readonly written = new vscode.EventEmitter<string>();
  private readonly renamed = new vscode.EventEmitter<string>();
  readonly onDidWrite = this.written.event;
  readonly onDidChangeName = this.renamed.event;
  private state: "unopened" | "unseen" | "measuring" | "shown" = "unopened";
  private isActive = false;
  private isOnPage = false;
  size: Size | undefined;
  private feed: Feed | undefined;
  /** Each piece of the tab's content is written after the one before. */
  private writing = Promise.resolve();
  /** What was typed before there was a feed. */
  private typed = "";
  /** While the tab has a focus that the user did not give it: when its last key was held back. */
  private guardedAt: number | undefined;

  constructor(
    private readonly api: Api,
    private readonly model: Model,
    public entry: Entry,
    private name: string,
    private readonly seen: () => void,
  ) {}

  get isUntouched(): boolean {
    return this.state !== "shown" && this.typed === "";
  }

  open(): void {
    this.state = "unseen";
    this.renamed.fire(this.name);
    this.setActive(this.isActive);
  }

  close(): void {
    this.feed?.close();
  }

  rename(name: string): void {
    if (name !== this.name) this.renamed.fire((this.name = name));
  }

  /** Takes the terminal as it is now, or its successor. */
  update(entry: Entry): void {
    const [old, { terminal }] = [this.entry.terminal, entry];
    this.entry = entry;
    if (this.state !== "shown") return;
    if (terminal.id !== old.id) this.show(true);
    else if (terminal.endedAt && !old.endedAt) this.showEnd();
  }

  guard(isGuarded: boolean): void {
    this.guardedAt = isGuarded ? performance.now() : undefined;
  }

  /** No event says whether a tab can be seen, and `open` may be given a default size, so the emulator is asked. */
  setActive(isActive: boolean): void {
    this.isActive = isActive;
    if (!isActive || this.state !== "unseen") return;
    this.state = "measuring";
    this.write(ASK_SIZE);
  }

  setDimensions({ columns, rows }: vscode.TerminalDimensions): void {
    this.size = { cols: columns, rows };
    this.feed?.resize(this.size);
    this.isOnPage ||= this.state === "measuring" && (columns !== UNPLACED.cols || rows !== UNPLACED.rows);
    this.setActive(this.isActive);
  }

  handleInput(data: string): void {
    const [, unit, rows, cols] = (this.state !== "shown" && SIZE_ANSWER.exec(data)) || [];
    if (unit === "8") {
      this.measured({ rows: Number(rows), cols: Number(cols) });
    } else if (unit === "4") {
      this.isOnPage ||= rows !== "0";
    } else if (this.entry.terminal.endedAt) {
      this.refuse(`it ${ending(this.entry.terminal)}`);
    } else if (this.guardedAt !== undefined && !NO_KEY.test(data)) {
      this.guard(data !== "\r" || performance.now() - this.guardedAt < DELIBERATE_MS);
      this.refuse("its tab got the focus from one that closed; to type there, wait a second and press Enter");
    } else if (this.feed) {
      this.feed.type(data);
    } else if (this.model.isConnected) {
      this.typed += data;
      this.isOnPage = true;
      this.setActive(true);
    }
  }

  write(text: string): void {
    this.written.fire(text);
  }

  refuse(why: string): void {
    vscode.window.setStatusBarMessage(
      inert(`Nothing was sent to ${this.entry.name}: ${this.model.withNames(why)}`),
      4000,
    );
  }

  private measured(size: Size): void {
    if (size.cols !== UNPLACED.cols || size.rows !== UNPLACED.rows) {
      this.size = size;
    } else if (!this.isOnPage) {
      this.state = "unseen";
      return;
    }
    this.state = "shown";
    this.seen();
    this.show(false);
  }

  private show(isSequel: boolean): void {
    const [feed, typed] = [new Feed(this.api, this.entry, this), this.typed];
    [this.feed, this.typed] = [feed, ""];
    if (isSequel) this.note("started again");
    this.writing = this.writing
      .then(() => feed.run(isSequel, typed))
      .catch((error: unknown) => {
        this.write(`\r\n${inert(this.model.withNames(explain(error)))}\r\n`);
      });
    if (this.entry.terminal.endedAt) this.showEnd();
  }

  private showEnd(): void {
    this.note(`${this.entry.name} ${ending(this.entry.terminal)}`);
  }

  private note(text: string): void {
    this.writing = this.writing.then(() => {
      this.write(`${PLAIN_MODES}\r\n\x1b[7m ${inert(text)} \x1b[m\r\n`);
    });
  }
}
