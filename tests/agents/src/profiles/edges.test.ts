// What is particular to one agent or another.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test, type TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { until } from "../facts.js";
import { TERMCTL } from "../scratch.js";
import { type Agent, copilot, gemini, opencode, pi, qwen } from "./agents.js";
import { Visit } from "./visit.js";

const QWENS_LIMIT_MS = 60_000;

async function integrated(t: TestContext, agent: Agent): Promise<{ visit: Visit; files: string[] }> {
  const visit = new Visit(t, agent);
  await visit.configure();
  const { changed_files } = await visit.user.json<{ changed_files: string[] }>("integrate", agent.name);
  return { visit, files: changed_files };
}

test("a pause outlasts qwen's limit on hooks, and lets no call through", async (t) => {
  const { visit } = await integrated(t, qwen);
  const { model, user } = visit;
  await visit.open();
  const thinking = await visit.prompt("Edit it");
  const token = await user.termctl("pause", "--thread", (await user.chat()).id);
  thinking.reply(qwen.shell("touch edited"));
  await sleep(QWENS_LIMIT_MS + 3000);
  assert(!visit.has("edited"));
  await user.termctl("resume", token);
  const denied = await model.next();
  assert.match(denied.result, /Make the same call again/);
  denied.reply(qwen.shell("touch edited"));
  await model.next();
  assert(visit.has("edited"));
});

test("copilot's turn ends before a command that needs no permission", async (t) => {
  const { visit } = await integrated(t, copilot);
  await visit.open("--allow-all");
  for (const command of ["touch late", "pwd"]) {
    const thinking = await visit.prompt("Think it over");
    const { id } = await visit.user.chat();
    assert.equal(await visit.user.code("turn", "interrupt", "--thread", id, "--wait", "200ms"), 124);
    thinking.reply(copilot.shell(command));
    await visit.becomes("idle");
    await visit.staysQuiet();
  }
  assert(!visit.has("late"));
});

test("gemini's turn ends at its next call where termd cannot press Escape", async (t) => {
  const { visit } = await integrated(t, gemini);
  const { model, user } = visit;
  await user.termctl("run", "--pipe", "--", ...gemini.command, "--prompt", "Think it over");
  const thinking = await model.next();
  assert.equal(await user.code("turn", "interrupt", "--thread", (await user.chat()).id, "--wait", "200ms"), 124);
  thinking.reply(gemini.shell("touch late"));
  await until("the agent exits", () => user.leftovers().length === 0);
  assert(!visit.has("late") && model.unanswered.length === 0);
});

for (const agent of [copilot, opencode, pi]) {
  test(`${agent.name} works as before when termctl is gone`, async (t) => {
    const { visit, files } = await integrated(t, agent);
    const missing = join(visit.user.root, "missing/termctl");
    for (const file of files) writeFileSync(file, readFileSync(file, "utf8").replaceAll(TERMCTL, missing));
    await visit.open();
    (await visit.prompt("Edit it")).reply(agent.shell("touch edited"));
    await visit.model.next();
    assert(visit.has("edited"));
    assert.deepEqual(await visit.user.threads(), []);
  });
}
