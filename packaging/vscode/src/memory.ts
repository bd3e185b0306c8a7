// What a window knows that the daemon does not. The editor's own storage is saved too late for a quick reload.

import { createHash } from "node:crypto";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as vscode from "vscode";

/** A list that is kept for each workspace, or for all.
 *  Losing it costs only a hidden tab's return, so failures are ignored. */
export class Memory<Item> {
  private readonly path: string;

  constructor(
    private readonly folder: string,
    name: string,
    isShared = false,
  ) {
    const own = vscode.workspace.workspaceFile ?? vscode.workspace.workspaceFolders?.[0]?.uri;
    const workspace = isShared ? "" : own;
    this.path = join(folder, `${name}-${createHash("sha1").update(String(workspace)).digest("hex")}.json`);
  }

  read(): Item[] {
    try {
      return JSON.parse(readFileSync(this.path, "utf8")) as Item[];
    } catch {
      return [];
    }
  }

  write(items: Item[]): void {
    try {
      mkdirSync(this.folder, { recursive: true });
      writeFileSync(this.path, JSON.stringify(items));
    } catch (error) {
      console.warn(error);
    }
  }
}
