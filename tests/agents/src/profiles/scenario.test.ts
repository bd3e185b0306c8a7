// The same day's work with each agent, judged by the kernel, by files and by what the model is asked.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { describe, test } from "node:test";

import { isAlive, isStopped, until } from "../facts.js";
import type { Terminal } from "../scratch.js";
import { AGENTS } from "./agents.js";
import { Visit } from "./visit.js";

const ENDLESS = "tail -f /dev/null";

/** Ports of their own, since the agents run side by side. */
let nextPort = 3000;

async function serve(visit: Visit): Promise<Terminal[]> {
  const { agent, model, user } = visit;
  const ports = [nextPort++, nextPort++];
  const line = (port: number) => `serve ${port}`;
  let exchange = await visit.prompt("Serve the shop");
  for (const port of ports) {
    exchange.reply(agent.shell(line(port)));
    exchange = await model.next();
  }
  const { id, title, status, host_terminal_id, agent: name } = await user.chat();
  assert.deepEqual([name, title, status, host_terminal_id], [agent.name, "Serve the shop", "working", visit.terminal]);
  const servers = [];
  for (const port of ports) {
    await until("the server has an owner", async () => (await user.code("who", "--port", String(port))) === 0);
    const { terminal } = await user.json<{ terminal: Terminal }>("who", "--port", String(port));
    assert.deepEqual([terminal.origin, terminal.thread_id, terminal.command.at(-1)], ["adopted", id, line(port)]);
    servers.push(terminal);
  }
  exchange.reply({ name: `${agent.toolPrefix}start_terminal`, input: { command: "echo up; sleep 600", name: "tool" } });
  (await model.next()).reply(agent.shell("keep-up kept"));
  (await model.next()).reply("Served");
  for (const name of ["tool", "kept"]) assert.equal((await user.terminal(name)).thread_id, id);
  await user.termctl("stop", "kept");
  await visit.becomes("idle");
  assert.deepEqual(
    (await visit.brief()).turns.map(({ state }) => state),
    ["completed"],
  );
  return servers;
}

async function pause(visit: Visit, server: Terminal): Promise<void> {
  const { agent, model, user } = visit;
  const { id } = await user.chat();
  let token = await user.termctl("pause", "--thread", id);
  assert(isStopped(server.pid));
  await visit.enter("Edit it", async () => (await user.chat()).status === "working");
  await visit.staysQuiet();
  await user.termctl("resume", token);

  const thinking = await model.next();
  token = await user.termctl("pause", "--thread", id);
  thinking.reply(agent.shell("touch edited"));
  await visit.staysQuiet();
  assert(!visit.has("edited"));
  await user.termctl("resume", token);
  (await model.next()).reply("Edited");
  assert(visit.has("edited") && !isStopped(server.pid));
  await visit.becomes("idle");
}

async function interrupt(visit: Visit): Promise<void> {
  const { agent, model, user } = visit;
  const { id } = await user.chat();
  const thinking = await visit.prompt("Think it over");
  if (agent.interruptsAtOnce) {
    await user.termctl("turn", "interrupt", "--thread", id);
    await until("the model call is aborted", () => thinking.isAborted);
  } else {
    assert.equal(await user.code("turn", "interrupt", "--thread", id, "--wait", "1s"), 124);
    thinking.reply(agent.shell("touch late"));
  }
  await visit.becomes("idle");
  await visit.staysQuiet();
  assert(!visit.has("late"));

  (await visit.prompt("Follow the log")).reply(agent.shell(ENDLESS));
  await until("the command runs", () => visit.runs(ENDLESS));
  const code = await user.code("turn", "interrupt", "--thread", id, "--wait", agent.interruptsAtOnce ? "60s" : "1s");
  assert(!visit.runs(ENDLESS));
  assert.equal(code, agent.interruptsAtOnce ? 0 : 124);
  if (!agent.interruptsAtOnce) (await model.next()).reply(agent.shell("touch late"));
  await visit.becomes("idle");
  await visit.staysQuiet();
  assert(!visit.has("late"));
}

async function escapeAndFail(visit: Visit): Promise<void> {
  const { agent, user } = visit;
  (await visit.prompt("Follow it again")).reply(agent.shell(ENDLESS));
  await until("the command runs", () => visit.runs(ENDLESS));
  await visit.escape(() => !visit.runs(ENDLESS));
  await visit.becomes("idle");
  assert.equal((await visit.brief()).turns.at(-1)?.state, "interrupted");

  (await visit.prompt("Try it")).fail("no credit is left");
  await until("the failure is known", async () => (await user.chat()).failure?.includes("no credit is left"));
  await visit.becomes("idle");
}

async function answer(visit: Visit): Promise<void> {
  const { agent, model, user } = visit;
  (await visit.prompt("Make a folder")).reply(agent.shell("mkdir made"));
  await visit.becomes("waiting");
  const [question] = (await visit.brief()).questions;
  assert(question);
  assert.match(question.text, /mkdir made/);
  assert.equal(await user.code("answer", question.id, "allow"), agent.answeredIn === "both" ? 0 : 6);
  if (agent.answeredIn === "agent") {
    await visit.staysQuiet();
    assert(!visit.has("made"));
    await visit.press("Enter");
  }
  const exchange = await model.next();
  assert(visit.has("made"));
  await visit.becomes("working");
  exchange.reply("Made");
  await visit.becomes("idle");
}

async function askHuman(visit: Visit, server: Terminal): Promise<void> {
  const { agent, model, user } = visit;
  (await visit.prompt("Ask me")).reply({ name: `${agent.toolPrefix}ask_human`, input: { question: "Which one?" } });
  await visit.becomes("waiting");
  const [question] = (await visit.brief()).questions;
  assert.equal(question?.text, "Which one?");
  assert(!isStopped(server.pid));
  await user.termctl("answer", question.id, "the staging database");
  const exchange = await model.next();
  assert.match(exchange.body, /the staging database/);
  exchange.reply("Noted");
  await visit.becomes("idle");
}

async function delegate(visit: Visit): Promise<void> {
  const { agent, model, user } = visit;
  if (!agent.subagent) return;
  const port = String(nextPort++);
  (await visit.prompt("Hand it over")).reply(agent.subagent("Serve the blog"));
  (await model.next()).reply(agent.shell(`serve ${port}`));
  (await model.next()).reply("Served");
  (await model.next()).reply("Handed over");
  await visit.becomes("idle");
  await until("the server has an owner", async () => (await user.code("who", "--port", port)) === 0);
  const { terminal } = await user.json<{ terminal: Terminal }>("who", "--port", port);
  const { children } = await visit.brief();
  assert.deepEqual(
    children.map(({ id, status }) => [id, status]),
    [[terminal.thread_id, "idle"]],
  );
}

async function stopOne(visit: Visit, stopped: Terminal, other: Terminal): Promise<void> {
  const { agent, model, user } = visit;
  await user.termctl("stop", stopped.id);
  assert.deepEqual([isAlive(stopped.pid), isAlive(other.pid)], [false, true]);
  (await visit.prompt("Go on")).reply(agent.shell("touch more"));
  const exchange = await model.next();
  assert.match(exchange.body, /a human stopped each of these commands/);
  exchange.reply("Done");
  await visit.becomes("idle");
}

async function leave(visit: Visit, server: Terminal): Promise<void> {
  const { agent, user } = visit;
  await visit.enter(agent.quit, async () => (await user.chat()).agent_gone);
  await until("the server is a leftover", async () =>
    (await user.termctl("ls", "--orphaned", "--quiet")).includes(server.id),
  );
  assert(isAlive(server.pid));
  await user.termctl("stop", "--all", "--orphaned");
  assert(!isAlive(server.pid));
  await until("nothing is left", () => user.leftovers().length === 0);
}

void describe("one scenario", { concurrency: 3 }, () => {
  for (const agent of AGENTS) {
    void test(agent.name, async (t) => {
      const visit = new Visit(t, agent);
      const { user } = visit;
      const settings = await visit.configure();
      assert.match(await user.termctl("integrate"), new RegExp(`^${agent.name} +set up`, "m"));
      try {
        await visit.open();
        const [web, api] = await serve(visit);
        assert(web && api);
        await pause(visit, web);
        await interrupt(visit);
        await escapeAndFail(visit);
        if (agent.answeredIn) await answer(visit);
        await askHuman(visit, web);
        await delegate(visit);
        await stopOne(visit, web, api);
        await leave(visit, api);
      } catch (error) {
        t.diagnostic(`${await visit.screen()}\n${await user.termctl("ls")}\n${user.leftovers().join("\n")}`);
        throw error;
      }
      if (process.env.RECORDINGS) visit.saveRecording(process.env.RECORDINGS);
      await user.termctl("integrate", "--remove");
      const { agents } = await user.json<{ agents: { integrated: boolean }[] }>("agents");
      assert(agents.every(({ integrated }) => !integrated));
      // The agents add to their own settings as they run.
      for (const path of settings.keys()) assert.doesNotMatch(readFileSync(path, "utf8"), /termctl/);
    });
  }
});
