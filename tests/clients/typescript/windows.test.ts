// Two editor windows on one daemon. ../run starts the daemon and this file.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync } from "node:fs";
import { type TestContext, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { status } from "@grpc/grpc-js";
import type { Terminal__Output as Terminal } from "./generated/termd/v1/Terminal.js";
import { errorInfo } from "./termd.js";
import { EditorWindow } from "./window.js";

const scratch = process.env.SCRATCH ?? assert.fail("run this through tests/clients/run");
const termctl = (...args: string[]) => promisify(execFile)("termctl", args);
const alive = (terminal: Terminal) => existsSync(`/proc/${String(terminal.pid)}`);
const ECHO = ["sh", "-c", 'echo "ready $0"; while read -r line; do echo "got $line"; done'];
const SLEEP = ["sleep", "600"];

async function until(what: string, holds: () => boolean): Promise<void> {
  const deadline = Date.now() + 30_000;
  while (!holds()) {
    assert.ok(Date.now() < deadline, `timed out waiting until ${what}`);
    await sleep(20);
  }
}

function openWindow(t: TestContext, project: string, threadId: string): EditorWindow {
  const cwd = `${mkdtempSync(`${scratch}/`)}/${project}`;
  mkdirSync(cwd);
  const window = new EditorWindow(`${scratch}/home/termd.sock`, { cwd, workspace: cwd, threadId });
  t.after(async () => {
    window.close();
    await termctl("stop", "--all");
  });
  return window;
}

function view(window: EditorWindow, terminal: Terminal) {
  let text = "";
  const type = window.attach(terminal.id, (data) => (text += data.toString()));
  return { type, text: () => text, shows: (part: string) => until(`"${part}" shows`, () => text.includes(part)) };
}

await test("each window sees, and types into, the other's shared terminal", async (t) => {
  const [shop, blog] = [openWindow(t, "shop", "checkout"), openWindow(t, "blog", "theme")];
  const server = await shop.start("server", [...ECHO, "shop"], { shared: true });
  const preview = await blog.start("preview", [...ECHO, "blog"], { shared: true });
  await until("each sees the other's", () => shop.terminals.has(preview.id) && blog.terminals.has(server.id));
  assert.equal(shop.terminals.get(preview.id)?.threadId, "theme");
  assert.equal((await shop.tabs(80)).line, "shop [checkout]  |  blog [theme]  +");
  assert.equal((await blog.tabs(80)).line, "blog [theme]  |  shop [checkout]  +");

  for (const [owner, guest, terminal] of [[shop, blog, server], [blog, shop, preview]] as const) {
    const own = view(owner, terminal);
    await own.shows("ready");
    // The guest comes after that output, and so has it from the repaint.
    const other = view(guest, terminal);
    await other.shows("ready");
    other.type("hello\r");
    await Promise.all([own.shows("got hello"), other.shows("got hello")]);
  }
});

await test("closing a window ends its connection terminals and no others", async (t) => {
  const [shop, blog] = [openWindow(t, "shop", "checkout"), openWindow(t, "blog", "theme")];
  const own = await shop.start("own", SLEEP, { shared: false });
  const shared = await shop.start("shared", SLEEP, { shared: true });
  const others = await blog.start("own", SLEEP, { shared: false });
  await until("all three are seen", () => blog.terminals.size === 3);
  assert.ok([own, shared, others].every(alive));

  shop.close();
  await until("the other window is told", () => !blog.terminals.has(own.id));
  assert.deepEqual([own, shared, others].map(alive), [false, true, true]);
  assert.deepEqual([...blog.terminals.keys()], [shared.id, others.id]);
});

await test("a window rides out a daemon restart with its lease, its list and every byte", async (t) => {
  const [shop, blog] = [openWindow(t, "shop", "checkout"), openWindow(t, "blog", "theme")];
  const kept = await shop.start("kept", [...ECHO, "shop"], { shared: false });
  const abandoned = await blog.start("abandoned", SLEEP, { shared: false });
  const screen = view(shop, kept);
  await screen.shows("ready");
  await until("both are seen", () => shop.terminals.size === 2);

  await termctl("daemon", "stop");
  blog.close();
  await termctl("send", kept.id, "meanwhile", "--enter");
  await screen.shows("got meanwhile");
  assert.equal(screen.text().match(/ready/g)?.length, 1, "the view resumed from its offset");

  // Both leases had the same 10 s, so when one has lapsed the other has been reclaimed.
  await until("the unclaimed lease lapses", () => !alive(abandoned) && !shop.terminals.has(abandoned.id));
  screen.type("after\r");
  await screen.shows("got after");
  assert.ok(alive(kept));
  assert.equal(shop.resyncs, 1);
  assert.deepEqual([...shop.terminals.keys()], [kept.id]);
});

await test("an error carries a reason and a hint", async (t) => {
  const shop = openWindow(t, "shop", "checkout");
  await shop.start("server", SLEEP, { shared: true });
  await assert.rejects(shop.start("server", SLEEP, { shared: true }), (error: { code: status }) => {
    const info = errorInfo(error);
    assert.deepEqual([error.code, info?.domain, info?.reason], [status.ALREADY_EXISTS, "termd", "NAME_IN_USE"]);
    assert.ok(info?.metadata.hint);
    return true;
  });
});
