// The extension: other owners' terminals in the editor's tabs.

import assert from "node:assert/strict";
import { test } from "node:test";

import { isAlive, isStopped, until } from "../../agents/src/facts.js";
import { Editor, type Window } from "./editor.js";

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
  for (const window of [shop, blog]) await window.openPanel();
  await shop.hasTabs("bash", "web · Fix checkout · shop", "site · theme · blog");
  await blog.hasTabs("bash", "site · theme · blog", "web · Fix checkout · shop");
  const look = (window: Window, tab: string) => window.tab(tab).locator(".monaco-icon-label").getAttribute("class");
  const colours = async (window: Window) =>
    [await look(window, "web"), await look(window, "site")].map((it) => /ansi\w+/.exec(it ?? "")?.[0]);
  assert.deepEqual(await colours(shop), await colours(blog));
  assert.equal(new Set(await colours(shop)).size, 2);
  await blog.page.close();

  await shop.tab("web").click();
  await shop.shows(/^1\n2\n[^]*\n300$/m);
  await shop.enter("one");
  await shop.shows(/got-one/);
  await shop.owner.getByText("shop · Fix checkout · web").waitFor();
  await until("the terminal is as wide as its tab", async () => {
    const { terminal } = await user.json<{ terminal: Shown }>("show", web);
    return terminal.size.cols === (await shop.columns());
  });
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
  await shop.notification("site (blog · theme) is still running").getByRole("button", { name: "Stop…" }).waitFor();
  await shop.hasTabs("bash", "web · Fix checkout · shop");
  await shop.reload("2 ▾1");
  await shop.tab("web").waitFor();
  await shop.hasTabs("bash", "web · Fix checkout · shop");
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
  await shop.openPanel();
  const offered = ["Stop…", "Restart", "Pause", "Pause Its Chat", "Rename…", "Show Its Log", "Switch to Its Chat"];
  assert.deepEqual(await shop.offers("web"), offered);
  await shop.choose("Pause Its Chat");
  await until("it is frozen", () => isStopped(pid));
  await shop.hasTabs("bash", "‖ web · fix · shop");
  await shop.menu("web", "Resume");
  await shop.page.getByRole("button", { name: "Release" }).click();
  await until("it runs", () => !isStopped(pid));

  const answer = user.termctl("ask", "--thread", "fix", "--pause", "Which [database](command:termd.stop)?");
  await shop.hasTabs("bash", "?‖ web · fix · shop");
  assert.deepEqual(await shop.notification("asks").getByRole("link").allInnerTexts(), ["Answer"]);
  await shop.notification("shop · fix asks").getByRole("link").click();
  await shop.answer("Which", "");
  // An empty answer opens the box again, and what is typed in that moment goes with the old one.
  await until("the answer is taken", async () => {
    await shop.answer("Which", "staging", 2000).catch(() => undefined);
    return (await user.brief("fix")).questions.length === 0;
  });
  assert.equal(await answer, "staging");
  const second = user.termctl("ask", "--thread", "fix", "Go on?");
  await shop.notification("Go on?").waitFor();
  await user.termctl("answer", (await user.brief("fix")).questions[0]?.id ?? "", "yes");
  await shop.notification("Go on?").waitFor({ state: "hidden" });
  await second;

  await shop.menu("web", "Rename…");
  await shop.answer("new name", "api");
  await shop.menu("api", "Show Its Log");
  await shop.page.locator(".view-line", { hasText: "300" }).waitFor();
  await user.termctl("send", id, "more", "--enter");
  await shop.page.locator(".view-line", { hasText: "got-more" }).waitFor();
  await shop.command("termd: Restart");
  await shop.choose("api");
  await until("the first run is gone", () => !isAlive(pid));
  const next = await until(
    "it runs again",
    async () => (await user.json<{ terminals: { pid: number | null }[] }>("ls")).terminals[0]?.pid ?? undefined,
  );
  await until("the tab has the new run", async () => {
    const offered = await shop.offers("api");
    await shop.page.keyboard.press("Escape");
    return offered.includes("Stop…");
  });
  await shop.menu("api", "Stop…");
  await shop.page.getByText(new RegExp(`api belongs to fix[^]*${next} +sh`)).waitFor();
  assert.ok(isAlive(next));
  await shop.page.getByRole("button", { name: "Stop", exact: true }).click();
  await until("it is gone", () => !isAlive(next));
});

test("of 200 terminals a few have tabs, and only the one on show is attached", async (t) => {
  const editor = await Editor.start(t, { "termd.maxTabs": 3 });
  for (let n = 0; n < 200; n++) await editor.run(n % 2 ? "shop" : "blog", `--name job${n}`, `echo I am ${n}; cat`);
  const shop = await editor.open("shop");
  await shop.openPanel();
  await shop.status.getByText("200 ▾197").waitFor();
  await shop.page.waitForTimeout(1500);
  assert.equal((await shown(editor)).length, 0);
  await shop.hasTabs("bash", "job1 · shop", "job3 · shop", "job5 · shop");
  await shop.tab("job3").click();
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
