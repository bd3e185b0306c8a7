// Which of the daemon's terminals have a tab in this window.
//
// When a tab closes, the editor gives its focus to a neighbour. So a tab that has been looked at is closed only by the user.

import * as vscode from "vscode";

import type { GetResponse__Output } from "../generated/termd/v1/GetResponse";
import { type Api, call } from "./api";
import { Attachment } from "./attachment";
import { isAdopted, isEditors, label } from "./labels";
import { Memory } from "./memory";
import type { Entry, Model } from "./model";
import { Natives } from "./natives";
import { Palette } from "./palette";
import { rearrange, successorOf, withinLimit } from "./rules";

/** Each new tab is the active one for a moment. One that stays so for this long is being looked at. */
const GLANCE_MS = 250;
/** A terminal of some editor waits this long for a tab, in which a window learns whether it is its own. */
const CLAIM_MS = 500;
/** An agent's command that listens on no port counts as a server once it has run this long. */
const SERVER_MS = 10_000;
/** A tab that becomes the active one this close to another's end was not chosen. */
const HANDOVER_MS = 300;

/** What the user has done with a terminal's tab. It outlasts a reload. */
type Choice = "seen" | "hidden";

export class Tabs implements vscode.Disposable {
  /** In the order of the editor's list. */
  private readonly open = new Map<vscode.Terminal, Attachment>();
  private readonly choices: Map<string, Choice>;
  private readonly memory: Memory<[string, Choice]>;
  private readonly natives: Natives;
  private readonly palette: Palette;
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChange = this.changed.event;
  private readonly hidden = new vscode.EventEmitter<Entry>();
  /** Fires when the user closes the tab of a terminal that runs on. */
  readonly onDidHide = this.hidden.event;
  private readonly subscriptions: { dispose(): unknown }[];
  private glance: NodeJS.Timeout | undefined;
  private recheck: NodeJS.Timeout | undefined;
  private active = { tab: vscode.window.activeTerminal, before: undefined as vscode.Terminal | undefined, since: 0 };
  private activeClosedAt = -Infinity;

  constructor(
    private readonly api: Api,
    private readonly model: Model,
    storage: string,
  ) {
    const reconcile = this.reconcile.bind(this);
    this.memory = new Memory(storage, "choices");
    this.choices = new Map(this.memory.read());
    this.natives = new Natives(new Memory(storage, "natives"), reconcile);
    this.palette = new Palette(storage);
    this.subscriptions = [
      ...[this.natives, this.changed, this.hidden],
      model.onDidChange(reconcile),
      vscode.workspace.onDidChangeConfiguration(reconcile),
      vscode.window.onDidChangeActiveTerminal(this.noticeActive.bind(this)),
      vscode.window.onDidCloseTerminal(this.noticeClosed.bind(this)),
    ];
  }

  /** The terminal behind a tab, be that the extension's or the editor's own. */
  entryOf(tab: unknown): Entry | undefined {
    const isItsOwn = ({ terminal }: Entry) => tab !== undefined && this.natives.tabOf(terminal) === tab;
    return this.open.get(tab as vscode.Terminal)?.entry ?? this.model.entries.find(isItsOwn);
  }

  tabOf({ terminal }: Entry): vscode.Terminal | undefined {
    return (
      [...this.open].find(([, { entry }]) => entry.terminal.id === terminal.id)?.[0] ?? this.natives.tabOf(terminal)
    );
  }

  reveal(entry: Entry): void {
    const tab = this.tabOf(entry) ?? this.create(entry);
    this.open.get(tab)?.guard(false);
    tab.show();
    this.choose(entry, "seen");
    this.awaitGlance();
  }

  /** Has the old terminal's tab go on with the new one. */
  handOver(old: Entry, successor: Entry): void {
    const [attachment, rival] = [old, successor]
      .map((entry) => this.tabOf(entry))
      .map((tab) => tab && this.open.get(tab));
    if (!attachment || attachment === rival || rival?.isUntouched === false) return;
    for (const [tab, other] of this.open) if (other === rival) this.close(tab);
    if (this.choices.get(old.terminal.id) === "seen") this.remember(successor, "seen");
    attachment.update(successor);
  }

  private remember({ terminal }: Entry, choice: Choice): void {
    this.choices.set(terminal.id, choice);
    this.memory.write([...this.choices].filter(([id]) => this.model.isLive(id)));
  }

  private choose(entry: Entry, choice: Choice): void {
    this.remember(entry, choice);
    this.reconcile();
  }

  private noticeActive(tab: vscode.Terminal | undefined): void {
    this.active = { tab, before: this.active.tab, since: performance.now() };
    if (tab) this.open.get(tab)?.guard(performance.now() - this.activeClosedAt < HANDOVER_MS);
    this.awaitGlance();
    this.changed.fire();
  }

  private awaitGlance(): void {
    clearTimeout(this.glance);
    this.glance = setTimeout(() => {
      for (const [tab, attachment] of this.open) attachment.setActive(tab === vscode.window.activeTerminal);
    }, GLANCE_MS);
  }

  private noticeClosed(closed: vscode.Terminal): void {
    // The editor tells of the end and of the new active tab in either order.
    const { tab, before, since } = this.active;
    if (closed === tab) this.activeClosedAt = performance.now();
    else if (tab && closed === before && performance.now() - since < HANDOVER_MS) this.open.get(tab)?.guard(true);

    const [entry, isOurs] = [this.entryOf(closed), this.open.delete(closed)];
    this.natives.forget(closed);
    // A reload closes every tab too.
    if (closed.exitStatus?.reason === vscode.TerminalExitReason.Shutdown) return;
    if (entry && (!isOurs || closed.exitStatus?.reason === vscode.TerminalExitReason.User)) {
      this.remember(entry, "hidden");
      if (isOurs && !entry.terminal.endedAt) this.hidden.fire(entry);
    }
    this.reconcile();
  }

  /** The live terminals that are to have tabs. This project's always have room, and others fill what is left. */
  private wanted(): Entry[] {
    // Only a window with no tab at all opens the user's own shell at Ctrl+`.
    const isInUse = (tab: vscode.Terminal) => !("pty" in tab.creationOptions) || this.isFixed(tab);
    if (!vscode.window.terminals.some(isInUse)) return [];
    const eligible = this.model.entries.filter((entry) => {
      const { id, orphaned } = entry.terminal;
      if (this.choices.has(id)) return this.choices.get(id) === "seen" && !this.natives.tabOf(entry.terminal);
      return orphaned !== "ORPHANED_WINDOW" && !this.natives.covers(entry.terminal) && !this.isTooNew(entry);
    });
    const isSeen = (entry: Entry) => this.choices.has(entry.terminal.id);
    const isOwn = (entry: Entry) => entry.terminal.workspace === this.model.workspace;
    const most = vscode.workspace.getConfiguration("termd").get("maxTabs", 8);
    return withinLimit(eligible, most, isSeen, isOwn);
  }

  private isTooNew(entry: Entry): boolean {
    const { startedAt, ports } = entry.terminal;
    const wait = isEditors(entry) ? CLAIM_MS : isAdopted(entry) && ports.length === 0 ? SERVER_MS : 0;
    const age = Date.now() - (startedAt ? Number(startedAt.seconds) * 1000 + startedAt.nanos / 1e6 : 0);
    if (age < 0 || age >= wait) return false;
    clearTimeout(this.recheck);
    this.recheck = setTimeout(this.reconcile.bind(this), CLAIM_MS);
    return true;
  }

  /** Whether the tab stays where it is: the user has looked at it, or has yet to see how its terminal failed. */
  private isFixed(tab: vscode.Terminal | undefined): boolean {
    const attachment = tab && this.open.get(tab);
    if (!attachment) return false;
    const { id, failed, beingReplaced } = attachment.entry.terminal;
    const isRevealed = this.choices.get(id) === "seen" && tab === vscode.window.activeTerminal;
    return !attachment.isUntouched || isRevealed || failed || beingReplaced;
  }

  private reconcile(): void {
    if (!this.model.isConnected) return;
    this.natives.recheck();
    for (const attachment of [...this.open.values()]) this.bringUpToDate(attachment);

    const wanted = this.wanted().filter((entry) => !this.isFixed(this.tabOf(entry)));
    const movable = [...this.open].filter(([tab]) => !this.isFixed(tab));
    const { close, open } = rearrange(
      movable.map(([, { entry }]) => entry.terminal.id),
      wanted.map(({ terminal }) => terminal.id),
    );
    for (const [tab, { entry }] of movable) if (close.includes(entry.terminal.id)) this.close(tab);
    for (const entry of wanted) if (open.includes(entry.terminal.id)) this.create(entry);
    const ended = [...this.open.values()].map(({ entry }) => entry).filter(({ terminal }) => terminal.endedAt);
    for (const attachment of this.open.values())
      attachment.rename(label(attachment.entry, [...this.model.entries, ...ended]));
    this.changed.fire();
  }

  private bringUpToDate(attachment: Attachment): void {
    const { terminal } = attachment.entry;
    const entry = this.model.entry(terminal.id);
    if (entry) attachment.update(entry);
    else if (!terminal.endedAt && !this.model.isLive(terminal.id)) void this.learnEnd(terminal.id);
    const successor = entry?.terminal.endedAt
      ? successorOf(entry, [...this.model.entries, ...this.model.ended.values()])
      : undefined;
    if (entry && successor) this.handOver(entry, successor);
  }

  /** It has ended while this window heard nothing of the daemon. */
  private async learnEnd(terminal: string): Promise<void> {
    const reply = await call<GetResponse__Output>((done) => this.api.terminals.get({ terminal }, done)).catch(
      () => undefined,
    );
    if (!reply?.terminal?.endedAt) return;
    this.model.noteEnded(reply.terminal);
    this.reconcile();
  }

  private create(entry: Entry): vscode.Terminal {
    const name = label(entry, this.model.entries);
    const attachment: Attachment = new Attachment(this.api, this.model, entry, name, () => {
      this.choose(attachment.entry, "seen");
    });
    const look = this.palette.of(entry, this.model.entries);
    const location = vscode.TerminalLocation.Panel;
    const tab = vscode.window.createTerminal({ name, pty: attachment, isTransient: true, location, ...look });
    this.open.set(tab, attachment);
    this.awaitGlance();
    return tab;
  }

  private close(tab: vscode.Terminal): void {
    this.open.get(tab)?.close();
    this.open.delete(tab);
    tab.dispose();
  }

  dispose(): void {
    [this.glance, this.recheck].forEach(clearTimeout);
    for (const subscription of this.subscriptions) subscription.dispose();
    for (const tab of this.open.keys()) tab.dispose();
  }
}
