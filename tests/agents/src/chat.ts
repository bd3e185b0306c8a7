// An agent's interactive screen, in a termd terminal.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import type { Session } from "./agents.js";
import { until } from "./facts.js";

export class Chat {
  private constructor(
    private readonly session: Session,
    /** The terminal's id. */
    readonly terminal: string,
  ) {}

  static async open(session: Session, folder = session.user.project): Promise<Chat> {
    const { agent, user } = session;
    if (!session.welcomed.has(folder)) agent.welcome(user, folder);
    const command = ["--cwd", folder, "--size", "120x40", "--", process.execPath, agent.program];
    const chat = new Chat(session, await user.termctl("run", ...command));
    user.defer(async () => {
      session.output += await chat.screen().catch(() => "");
    });
    if (agent.name === "codex" && session.welcomed.size === 0) await chat.trustHooks();
    session.welcomed.add(folder);
    await chat.shows(agent.isReady);
    return chat;
  }

  screen(): Promise<string> {
    return this.session.user.termctl("screen", this.terminal);
  }

  async shows(pattern: RegExp): Promise<void> {
    await until("it is shown", async () => pattern.test(await this.screen())).catch(async () =>
      assert.fail(`the agent does not show ${pattern.source}:\n${await this.screen()}`),
    );
  }

  async press(key: string): Promise<void> {
    await this.session.user.termctl("send", this.terminal, "--key", key);
  }

  async say(text: string): Promise<void> {
    await this.session.user.termctl("send", this.terminal, text, "--enter");
  }

  /** Waits until Codex's own record has this many ends of turns. It writes one only after the hooks have run. */
  async hasCompleted(turns: number): Promise<void> {
    const folder = join(this.session.user.home, "codex/sessions");
    await until(`codex has completed ${turns}`, () => {
      const files = readdirSync(folder, { recursive: true, encoding: "utf8" }).filter((it) => it.endsWith(".jsonl"));
      const record = files.map((file) => readFileSync(join(folder, file), "utf8")).join("");
      return record.match(/"type":"task_complete"/g)?.length === turns;
    });
  }

  private async trustHooks(): Promise<void> {
    await this.shows(/Trust all and continue/);
    // A key that arrives as this prompt opens can be lost, so the choice is steered by what the screen shows.
    await until("the second choice is selected", async () => {
      const shown = await this.screen();
      if (shown.includes("› 2. Trust all")) return true;
      await this.press(shown.includes("› 3.") ? "Up" : "Down");
      await sleep(1000);
      return false;
    });
    await this.press("Enter");
  }
}
