// code-server for one user, and its windows in a browser.

import { execFile, spawn } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { promisify } from "node:util";
import { type Browser, chromium, type Locator, type Page } from "playwright-core";

import { DEADLINE_MS, until } from "../../agents/src/facts.js";
import { Scratch, TERMCTL } from "../../agents/src/scratch.js";

const PREFIX = process.env.CODE_SERVER_PREFIX ?? "";
const [NODE, ENTRY] = [join(PREFIX, "bin/node"), join(PREFIX, "share/code-server/out/node/entry.js")];
const SETTINGS = {
  "terminal.integrated.gpuAcceleration": "off",
  "terminal.integrated.tabs.hideCondition": "never",
  "workbench.startupEditor": "none",
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "chat.disableAIFeatures": true,
  "git.enabled": false,
  "window.autoDetectColorScheme": true,
  "termd.path": TERMCTL,
};

export class Editor {
  private constructor(
    readonly user: Scratch,
    private readonly browser: Browser,
    private readonly url: string,
  ) {}

  static async start(t: TestContext, settings: object = {}, user = new Scratch(t)): Promise<Editor> {
    const data = join(user.home, ".local/share/code-server");
    mkdirSync(join(data, "User"), { recursive: true });
    writeFileSync(join(data, "User/settings.json"), JSON.stringify({ ...SETTINGS, ...settings }, null, 2));
    const options = { env: user.env, cwd: user.home };
    await promisify(execFile)(NODE, [ENTRY, "--install-extension", process.env.TERMD_VSIX ?? ""], options);
    const flags =
      "--bind-addr 127.0.0.1:0 --auth none --disable-telemetry --disable-update-check --disable-workspace-trust";
    const server = spawn(NODE, [ENTRY, ...flags.split(" ")], { ...options, stdio: ["ignore", "pipe", "ignore"] });
    let said = "";
    server.stdout.on("data", (text: Buffer) => (said += text.toString()));
    const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args: ["--disable-gpu"] });
    user.defer(async () => {
      const pages = process.env.TERMD_SCREENSHOTS ? browser.contexts().flatMap((context) => context.pages()) : [];
      for (const [index, page] of pages.entries()) {
        await page.screenshot({
          path: join(process.env.TERMD_SCREENSHOTS ?? "", `${t.name.slice(0, 12)}-${index}.png`),
        });
      }
      await browser.close();
      server.kill();
    });
    return new Editor(user, browser, await until("code-server listens", () => /http:\/\/127\S+/.exec(said)?.[0]));
  }

  project(name: string): string {
    mkdirSync(join(this.user.home, name, ".git"), { recursive: true });
    return join(this.user.home, name);
  }

  /** Starts a shell script in termd, and returns the terminal's id. */
  run(project: string, flags: string, script: string): Promise<string> {
    return this.user.termctl("run", "--cwd", this.project(project), ...flags.split(" "), "--", "sh", "-c", script);
  }

  async open(project: string, colorScheme: "dark" | "light" = "dark"): Promise<Window> {
    const page = await this.browser.newPage({ viewport: { width: 1440, height: 900 }, colorScheme });
    page.setDefaultTimeout(DEADLINE_MS);
    await page.goto(`${this.url}?folder=${this.project(project)}`);
    const window = new Window(page);
    await window.ready();
    return window;
  }
}

interface Row {
  /** It continues the row above. */
  isWrapped: boolean;
  translateToString(trim: boolean): string;
}

interface Xterm {
  cols: number;
  buffer: { active: { length: number; getLine(row: number): Row } };
}

export class Window {
  readonly status: Locator;
  /** Says whose the active tab is. */
  readonly owner: Locator;

  constructor(readonly page: Page) {
    this.status = page.locator('[id="termd.termd.termd"]');
    this.owner = page.locator('[id="termd.termd.owner"]');
  }

  /** The extension may start before the editor has reconnected to its terminals. Until then that drops commands. */
  async ready(): Promise<void> {
    await this.status.waitFor();
    await until("the editor has reconnected to its terminals", () =>
      this.page.evaluate(() => performance.getEntriesByName("code/terminal/didReconnect").length > 0),
    );
  }

  tab(text: string): Locator {
    return this.page.locator(".tabs-list .monaco-list-row", { hasText: text });
  }

  notification(text: string): Locator {
    return this.page.locator(".notification-toast", { hasText: text });
  }

  async hasTabs(...wanted: (string | RegExp)[]): Promise<void> {
    let tabs: string[] = [];
    const matches = (want: string | RegExp, tab = "") => (typeof want === "string" ? want === tab : want.test(tab));
    await until("the tabs are right", async () => {
      tabs = (await this.tab("").locator(".label-name").allInnerTexts()).map((text) => text.trim());
      return tabs.length === wanted.length && wanted.every((want, index) => matches(want, tabs[index]));
    }).catch(() => Promise.reject(new Error(`the tabs are ${JSON.stringify(tabs)}, not ${wanted.join(", ")}`)));
  }

  /** Types into the open list, and takes the line with this text. */
  async choose(text: string, prefix = ""): Promise<void> {
    await this.page.locator(".quick-input-box input").fill(prefix + text);
    await this.page.locator(".quick-input-list .monaco-list-row", { hasText: text }).first().click();
  }

  /** Fills in the box that has this prompt. */
  async answer(prompt: string, text: string, timeout = DEADLINE_MS): Promise<void> {
    await this.page.locator(".quick-input-message", { hasText: prompt }).waitFor({ timeout });
    await this.page.locator(".quick-input-box input").fill(text, { timeout });
    await this.page.keyboard.press("Enter");
  }

  async command(title: string): Promise<void> {
    await this.page.keyboard.press("F1");
    await this.choose(title, ">");
  }

  /** Opens the list of tasks. The editor drops that command in silence until it has reconnected to its terminals. */
  async listTasks(): Promise<void> {
    const list = this.page.getByPlaceholder("Select the task to run");
    await until("the list of tasks opens", async () => {
      if (await list.isVisible()) return true;
      await this.command("Tasks: Run Task");
      return list.waitFor({ timeout: 5000 }).then(
        () => true,
        () => false,
      );
    });
  }

  /** Loads the window again, waits for this count in the status bar, and shows the terminals. */
  async reload(count: string): Promise<void> {
    await this.page.reload();
    await this.ready();
    await this.status.getByText(count, { exact: true }).waitFor();
    // The editor does not always reopen its panel.
    await this.command("Terminal: Focus on Terminal View");
  }

  /** Opens the panel as a user does in a new window, and waits for the shell's prompt. */
  async openPanel(): Promise<void> {
    await this.page.keyboard.press("Control+Backquote");
    await this.shows(/[#$] $/m);
    // The editor gives no focus to a shell that had to wait for its list of profiles.
    await this.focusActiveTab();
  }

  /** The rows of the open list. */
  get rows(): Locator {
    return this.page.locator(".quick-input-list .monaco-list-row");
  }

  /** Returns all that the tab's menu offers, and leaves that open. */
  async offers(tab: string): Promise<string[]> {
    await this.tab(tab).click({ button: "right" });
    await this.page.getByRole("menuitem", { name: "termd…" }).click({ delay: 200 });
    await this.rows.first().waitFor();
    return this.rows.locator(".label-name").allInnerTexts();
  }

  async menu(tab: string, item: string): Promise<void> {
    await this.offers(tab);
    await this.page.locator(".quick-input-box input").fill(item);
    await this.rows.locator(".label-name", { hasText: new RegExp(`^${item}$`) }).click();
  }

  async press(button: string): Promise<void> {
    await this.page.getByRole("button", { name: button, exact: true }).click();
  }

  private focusActiveTab(): Promise<void> {
    return this.page.locator(".terminal-wrapper.active .xterm-helper-textarea").first().focus();
  }

  async enter(line: string): Promise<void> {
    await this.focusActiveTab();
    await this.page.keyboard.type(`${line}\n`);
  }

  /** The active terminal's text, with its scrollback. A line that wraps is one line. */
  text(): Promise<string> {
    return this.page.locator(".terminal-wrapper.active").evaluate((wrapper: object) => {
      const active = (wrapper as { xterm?: Xterm }).xterm?.buffer.active;
      if (!active) return "";
      const rows = Array.from({ length: active.length }, (_, row) => active.getLine(row));
      return rows
        .map((row, index) => (index === 0 || row.isWrapped ? "" : "\n") + row.translateToString(true))
        .join("");
    });
  }

  columns(): Promise<number> {
    return this.page
      .locator(".terminal-wrapper.active")
      .evaluate((wrapper: object) => (wrapper as { xterm: Xterm }).xterm.cols);
  }

  async shows(pattern: RegExp): Promise<RegExpExecArray> {
    return until("it shows", async () => pattern.exec(await this.text()) ?? false).catch(async () =>
      Promise.reject(new Error(`${pattern.source} is not in:\n${(await this.text()).slice(-2000)}`)),
    );
  }
}
