// The tests' side of server.ts.

import assert from "node:assert/strict";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { DEADLINE_MS, isAlive, until } from "./facts.js";

export const SERVER = `node '${join(import.meta.dirname, "server.js")}'`;

/** The arguments of `start_terminal` for a server. */
export function serve(name: string): Record<string, unknown> {
  return { command: SERVER, name, ready_text: "helper=\\d+ ready" };
}

export class Web {
  private readonly port: number;
  private readonly pids: number[];

  /** From any text that holds the server's first line. */
  constructor(output: string) {
    const [, port, ...pids] =
      /port=(\d+) pid=(\d+) helper=(\d+)/.exec(output) ?? assert.fail(`no server started: ${output}`);
    this.port = Number(port);
    this.pids = pids.map(Number);
  }

  /** Makes a request, and returns how many this process has served. */
  async hit(): Promise<number> {
    const response = await fetch(`http://127.0.0.1:${this.port}/`, { signal: AbortSignal.timeout(DEADLINE_MS) });
    return Number(await response.text());
  }

  /** Shows that the server lives and does not answer. The request stays pending until it thaws. */
  async assertFrozen(): Promise<{ pending: Promise<number> }> {
    const pending = this.hit();
    assert.equal(await Promise.race([pending, sleep(1000, "silent")]), "silent");
    assert(this.pids.every(isAlive));
    return { pending };
  }

  get isGone(): boolean {
    return !this.pids.some(isAlive);
  }

  async ends(): Promise<void> {
    await until("the server and its helper are gone", () => this.isGone);
  }
}
