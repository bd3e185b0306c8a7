// One user's time with one agent, which runs in a termd terminal.

import assert from "node:assert/strict";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { until } from "../facts.js";
import { type Exchange, Model } from "../model.js";
import { type Brief, Scratch, TERMCTL, type Thread } from "../scratch.js";
import { type Agent, configure } from "./agents.js";

/** Long enough for an agent that is not held to take its next step. */
const QUIET_MS = 3000;
/** Long enough for an agent to act on a key that it has taken. */
const RETYPE_MS = 5000;
const ESCAPE_GAP_MS = 250;

export class Visit {
  readonly user: Scratch;
  readonly model: Model;
  terminal = "";

  constructor(
    t: TestContext,
    readonly agent: Agent,
  ) {
    assert.deepEqual(Object.keys(networkInterfaces()), ["lo"], "a real agent runs only where there is no network");
    this.user = new Scratch(t);
    this.model = new Model(agent.protocol);
    // A daemon, with no redirection in the model's own line, which some agents would ask about.
    const server = [
      `setsid node ${join(import.meta.dirname, "../server.js")} "$1" </dev/null >"$1.log" 2>&1 &`,
      'until grep -qs ready "$1.log"; do sleep 0.1; done',
    ].join("\n");
    writeFileSync(join(this.user.root, "serve"), `#!/bin/sh\n${server}\n`, { mode: 0o755 });
    const kept = `#!/bin/sh\nexec ${TERMCTL} run --name "$1" -- sleep 600\n`;
    writeFileSync(join(this.user.root, "keep-up"), kept, { mode: 0o755 });
    this.user.env.PATH = `${this.user.root}:${this.user.env.PATH ?? ""}`;
    this.user.env.TERMD_RECORD = join(this.user.root, "events.jsonl");
    this.user.defer(() => {
      this.model.close();
    });
  }

  /** Saves the agent's events without what is long, and of no concern to a profile. */
  saveRecording(folder: string): void {
    const events = readFileSync(join(this.user.root, "events.jsonl"), "utf8").replaceAll(this.user.root, "/scratch");
    const isDropped = (key: string) =>
      [
        "llm_request",
        "tool_response",
        "tool_result",
        "timestamp",
        "transcript_path",
        "agent_transcript_path",
        "mcp_context",
      ].includes(key);
    const shorten = (line: string) =>
      JSON.stringify(JSON.parse(line), (key, value: unknown) => (isDropped(key) ? undefined : value));
    writeFileSync(join(folder, `${this.agent.name}.jsonl`), events.trim().split("\n").map(shorten).join("\n") + "\n");
  }

  async configure(): Promise<Map<string, string>> {
    return configure(this.agent, this.user, await this.model.listen());
  }

  async open(...flags: string[]): Promise<void> {
    this.terminal = await this.user.termctl("run", "--size", "120x40", "--", ...this.agent.command, ...flags);
    await this.shows(this.agent.isReady);
  }

  screen(): Promise<string> {
    return this.user.termctl("screen", this.terminal);
  }

  async shows(pattern: RegExp): Promise<void> {
    await until(`the agent shows ${pattern.source}`, async () => pattern.test(await this.screen()));
  }

  async press(key: string): Promise<void> {
    await this.user.termctl("send", this.terminal, "--key", key);
  }

  /** A busy agent can take an Enter for a part of a paste, so it is pressed until it has had its effect. */
  async enter(text: string, isTaken: () => boolean | Promise<boolean>): Promise<void> {
    await this.press("C-u");
    await this.user.termctl("send", this.terminal, text);
    await this.shows(new RegExp(text));
    await until(`the agent takes "${text}"`, async () => {
      await sleep(700);
      if (await isTaken()) return true;
      await this.press("Enter");
      return false;
    });
  }

  /**
   * Ends the turn as a user does. Copilot heeds a second Escape only if it reads it apart from the first and within
   * half a second, which a busy machine can spoil either way. A user then tries again.
   */
  async escape(isTaken: () => boolean): Promise<void> {
    let pressedAt = -Infinity;
    await until("the agent takes the Escape", async () => {
      if (isTaken()) return true;
      if (performance.now() - pressedAt < RETYPE_MS) return false;
      // The second does not wait for the first, so the time that termctl takes to start is no part of the gap.
      const delays = Array.from({ length: this.agent.escapes }, (_, count) => count * ESCAPE_GAP_MS);
      await Promise.all(delays.map((delay) => sleep(delay).then(() => this.press("Escape"))));
      pressedAt = performance.now();
      return false;
    });
  }

  async prompt(text: string): Promise<Exchange> {
    await this.enter(text, () => this.model.unanswered.length > 0);
    return this.model.next();
  }

  async brief(): Promise<Brief> {
    return this.user.brief((await this.user.chat()).id);
  }

  becomes(status: string): Promise<Thread> {
    return until(`the chat is ${status}`, async () => {
      const chat = await this.user.chat();
      return chat.status === status && chat;
    });
  }

  has(file: string): boolean {
    return existsSync(join(this.user.project, file));
  }

  runs(command: string): boolean {
    return this.user.leftovers().includes(command);
  }

  async staysQuiet(): Promise<void> {
    await sleep(QUIET_MS);
    assert.equal(this.model.unanswered.length, 0, "the agent has asked its model");
  }
}
