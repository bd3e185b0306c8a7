// Interrupts, pauses, answers and undo, judged by what the model is asked and by files.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test, type TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { type Agent, claude, codex, Session } from "./agents.js";
import { Chat } from "./chat.js";
import { until } from "./facts.js";

/** Long enough for an agent that is not held to ask its model again. */
const QUIET_MS = 2000;

async function prepare(t: TestContext, agent: Agent) {
  const session = await Session.integrated(t, agent);
  const { user, model } = session;
  agent.allowShell(user, false);
  agent.guardMkdir(user);
  return {
    session,
    user,
    model,
    has: (file: string) => existsSync(join(user.project, file)),
    sleeps: () => user.leftovers().includes("sleep 600"),
    staysQuiet: async () => {
      await sleep(QUIET_MS);
      assert.equal(model.unanswered.length, 0, "the agent has asked its model again");
    },
  };
}

for (const agent of [codex, claude]) {
  test(`interactive ${agent.name} is interrupted in a model call and in a command, with its subagent`, async (t) => {
    const { session, user, model, sleeps, staysQuiet } = await prepare(t, agent);
    const chat = await Chat.open(session);
    await chat.say("Work");
    (await model.next()).reply(agent.shell("true"));
    const thinking = await model.next();
    const { id } = await user.chat();
    await user.termctl("turn", "interrupt", "--thread", id);
    await until("the model call is aborted", () => thinking.isAborted);

    await chat.say("Hand it over");
    (await model.next()).reply(agent.subagent("Sleep"));
    (await model.next(({ body }) => !body.includes("Hand it over"))).reply(agent.shell("sleep 600; true"));
    (await model.next()).reply(agent.background("sleep 600; true"));
    await model.next();
    await until("the command runs", sleeps);
    await user.termctl("turn", "interrupt", "--thread", id);
    assert(!sleeps());
    await staysQuiet();
    assert.deepEqual(new Set((await user.threads()).map(({ status }) => status)), new Set(["idle"]));

    await chat.say("Go on");
    assert.match((await model.next()).body, /Go on/);
  });

  test(`headless ${agent.name} runs no call after an interrupt, which is claimed only then`, async (t) => {
    const { session, user, model, has } = await prepare(t, agent);
    session.prompt("Work");
    const thinking = await model.next();
    const { id } = await user.chat();
    assert.equal(await user.code("thread", "close", id, "--wait", "200ms"), 124);
    assert.equal((await user.chat()).status, "working");
    thinking.reply(agent.shell("touch edited"));
    if (agent === codex) {
      const refused = await model.next();
      assert.match(refused.result, /a human has interrupted/);
      refused.reply("Stopping.");
    }
    await session.exit();
    await until("the thread is closed", async () => (await user.brief(id)).thread.status === "closed");
    assert.deepEqual([has("edited"), model.unanswered.length], [false, 0]);
  });

  test(`${agent.name} begins no model call in a pause, even when it gives up on a frozen command`, async (t) => {
    const { session, user, model, sleeps, staysQuiet } = await prepare(t, agent);
    await (await Chat.open(session)).say("Build");
    const call = agent.shell("sleep 600; true");
    (await model.next()).reply({
      ...call,
      input: { ...call.input, [agent === codex ? "yield_time_ms" : "timeout"]: 4000 },
    });
    await until("the command runs", sleeps);
    const token = await user.termctl("pause", "--thread", (await user.chat()).id);
    await user.termctl("daemon", "restart");
    await sleep(4000);
    await staysQuiet();
    await user.termctl("resume", token);
    await model.next();
  });

  test(`headless ${agent.name} is held after a tool call`, async (t) => {
    const { session, user, model, has, staysQuiet } = await prepare(t, agent);
    session.prompt("Pause yourself");
    const first = await model.next();
    const { id } = await user.chat();
    first.reply(agent.shell(`${process.env.TERMD_BIN ?? ""}/termctl pause --thread ${id}; touch paused`));
    await until("the call has run", () => has("paused"));
    await staysQuiet();
    await user.termctl("resume", "--thread", id);
    await model.next();
  });

  test(`${agent.name}'s permission prompts are answered by whoever is first`, async (t) => {
    const { session, user, model, has } = await prepare(t, agent);
    const chat = await Chat.open(session);
    await chat.say("Deploy");
    let request = await model.next();
    const questions = async () => (await user.brief((await user.chat()).id)).questions;
    for (const word of ["allow", "deny", "window"]) {
      request.reply(agent.shell(`mkdir ${word}`));
      await chat.shows(new RegExp(`mkdir ${word}[^]*1\\. Yes`));
      const question = await until("it is asked", async () => (await questions())[0]);
      assert.deepEqual([question.text, question.answer_in_agent], [`May it use Bash: mkdir ${word}`, false]);
      if (word !== "window") await user.termctl("answer", question.id, word);
      // A dialog ignores a key that comes just as it opens.
      else
        await until("the user says yes", async () => has(word) || chat.press("Enter").then(() => sleep(1000, false)));
      request = await model.next();
      assert.deepEqual([has(word), await questions()], [word !== "deny", []]);
      assert.equal(await user.code("answer", question.id, "deny"), 6);
    }
  });

  test(`${agent.name}'s failed turn, new name and exit show, and undo is true or refused`, async (t) => {
    const { session, user, model } = await prepare(t, agent);
    const chat = await Chat.open(session);
    for (const [index, prompt] of ["Kept", "Regretted"].entries()) {
      await chat.say(prompt);
      (await model.next()).reply(`${prompt} is done.`);
      await until("the turn ends", async () => (await user.chat()).status === "idle");
      if (agent === codex) await chat.hasCompleted(index + 1);
    }
    assert.equal(await user.code("turn", "undo", "--thread", (await user.chat()).id), agent === codex ? 0 : 6);
    assert(!(await user.chat()).agent_gone);
    await chat.say("/rename Checkout");
    await chat.shows(/Checkout/);
    await chat.say("Next");
    const request = await model.next();
    assert.deepEqual([request.body.includes("Kept"), request.body.includes("Regretted")], [true, agent === claude]);
    request.fail("Your credit balance is too low");
    assert.match(
      await until("it has failed", async () => (await user.chat()).failure ?? false),
      /redit balance is too low/,
    );
    assert.match(await user.termctl("ls"), /Checkout \(failed\).*\n.*too low\n.*running/);
    await chat.say("/exit");
    await until("the agent has gone", async () => (await user.chat()).agent_gone);
  });

  test(`${agent.name}'s model is told that a human stopped its server`, async (t) => {
    const { session, user, model, sleeps } = await prepare(t, agent);
    const chat = await Chat.open(session);
    await chat.say("Serve");
    (await model.next()).reply(agent.background("sleep 600; true"));
    (await model.next()).reply("Serving.");
    await until("the turn ends", async () => sleeps() && (await user.chat()).status === "idle");
    await user.termctl("stop", "--thread", (await user.chat()).id);
    if (agent === codex) await chat.say("Is it up?");
    assert.match((await model.next()).body, /a human stopped[^:]*: \\"sleep 600; true\\"/);
  });
}

test("claude's own question shows its text and options, and goes with Escape", async (t) => {
  const { session, user, model } = await prepare(t, claude);
  const chat = await Chat.open(session);
  await chat.say("Migrate");
  const options = ["pg", "sqlite"].map((label) => ({ label, description: label }));
  const questions = [{ question: "Which database?", header: "DB", multiSelect: false, options }];
  (await model.next()).reply({ name: "AskUserQuestion", input: { questions } });
  const { id } = await user.chat();
  const question = await until("it is asked", async () => (await user.brief(id)).questions[0]);
  assert.deepEqual([question.text, question.options], ["Which database?", ["pg", "sqlite"]]);
  await chat.shows(/sqlite[^]*esc to cancel/);
  // A dialog ignores a key that comes just as it opens.
  await until("the dialog closes", async () => {
    await chat.press("Escape");
    await sleep(1000);
    return !(await chat.screen()).includes("esc to cancel");
  });
  await until("the thread is idle", async () => (await user.chat()).status === "idle");
});

test("claude gets its Escape once its paused terminal is resumed", async (t) => {
  const { session, user, model } = await prepare(t, claude);
  const chat = await Chat.open(session);
  await chat.say("Work");
  const thinking = await model.next();
  const token = await user.termctl("pause", chat.terminal);
  assert.equal(await user.code("turn", "interrupt", "--thread", (await user.chat()).id, "--wait", "200ms"), 124);
  await user.termctl("resume", token);
  await until("the model call is aborted", () => thinking.isAborted);
  await until("the turn ends", async () => (await user.chat()).status === "idle");
});
