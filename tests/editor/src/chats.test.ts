// The extension: what belongs to a chat.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { claude, Session } from "../../agents/src/agents.js";
import { Chat } from "../../agents/src/chat.js";
import { isAlive, isStopped, until } from "../../agents/src/facts.js";
import type { Terminal } from "../../agents/src/scratch.js";
import { Editor } from "./editor.js";

const SERVER = `exec node -e 'http.createServer((_, reply) => reply.end("the shop")).listen({port}, "127.0.0.1")'`;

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
  await shop.openPanel();
  await shop.hasTabs("bash", "web · fix · shop", "watcher · fix · shop");

  await shop.menu("web", "Keep Running After Its Owner Ends");
  await shop.page.getByText("runs on until it ends").waitFor();
  owner.kill();
  await until("what was not kept is gone", () => !isAlive(watcher.pid));
  await shop.hasTabs("bash", "web · fix · shop");
  assert.ok(isAlive(web.pid));

  const [browserTab] = await Promise.all([shop.page.context().waitForEvent("page"), shop.menu("web", "Open Its Port")]);
  await browserTab.getByText("the shop").waitFor();
  await browserTab.close();

  await shop.menu("web", "Switch to Its Chat");
  await until("the chat is active", async () => (await user.threads()).find(({ id }) => id === "fix")?.active);
  await shop.command("termd: New Shell in the Active Chat");
  await shop.tab("shell").waitFor();
  await shop.shows(/shop[#$] /);
  await shop.enter("echo in $TERMD_TERMINAL");
  const [, shell = ""] = await shop.shows(/in (\d[a-z]{5})/);
  assert.equal((await user.terminal(shell)).thread_id, "fix");
});

test("Claude Code's server is a live tab, its prompt is answered, and what it leaves is stopped", async (t) => {
  const session = await Session.integrated(t, claude);
  const { user, model } = session;
  claude.allowShell(user, false);
  claude.guardMkdir(user);
  const editor = await Editor.start(t, {}, user);
  const folder = editor.project("shop");
  const serve =
    'require("http").createServer((it, reply) => reply.end(console.log("GET", it.url))).listen(5173, "127.0.0.1")';
  writeFileSync(join(folder, "dev.js"), serve);
  const [chat, shop] = [await Chat.open(session, folder), await editor.open("shop")];
  await shop.openPanel();
  await chat.say("Fix checkout");
  (await model.next()).reply(claude.background("node dev.js"));
  const asking = await model.next();
  await shop.tab("node dev").click();
  await shop.owner.getByText("shop · Fix checkout · node dev.js :5173").waitFor();
  await fetch("http://127.0.0.1:5173/cart");
  await shop.shows(/GET \/cart/);
  const { terminals } = await user.json<{ terminals: Terminal[] }>("ls");
  const { pid } = terminals.find(({ origin }) => origin === "adopted") ?? assert.fail("nothing is adopted");
  await shop.menu("node dev", "Pause");
  await until("it is frozen", () => isStopped(pid));
  await shop.menu("node dev", "Resume");

  asking.reply(claude.shell("mkdir made"));
  await shop.notification("mkdir made").getByRole("link", { name: "Allow…" }).click();
  await shop.press("Allow");
  await until("the command has run", () => existsSync(join(folder, "made")));
  const thinking = await model.next();
  await shop.status.click();
  await shop.rows.filter({ hasText: "working" }).click();
  await shop.choose("Interrupt");
  await until("the model call is aborted", () => thinking.isAborted);

  await chat.say("Sleep");
  (await model.next()).reply(claude.shell("setsid -f sleep 600"));
  await model.next();
  await user.termctl("signal", chat.terminal, "KILL");
  await shop.status.click();
  await shop.rows.filter({ hasText: "sleep 600" }).filter({ hasText: "left over" }).waitFor();
  await shop.choose("leftover");
  await shop.press("Stop");
  await until("it is gone", () => !user.leftovers().includes("sleep 600"));
});
