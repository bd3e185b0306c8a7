// What only Codex's app-server allows, and what is left when that is missing, killed or answers nonsense.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { existsSync, mkdirSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { codex, Session } from "./agents.js";
import { Chat } from "./chat.js";
import { commandLine, until } from "./facts.js";
import { Scratch, type Terminal } from "./scratch.js";

function entry(user: Scratch): Promise<Terminal> {
  const isAdopted = ({ origin }: Terminal) => origin === "adopted";
  return until("it is listed", async () =>
    (await user.json<{ terminals: Terminal[] }>("ls")).terminals.find(isAdopted),
  );
}

function startAsCodex(user: Scratch, script: string) {
  const link = join(user.root, "codex.js");
  const env = { ...user.env, CODEX_HOME: user.home, TERMD_BIN: process.env.TERMD_BIN };
  symlinkSync(join(import.meta.dirname, script), link);
  return spawn(process.execPath, [link, "app-server"], { cwd: user.project, env, detached: true });
}

test("codex's command has a log and an exit status, and its model requests show nothing of termd", async (t) => {
  const session = await Session.integrated(t, codex);
  const { user, model } = session;
  await (await Chat.open(session)).say("Serve");
  const first = await model.next();
  first.reply(
    codex.background("echo early; sleep 1; echo late; until [ -e go ]; do sleep 0.1; done; echo bye; exit 3"),
  );
  const second = await model.next();
  second.reply("Serving.");
  assert.equal(second.userAgent, first.userAgent);
  assert.doesNotMatch(second.userAgent, /termd|daemon/);

  const { id } = await entry(user);
  await user.termctl("wait", id, "--text", "late");
  assert.equal(await user.termctl("logs", id), "early\nlate");
  mkdirSync(join(user.project, "go"));
  assert.equal(await user.code("wait", id), 3);
  assert.equal(await user.termctl("logs", id), "early\nlate\nbye");
});

test("a pause or a stop of a codex window reaches its own chat and no other", async (t) => {
  const session = await Session.integrated(t, codex);
  const { user, model } = session;
  const [mine, other] = [await Chat.open(session), await Chat.open(session)];
  await other.say("Other work");
  const others = await model.next();
  await mine.say("My work");
  (await model.next()).reply(codex.background("sleep 600; true"));
  let request = await model.next();
  await until("the window is known", async () => (await user.threads())[1]?.host_terminal_id === mine.terminal);

  const token = await user.termctl("pause", mine.terminal);
  assert.equal((await entry(user)).state, "paused");
  request.reply(codex.shell("touch mine"));
  others.reply(codex.shell("touch other"));
  const working = await model.next();
  await sleep(1000);
  assert.deepEqual(
    ["mine", "other"].map((file) => existsSync(join(user.project, file))),
    [false, true],
  );
  await user.termctl("resume", token);

  request = await model.next();
  await user.termctl("stop", mine.terminal);
  await until("its model call is aborted", () => request.isAborted);
  assert.deepEqual([working.isAborted, user.leftovers().includes("sleep 600")], [false, false]);
});

test("without its app-server's socket codex is interrupted by its hooks, and a killed server ends the turn", async (t) => {
  const session = await Session.integrated(t, codex);
  const { user, model } = session;
  const chat = await Chat.open(session);
  rmSync(join(user.home, "codex/app-server-control/app-server-control.sock"));
  await chat.say("Work");
  const thinking = await model.next();
  const { id } = await user.chat();
  assert.equal(await user.code("turn", "interrupt", "--thread", id, "--wait", "200ms"), 124);
  thinking.reply(codex.shell("touch edited"));
  assert.match((await model.next()).result, /a human has interrupted/);

  const server = user.processes().find((pid) => commandLine(pid).includes("app-server --listen"));
  process.kill(server ?? assert.fail("no server runs"), "SIGKILL");
  await until("the turn has ended", async () => (await user.chat()).status === "idle");
  assert.equal(await user.code("turn", "undo", "--thread", id), 6);
});

test("two prompts that codex has made one turn are undone together or not at all", async (t) => {
  const session = await Session.integrated(t, codex);
  const { user, model } = session;
  session.editHooks((hooks) => {
    const hook = hooks.Stop?.[0]?.hooks[0] ?? assert.fail("there is no Stop hook");
    hook.command = `(${hook.command}); until [ -e ${user.project}/go ]; do sleep 0.1; done`;
  });
  const chat = await Chat.open(session);
  await chat.say("Former");
  (await model.next()).reply("Done.");
  await until("the turn ends", async () => (await user.chat()).status === "idle");
  await chat.say("Latter");
  await chat.shows(/↳ Latter/);
  mkdirSync(join(user.project, "go"));
  (await model.next()).reply("Done.");
  await chat.hasCompleted(1);

  const { id } = await user.chat();
  assert.equal(await user.code("turn", "undo", "--thread", id), 6);
  await user.termctl("turn", "undo", "2", "--thread", id);
  await chat.say("Afresh");
  assert.doesNotMatch((await model.next()).body, /Former|Latter/);
});

test("a server that answers nonsense confirms nothing, and holds nothing up", async (t) => {
  const user = new Scratch(t);
  const server = startAsCodex(user, "nonsense-server.js");
  let asked = "";
  server.stdout.on("data", (data: Buffer) => (asked += data.toString()));
  await until("termd has subscribed", () => asked.includes("thread/resume"));

  await user.termctl("resume", await user.termctl("pause", "--thread", "chat"));
  await until("results were held and given back", () => /increment_elicitation[^]*decrement_elicitation/.test(asked));
  assert.equal(await user.code("turn", "interrupt", "--thread", "chat", "--wait", "200ms"), 124);
  await until("the server is told to interrupt", () => asked.includes("turn/interrupt"));
  assert.equal((await user.chat()).status, "working");
  server.kill("SIGKILL");
  await until("the agent has gone", async () => (await user.chat()).agent_gone);
});

test("a turn that fails as termd subscribes shows as failed, and not as interrupted", async (t) => {
  const user = new Scratch(t);
  startAsCodex(user, "failing-server.js");
  const { failure } = await until("the turn has ended", async () => {
    const chat = await user.chat();
    return chat.status === "idle" && chat;
  });
  assert.equal(failure, "no credit is left");
});
