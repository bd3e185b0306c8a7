// The extension: where keys go, and what is left to see of a failure.

import assert from "node:assert/strict";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { isAlive, until } from "../../agents/src/facts.js";
import { Editor } from "./editor.js";

/** It notes every key in a file, Ctrl-C too. */
const WITNESS = "stty raw; echo listening; exec cat > keys";

test("no key reaches another terminal than the one that it was typed into", async (t) => {
  const editor = await Editor.start(t);
  const { user } = editor;
  const web = await editor.run("shop", "--name web", "echo run $$; cat");
  const site = await editor.run("blog", "--name site", WITNESS);
  const keys = () => readFileSync(join(editor.project("blog"), "keys"), "utf8");
  const shop = await editor.open("shop");
  await shop.openPanel();
  await shop.hasTabs("bash", "web · shop", "site · blog");
  await shop.page.keyboard.type("touch typed\n");
  await until("the user's own shell has run it", () => existsSync(join(editor.project("shop"), "typed")));

  await shop.tab("site").click();
  await shop.shows(/listening/);
  await shop.tab("web").click();
  await shop.shows(/run \d/);
  await shop.enter("first");
  await shop.shows(/first\nfirst/);
  await user.termctl("restart", web);
  await shop.shows(/first[^]*started again[^]*run \d+/);
  await shop.hasTabs("bash", "web · shop", "site · blog");
  await shop.page.keyboard.press("Control+C");
  await shop.shows(/web was ended by SIGINT/);
  await shop.page.keyboard.press("Control+C");
  await shop.page.getByText("Nothing was sent to web").waitFor();

  await shop.command("Terminal: Kill the Active Terminal Instance");
  await shop.hasTabs("bash", "site · blog");
  await shop.page.keyboard.press("Control+C");
  await shop.tab("site").click();
  await user.termctl("daemon", "stop");
  await shop.status.getByText("termd").waitFor();
  await shop.enter("late");
  await user.termctl("daemon", "start");
  await user.termctl("send", site, "!");
  await until("a key arrives again", async () => {
    await shop.page.waitForTimeout(1100);
    await shop.enter("");
    return keys().includes("\r");
  });
  assert.match(keys(), /^!\r+$/);
});

test("a failure leaves a notice, a tab and a row, and a crash loop only one notice", async (t) => {
  const editor = await Editor.start(t);
  const { user } = editor;
  const shop = await editor.open("shop");
  await shop.openPanel();
  await editor.run("shop", "--name api", "until test -e crash; do sleep 0.1; done; echo no database; exit 3");
  await editor.run("shop", "--name build", "until test -e crash; do sleep 0.1; done");
  await shop.hasTabs("bash", "api · shop", "build · shop");
  writeFileSync(join(editor.project("shop"), "crash"), "");
  await shop.hasTabs("bash", "✖ api · shop");
  await shop.notification("api (shop) exited with code 3").getByRole("button", { name: "Restart" }).click();
  await shop.notification("api (shop) exited with code 3").getByRole("button", { name: "Show Log" }).click();
  await shop.page.locator(".view-line", { hasText: /no.database/ }).waitFor();
  await shop.tab("api").click();
  await shop.shows(/no database[^]*api exited with code 3/);
  await shop.status.click();
  await shop.rows.filter({ hasText: "exited with code 3" }).waitFor();
  await shop.page.keyboard.press("Escape");

  const loop = await editor.run("blog", "--name worker --restart always --max-restarts 4", "sleep 0.3; exit 1");
  await shop.notification("worker (blog) exited with code 1, and is being run again").waitFor();
  assert.equal(await user.code("wait", loop), 1);
  await shop.tab("✖ worker").waitFor();
  assert.equal(await shop.notification("worker (blog)").count(), 1);
});

test("this project's new server goes before other projects' tabs, and two selected tabs are both stopped", async (t) => {
  const editor = await Editor.start(t, { "termd.maxTabs": 3 });
  const { user } = editor;
  const pids: number[] = [];
  for (const name of ["site", "admin-portal-web", "admin-portal-api"]) {
    pids.push((await user.terminal(await editor.run("blog", `--name ${name}`, "cat"))).pid);
  }
  const shop = await editor.open("shop");
  await shop.openPanel();
  await shop.hasTabs("bash", "site · blog", /^…web/, /^…api/);
  await editor.run("shop", "--name site", "cat");
  await shop.hasTabs("bash", "site·shop", "site·blog", /^…web/);
  await shop.page.keyboard.type("echo still in $0\n");
  await shop.shows(/still in \S*bash/);

  await shop.tab("site·blog").click();
  await shop.tab("admin").click({ modifiers: ["Control"] });
  await shop.menu("admin", "Stop…");
  await shop.page.getByText("Stop 2 terminals?").waitFor();
  await shop.press("Stop");
  await until("both are gone", () => pids.filter(isAlive).length === 1);
  assert.deepEqual(pids.map(isAlive), [false, false, true]);
});
