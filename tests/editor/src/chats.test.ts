// The extension: what belongs to a chat.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { openSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { isAlive, until } from "../../agents/src/facts.js";
import { TERMCTL } from "../../agents/src/scratch.js";
import { Editor } from "./editor.js";

const SERVER = `exec node -e 'http.createServer((_, reply) => reply.end("the shop")).listen({port}, "127.0.0.1")'`;

/** Runs a command as Codex's shell tool does, with this process as the agent. Returns its pid. */
function runAsAgent({ user }: Editor, cwd: string, command: string): number {
  const call = { tool_name: "Bash", tool_use_id: "call", tool_input: { command } };
  for (const event of [{ hook_event_name: "SessionStart" }, { hook_event_name: "PreToolUse", ...call }]) {
    const input = JSON.stringify({ session_id: "chat", cwd, ...event });
    execFileSync(TERMCTL, ["hook", "codex"], { cwd, env: user.env, input });
  }
  const env = { ...user.env, CODEX_THREAD_ID: "chat", CODEX_SESSION_ID: "chat", CODEX_TOOL_CALL_ID: "call" };
  const output = openSync(join(user.root, "output"), "w");
  const { pid } = spawn("sh", ["-c", command], { cwd, env, detached: true, stdio: ["ignore", output, output] });
  assert.ok(pid);
  return pid;
}

test("a server is kept and its port opened, and a new shell joins the chat switched to", async (t) => {
  const editor = await Editor.start(t);
  const { user } = editor;
  const owner = spawn("sleep", ["600"], { env: user.env });
  const owned = `--thread fix --owner-pid ${String(owner.pid)}`;
  const web = await user.terminal(await editor.run("shop", `--name web --auto-port ${owned}`, SERVER));
  const watcher = await user.terminal(await editor.run("shop", `--name watcher ${owned}`, "cat"));
  await user.termctl("thread", "new", "theme", "--workspace", editor.project("shop"));
  await user.termctl("thread", "activate", "theme");
  const shop = await editor.open("shop");
  await shop.command("View: Toggle Terminal");
  await shop.hasTabs("shop · fix · web", "shop · fix · watcher");

  await shop.menu("web", "Keep Running After Its Owner Ends");
  await shop.page.getByText("runs on until it ends").waitFor();
  owner.kill();
  await until("what was not kept is gone", () => !isAlive(watcher.pid));
  await shop.hasTabs("shop · fix · web");
  assert.ok(isAlive(web.pid));

  const [browserTab] = await Promise.all([shop.page.context().waitForEvent("page"), shop.menu("web", "Open Its Port")]);
  await browserTab.getByText("the shop").waitFor();
  await browserTab.close();

  await shop.menu("web", "Switch Chat");
  await until("the chat is active", async () => (await user.threads()).find(({ id }) => id === "fix")?.active);
  await shop.command("termd: New Shell in the Active Chat");
  await shop.shows(/shop[#$] /);
  await shop.enter("echo in $TERMD_TERMINAL");
  const [, shell = ""] = await shop.shows(/in (\d[a-z]{5})/);
  assert.equal((await user.terminal(shell)).thread_id, "fix");
});

test("an agent's own command is listed, opens as its log, and can be stopped", async (t) => {
  const editor = await Editor.start(t);
  const shop = await editor.open("shop");
  await shop.status.getByText("0", { exact: true }).waitFor();
  const pid = runAsAgent(editor, editor.project("shop"), "echo port $((8000 + 80)); exec sleep 600");
  await shop.status.click();
  await shop.choose("echo port");
  await shop.page.locator(".view-line", { hasText: "8080" }).waitFor();

  await shop.command("termd: Stop");
  await shop.choose("echo port");
  await shop.page.getByRole("button", { name: "Stop", exact: true }).click();
  await until("it is gone", () => !isAlive(pid));
});
