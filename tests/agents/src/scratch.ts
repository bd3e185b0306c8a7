// A user of one test's own: a home folder, a project and a termd instance.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import type { TestContext } from "node:test";
import { promisify } from "node:util";

import { commandLine, DEADLINE_MS, processesWith, until } from "./facts.js";

export interface Terminal {
  id: string;
  name: string | null;
  thread_id: string | null;
  turn_id: string | null;
  state: string;
  end_reason: string | null;
  pid: number;
  origin: string;
  command: string[];
  ports: number[];
  exit_code: number | null;
}

export interface Thread {
  id: string;
  title: string | null;
  parent_id: string | null;
  agent: string | null;
  status: string;
  paused: boolean;
  active: boolean;
  host_terminal_id: string | null;
  failure: string | null;
  agent_gone: boolean;
  interrupting: boolean;
}

export interface Brief {
  thread: Thread;
  children: Thread[];
  questions: { id: string; text: string; options: string[]; answer_in_agent: boolean }[];
  turns: { id: string; prompt: string; state: string; notes: { kind: string; text: string }[] }[];
}

assert(process.env.TERMD_BIN, "TERMD_BIN must name the folder that holds termctl");
export const TERMCTL = resolve(process.env.TERMD_BIN, "termctl");

export class Scratch {
  // Not TMPDIR, which may be too long for a socket's path.
  readonly root = realpathSync(mkdtempSync("/tmp/termd-agents-"));
  readonly home = join(this.root, "home");
  readonly project = join(this.root, "project");
  /** The whole environment of what the test starts. Nothing of the real user's is in it. */
  readonly env: Record<string, string> = {
    PATH: `${dirname(process.execPath)}:/usr/bin:/bin`,
    HOME: this.home,
    SHELL: "/bin/bash",
    LANG: "C.UTF-8",
    TMPDIR: join(this.root, "tmp"),
    TERMD_HOME: join(this.root, "termd"),
  };
  private readonly cleanups: (() => unknown)[] = [];

  constructor(t: TestContext) {
    for (const folder of [this.home, this.project, join(this.root, "tmp")]) mkdirSync(folder);
    t.after(() => this.remove());
  }

  /** Runs when the test is over, before the daemon is stopped. */
  defer(cleanup: () => unknown): void {
    this.cleanups.unshift(cleanup);
  }

  async termctl(...args: string[]): Promise<string> {
    const options = { cwd: this.project, env: this.env, timeout: DEADLINE_MS };
    return (await promisify(execFile)(TERMCTL, args, options)).stdout.trim();
  }

  /** The exit code of a command that may fail. */
  code(...args: string[]): Promise<number> {
    return this.termctl(...args).then(
      () => 0,
      (error: unknown) => (error as { code: number }).code,
    );
  }

  /** The first thread that an agent has reported, as it is now. */
  chat(): Promise<Thread> {
    return until("the agent reports", async () => (await this.threads())[0]);
  }

  async json<T>(...args: string[]): Promise<T> {
    return JSON.parse(await this.termctl("--json", ...args)) as T;
  }

  async terminal(name: string): Promise<Terminal> {
    return (await this.json<{ terminal: Terminal }>("show", name)).terminal;
  }

  async threads(): Promise<Thread[]> {
    return (await this.json<{ threads: Thread[] }>("thread", "ls")).threads;
  }

  brief(thread: string): Promise<Brief> {
    return this.json("thread", "show", thread);
  }

  /** All that descends from this test, however it detached itself: only they have this home folder. */
  processes(): number[] {
    return processesWith(`HOME=${this.home}`);
  }

  /** The command lines of those processes, apart from termd's own. */
  leftovers(): string[] {
    return this.processes()
      .map(commandLine)
      .filter((line) => !/^(\S*\/)?termd(-keeper)?( |$)/.test(line));
  }

  private async remove(): Promise<void> {
    try {
      for (const cleanup of this.cleanups) await cleanup();
      await this.termctl("stop", "--all", "--force");
      await this.termctl("daemon", "stop");
    } finally {
      await until("the test's processes are gone", () => this.processes().map(kill).length === 0);
      rmSync(this.root, { recursive: true });
    }
  }
}

function kill(pid: number): void {
  try {
    process.kill(pid, "SIGKILL");
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ESRCH") throw error;
  }
}
