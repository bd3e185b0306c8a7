// The extension: other owners' terminals in the editor's tabs.

import assert from "node:assert/strict";
import { test } from "node:test";

import { isAlive, isStopped, until } from "../../agents/src/facts.js";
import { Editor } from "./editor.js";

const ECHOER = "seq 300; while read line; do echo got-$line; done";

interface Shown {
  viewer_pids: number[];
  size: { cols: number };
}

async function shown({ user }: Editor): Promise<Shown[]> {
  return (await user.json<{ terminals: Shown[] }>("ls")).terminals.filter((it) => it.viewer_pids.length > 0);
}

test("tabs come and go in two windows, and outlast a reload and the daemon", async (t) => {
  const editor = await Editor.start(t);
  const { user } = editor;
  await editor.run("blog", "--name site --thread theme", ECHOER);
  const web = await editor.run("shop", "--name web --thread fix", ECHOER);
  await user.termctl("thread", "new", "fix", "--title", "Fix checkout");
  const [shop, blog] = [await editor.open("shop"), await editor.open("blog")];
  for (const window of [shop, blog]) await window.command("View: Toggle Terminal");
  await shop.hasTabs("shop · Fix checkout · web", "blog · theme · site");
  await blog.hasTabs("blog · theme · site", "shop · Fix checkout · web");
  await blog.page.close();

  await shop.tab("web").click();
  await shop.shows(/^1\n2\n[^]*\n300$/m);
  await shop.enter("one");
  await shop.shows(/got-one/);
  assert.equal((await user.json<{ terminal: Shown }>("show", web)).terminal.size.cols, await shop.columns());
  const late = await editor.run("shop", "--name late", "echo late; cat");
  await shop.tab("late").waitFor();
  await shop.page.keyboard.type("two\n");
  await shop.shows(/got-two/);
  await user.termctl("stop", late);

  await user.termctl("daemon", "restart");
  await user.termctl("send", web, "three", "--enter");
  await shop.shows(/got-three/);
  process.kill((await user.json<{ pid: number }>("daemon", "status")).pid, "SIGKILL");
  await shop.enter("");
  await until("input arrives again", async () => {
    await shop.enter("four");
    return (await shop.text()).includes("got-four");
  });
  assert.equal((await shop.text()).match(/got-one/g)?.length, 1);

  await shop.tab("site").click();
  await shop.command("Terminal: Kill the Active Terminal Instance");
  await shop.hasTabs("shop · Fix checkout · web");
  await shop.reload("2 ▾1");
  await shop.tab("web").waitFor();
  assert.equal(await shop.tab("site").count(), 0);
  await shop.status.click();
  await shop.choose("site");
  await shop.tab("site").waitFor();
  assert.equal(await shop.tab("web").count(), 1);
});

test("menus pause, rename, restart and stop, and questions can be answered", async (t) => {
  const editor = await Editor.start(t);
  const { user } = editor;
  const id = await editor.run("shop", "--name web --thread fix", ECHOER);
  const { pid } = await user.terminal(id);
  const shop = await editor.open("shop");
  await shop.command("View: Toggle Terminal");
  await shop.menu("web", "Pause Its Chat");
  await until("it is frozen", () => isStopped(pid));
  await shop.hasTabs("‖ shop · fix · web");
  await shop.menu("web", "Resume");
  await shop.page.getByRole("button", { name: "Release" }).click();
  await until("it runs", () => !isStopped(pid));

  const answer = user.termctl("ask", "--thread", "fix", "Which [database](command:termd.stop)?");
  await shop.hasTabs("? shop · fix · web");
  assert.deepEqual(await shop.notification("asks").getByRole("link").allInnerTexts(), ["Answer"]);
  await shop.notification("asks").getByRole("link").click();
  await shop.page.locator(".quick-input-box input").fill("staging");
  await shop.page.keyboard.press("Enter");
  assert.equal(await answer, "staging");
  const second = user.termctl("ask", "--thread", "fix", "Go on?");
  await shop.notification("Go on?").waitFor();
  await user.termctl("answer", (await user.brief("fix")).questions[0]?.id ?? "", "yes");
  await shop.notification("Go on?").waitFor({ state: "hidden" });
  await second;

  await shop.menu("web", "Rename…");
  await shop.page.locator(".quick-input-box input").fill("api");
  await shop.page.keyboard.press("Enter");
  await shop.menu("api", "Show Its Log");
  await shop.page.locator(".view-line", { hasText: "300" }).waitFor();
  await shop.command("termd: Restart");
  await shop.choose("api");
  await until("the first run is gone", () => !isAlive(pid));
  const next = await until(
    "it runs again",
    async () => (await user.json<{ terminals: { pid: number }[] }>("ls")).terminals[0]?.pid,
  );
  await shop.page.waitForTimeout(1000);
  await shop.menu("api", "Stop…");
  await shop.page.getByText(new RegExp(`It belongs to fix[^]*${next} +sh`)).waitFor();
  assert.ok(isAlive(next));
  await shop.page.getByRole("button", { name: "Stop", exact: true }).click();
  await until("it is gone", () => !isAlive(next));
});

test("of 200 terminals a few have tabs, and only the one on show is attached", async (t) => {
  const editor = await Editor.start(t, { "termd.maxTabs": 3 });
  for (let n = 0; n < 200; n++) await editor.run(n % 2 ? "shop" : "blog", `--name job${n}`, `echo I am ${n}; cat`);
  const shop = await editor.open("shop");
  await shop.status.getByText("200 ▾197").waitFor();
  await shop.page.waitForTimeout(1500);
  assert.equal((await shown(editor)).length, 0);
  await shop.command("View: Toggle Terminal");
  await shop.hasTabs("shop · job1", "shop · job3", "shop · job5");
  await shop.shows(/I am \d/);
  assert.equal((await shown(editor)).length, 1);
  await shop.status.click();
  await shop.choose("job198");
  await shop.shows(/I am 198/);
  assert.equal((await shown(editor)).length, 2);
});

test("with no termctl, one line says what to do", async (t) => {
  const editor = await Editor.start(t, { "termd.path": "" });
  const shop = await editor.open("shop");
  assert.match(await shop.notification("termd:").innerText(), /termctl is not installed; install termd/);
});
