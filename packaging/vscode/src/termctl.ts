// Finding termctl, and through it the daemon.

import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import * as vscode from "vscode";

/** Without it, a daemon would ignore fields that the extension counts on. */
const FEATURE = "interventions";
const TIMEOUT_MS = 30_000;

export function findTermctl(): string {
  // Not the workspace's value, or opening a folder could run a program.
  const named = vscode.workspace.getConfiguration("termd").inspect<string>("path")?.globalValue;
  const setting = named?.replace(/^~(?=\/)/, homedir());
  const cargo = join(process.env.CARGO_HOME ?? join(homedir(), ".cargo"), "bin");
  const folders = [...(process.env.PATH ?? "").split(delimiter).filter(Boolean), cargo];
  const found = (setting ? [setting] : folders.map((folder) => join(folder, "termctl"))).find(existsSync);
  if (found) return found;
  throw new Error(
    setting
      ? `there is no ${setting}; correct the setting termd.path`
      : "termctl is not installed; install termd, or say where it is in the setting termd.path",
  );
}

export function termctl(...args: string[]): Promise<string> {
  return new Promise((resolve, reject) => {
    execFile(findTermctl(), args, { timeout: TIMEOUT_MS }, (error, output, said) => {
      if (error)
        reject(
          new Error(
            said
              .replace(/^error: /, "")
              .replace("\nhint:", ";")
              .trim() || error.message,
          ),
        );
      else resolve(output);
    });
  });
}

/** Starts the daemon if need be, and returns its socket. */
export async function startDaemon(): Promise<string> {
  await termctl("daemon", "start");
  const status = JSON.parse(await termctl("daemon", "status", "--json")) as { socket: string; features?: string[] };
  if (status.features?.includes(FEATURE)) return status.socket;
  throw new Error("the daemon is too old; install termd 0.3 or later, and run `termctl daemon restart`");
}
