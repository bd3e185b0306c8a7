// The editor's own terminals and tasks, after `integrate vscode`.

import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { userInfo } from "node:os";
import { join } from "node:path";
import { test } from "node:test";

import { isAlive, until } from "../../agents/src/facts.js";
import type { Terminal } from "../../agents/src/scratch.js";
import { Editor } from "./editor.js";

async function live({ user }: Editor): Promise<Terminal[]> {
  return (await user.json<{ terminals: Terminal[] }>("ls")).terminals;
}

test("a shell runs in termd as it would without, once in its own window and once in another", async (t) => {
  const editor = await Editor.start(t, { "terminal.integrated.confirmOnKill": "always" });
  await editor.user.termctl("thread", "new", "fix", "--title", "Fix checkout", "--workspace", editor.project("shop"));
  await editor.user.termctl("thread", "activate", "fix");
  const shop = await editor.open("shop");
  await shop.notification("Run this editor's terminals").getByRole("button", { name: "Set Up" }).click();
  await Promise.all([
    shop.page.waitForEvent("load"),
    shop.notification("After a reload").getByRole("button", { name: "Reload" }).click(),
  ]);
  await shop.ready();
  await shop.command("Terminal: Create New Terminal");
  await shop.shows(/shop[#$] /);
  await shop.enter("echo pid=$$.; false");
  const pid = Number((await shop.shows(/pid=(\d+)\./))[1]);
  await shop.page.locator(".terminal-command-decoration.error").first().waitFor();
  assert.deepEqual(
    (await live(editor)).map((it) => [it.pid, it.thread_id]),
    [[pid, "fix"]],
  );
  await shop.hasTabs("bash");

  const blog = await editor.open("blog");
  await blog.status.getByText("1 ▾1").waitFor();
  await blog.openPanel();
  await blog.hasTabs("bash", /^bash.*Fix checkout/);
  await blog.tab("Fix checkout").click();
  await blog.shows(/pid=\d+\./);
  await blog.tab("bash").first().click();
  await blog.enter("exit");
  await blog.page.close();

  await shop.reload("1");
  await shop.hasTabs("bash");
  await shop.shows(/pid=\d+\./);
  writeFileSync(join(editor.project("shop"), "notes.txt"), "opened from the shell");
  await shop.enter("code-server notes.txt; sleep 600");
  await shop.page.getByText("opened from the shell").waitFor();
  await shop.page.waitForTimeout(6000);
  await shop.command("Terminal: Kill the Active Terminal Instance");
  await shop.page.getByRole("button", { name: "Terminate" }).click();
  await until("the shell is gone", () => !isAlive(pid));
  assert.equal(await shop.notification("exit code").count(), 0);
});

test("tasks have their exit codes and problems, and zsh and fish their integration", async (t) => {
  const editor = await Editor.start(t);
  await editor.user.termctl("integrate", "vscode");
  const command = 'echo "main.c:3:1: error: in $TERMD_TERMINAL"; exit 7';
  const pattern = {
    // The editor's own messages quote the command, and are sometimes matched too.
    regexp: "^(main\\.c):(\\d+):(\\d+): (error): (.*)$",
    file: 1,
    line: 2,
    column: 3,
    severity: 4,
    message: 5,
  };
  const tasks = [
    { label: "compile", type: "shell", command, problemMatcher: { owner: "c", pattern } },
    { label: "serve", type: "shell", command: "echo serving; sleep 600", problemMatcher: [] },
  ];
  mkdirSync(join(editor.project("shop"), ".vscode"));
  writeFileSync(join(editor.project("shop"), ".vscode/tasks.json"), JSON.stringify({ version: "2.0.0", tasks }));
  const shop = await editor.open("shop");
  await shop.listTasks();
  await shop.choose("compile");
  await shop.shows(/^main\.c:3:1: error: in \d[a-z]{5}$[^]*exit code: 7/m);
  await shop.page.locator('[id="status.problems"] [aria-label*="Errors: 1"]').waitFor();

  await shop.listTasks();
  await shop.choose("serve");
  await shop.shows(/^serving/m);

  writeFileSync(join(editor.user.home, ".zshrc"), "");
  // The editor gives no integration to the zsh for which it has to make this folder.
  mkdirSync(join(editor.user.root, `tmp/${userInfo().username}-code-server-zsh`));
  for (const shell of ["zsh", "fish"]) {
    await shop.command("Create New Terminal (With Profile)");
    await shop.choose(`${shell} (termd)`);
    await shop.tab(shell).waitFor();
    await shop.shows(/[#%>] $/m);
    await shop.enter(`echo ${shell} in $TERMD_TERMINAL; false`);
    await shop.shows(new RegExp(`${shell} in \\d[a-z]{5}`));
    await shop.page.locator(".terminal-wrapper.active .terminal-command-decoration.error").first().waitFor();
  }
  await shop.hasTabs("serve", "zsh", "fish");
});
