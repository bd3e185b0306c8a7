// Which of the daemon's terminals have a tab in this window.

import * as vscode from "vscode";

import type { Api } from "./api";
import { Attachment } from "./attachment";
import { colour, hasPty, label } from "./labels";
import { Memory } from "./memory";
import type { Entry, Model } from "./model";
import { Natives } from "./natives";

/** Each new tab is the active one for a moment. One that stays so for this long is being looked at. */
const GLANCE_MS = 250;
/** A terminal of some editor waits this long for a tab, in which a window learns whether it is its own. */
const CLAIM_MS = 500;

/** What the user has done with a terminal's tab. It outlasts a reload. */
type Choice = "seen" | "hidden";

export class Tabs implements vscode.Disposable {
  private readonly open = new Map<string, { tab: vscode.Terminal; attachment: Attachment }>();
  private readonly choices: Map<string, Choice>;
  private readonly memory: Memory<[string, Choice]>;
  private readonly natives: Natives;
  private readonly firstSeen = new Map<string, number>();
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChange = this.changed.event;
  private readonly subscriptions: { dispose(): unknown }[];
  private glance: NodeJS.Timeout | undefined;
  private claim: NodeJS.Timeout | undefined;

  constructor(
    private readonly api: Api,
    private readonly model: Model,
    storage: string,
  ) {
    const reconcile = this.reconcile.bind(this);
    this.memory = new Memory(storage, "choices");
    this.choices = new Map(this.memory.read());
    this.natives = new Natives(new Memory(storage, "natives"), reconcile);
    this.subscriptions = [
      this.natives,
      this.changed,
      model.onDidChange(reconcile),
      vscode.workspace.onDidChangeConfiguration(reconcile),
      vscode.window.onDidChangeActiveTerminal(this.noticeActive.bind(this)),
      vscode.window.onDidCloseTerminal(this.noticeClosed.bind(this)),
    ];
  }

  /** The terminal behind a tab, be that the extension's or the editor's own. */
  entryOf(tab: unknown): Entry | undefined {
    return tab ? this.model.entries.find((entry) => this.tabOf(entry) === tab) : undefined;
  }

  tabOf({ terminal }: Entry): vscode.Terminal | undefined {
    return this.open.get(terminal.id)?.tab ?? this.natives.tabOf(terminal);
  }

  reveal(entry: Entry): void {
    this.choose(entry.terminal.id, "seen");
    this.tabOf(entry)?.show();
    this.noticeActive();
  }

  private choose(id: string, choice: Choice): void {
    this.choices.set(id, choice);
    this.memory.write([...this.choices].filter(([id]) => this.model.entry(id)));
    this.reconcile();
  }

  private noticeActive(): void {
    clearTimeout(this.glance);
    this.glance = setTimeout(() => {
      for (const { tab, attachment } of this.open.values()) attachment.setActive(tab === vscode.window.activeTerminal);
    }, GLANCE_MS);
  }

  private noticeClosed(closed: vscode.Terminal): void {
    const [id] = [...this.open].find(([, { tab }]) => tab === closed) ?? [];
    // A reload closes every tab too.
    if (id === undefined || closed.exitStatus?.reason !== vscode.TerminalExitReason.User) return;
    this.open.delete(id);
    this.choose(id, "hidden");
  }

  /** Those that the user has looked at stay, and the first of the others fill the places that are left. */
  private wanted(): Entry[] {
    const eligible = this.model.entries.filter((entry) => {
      const { terminal } = entry;
      const isHidden = this.choices.get(terminal.id) === "hidden";
      return hasPty(entry) && !isHidden && !this.natives.covers(terminal) && !this.mayYetBeClaimed(entry);
    });
    const isSeen = (entry: Entry) => this.choices.get(entry.terminal.id) === "seen";
    let places = vscode.workspace.getConfiguration("termd").get("maxTabs", 8) - eligible.filter(isSeen).length;
    return eligible.filter((entry) => isSeen(entry) || places-- > 0);
  }

  private mayYetBeClaimed({ terminal }: Entry): boolean {
    if (!("vscode.pid" in terminal.labels)) return false;
    const since = this.firstSeen.get(terminal.id) ?? performance.now();
    this.firstSeen.set(terminal.id, since);
    if (performance.now() - since >= CLAIM_MS) return false;
    clearTimeout(this.claim);
    this.claim = setTimeout(this.reconcile.bind(this), CLAIM_MS);
    return true;
  }

  private reconcile(): void {
    if (!this.model.isConnected) return;
    this.natives.recheck();
    for (const id of this.firstSeen.keys()) if (!this.model.entry(id)) this.firstSeen.delete(id);
    const wanted = new Map(this.wanted().map((entry) => [entry.terminal.id, entry]));
    for (const [id, { tab, attachment }] of this.open) {
      const entry = this.model.entry(id);
      // While a shell of this window's is launching, the tabs of other windows' shells stay.
      if (wanted.has(id) || (entry && this.natives.covers(entry.terminal) && !this.natives.tabOf(entry.terminal)))
        continue;
      this.open.delete(id);
      attachment.close();
      tab.dispose();
    }
    for (const [id, entry] of wanted) {
      if (!this.open.has(id)) this.create(entry);
      this.open.get(id)?.attachment.rename(label(entry));
    }
    this.changed.fire();
  }

  private create(entry: Entry): void {
    const { id, workspace } = entry.terminal;
    const attachment = new Attachment(this.api, id, label(entry), () => {
      this.choose(id, "seen");
    });
    const tab = vscode.window.createTerminal({
      name: label(entry),
      pty: attachment,
      isTransient: true,
      location: vscode.TerminalLocation.Panel,
      iconPath: new vscode.ThemeIcon("server-process"),
      color: colour(workspace),
    });
    this.open.set(id, { tab, attachment });
    this.noticeActive();
  }

  dispose(): void {
    [this.glance, this.claim].forEach(clearTimeout);
    for (const subscription of this.subscriptions) subscription.dispose();
    for (const { tab } of this.open.values()) tab.dispose();
  }
}
