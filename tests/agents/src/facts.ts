// What the kernel says about processes, and waiting for a fact to hold.

import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

/** Long enough for an agent to start on a busy machine. Only a failing test waits this long. */
export const DEADLINE_MS = 60_000;

/** The probe's first result that is neither `undefined` nor `false`. */
export async function until<T>(
  fact: string,
  probe: () => T | false | undefined | Promise<T | false | undefined>,
): Promise<T> {
  const deadline = performance.now() + DEADLINE_MS;
  while (performance.now() < deadline) {
    const result = await probe();
    if (result !== undefined && result !== false) return result;
    await sleep(50);
  }
  throw new Error(`timed out waiting until ${fact}`);
}

/** A process's file, which is empty once the process is gone. */
function procFile(pid: number, name: string): string {
  try {
    return readFileSync(`/proc/${pid}/${name}`, "utf8");
  } catch {
    return "";
  }
}

export function isAlive(pid: number): boolean {
  return /^State:\s+[^ZX\s]/m.test(procFile(pid, "status"));
}

export function isStopped(pid: number): boolean {
  return /^State:\s+T/m.test(procFile(pid, "status"));
}

export function commandLine(pid: number): string {
  return procFile(pid, "cmdline").replaceAll("\0", " ").trim();
}

export function workingFolder(pid: number): string {
  try {
    return readlinkSync(`/proc/${pid}/cwd`);
  } catch {
    return "";
  }
}

export function allProcesses(): number[] {
  return readdirSync("/proc").map(Number).filter(Number.isInteger);
}

export function childrenOf(parent: number): number[] {
  return allProcesses().filter((pid) => procFile(pid, "status").includes(`\nPPid:\t${parent}\n`));
}

/** The live processes that have this `NAME=value` in their environment. */
export function processesWith(variable: string): number[] {
  return allProcesses().filter((pid) => procFile(pid, "environ").split("\0").includes(variable) && isAlive(pid));
}
