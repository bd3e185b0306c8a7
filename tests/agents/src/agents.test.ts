// The real agents after `termctl integrate`. Each test plays both the model and the user.

import assert from "node:assert/strict";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { claude, codex, Session, termd } from "./agents.js";
import { Chat } from "./chat.js";
import { until } from "./facts.js";
import type { Exchange } from "./model.js";
import type { Scratch } from "./scratch.js";
import { serve, Web } from "./web.js";

/** Has the agent start a server in answer to its next request. Returns its request after that. */
async function startServer({ model, user }: Session, name = "web") {
  (await model.next()).reply(termd("start_terminal", serve(name)));
  const request = await model.next();
  const web = new Web(request.result);
  return { request, web, thread: (await user.terminal(name)).thread_id ?? assert.fail("the terminal has no thread") };
}

async function reachesTheGate(user: Scratch, thread: string, command: string): Promise<void> {
  await until("the hook has the tool call", async () => {
    const { turns } = await user.brief(thread);
    return turns.some((turn) => turn.notes.some((note) => note.text.includes(command)));
  });
}

async function finish(session: Session, request: Exchange): Promise<void> {
  request.reply("All done.");
  assert.equal(await session.exit(), 0);
}

for (const agent of [codex, claude]) {
  test(`${agent.name} starts a server, is held by a pause, goes on with its turn, and leaves nothing`, async (t) => {
    const session = await Session.integrated(t, agent);
    const { user, model } = session;
    session.prompt("Serve the shop");
    const { request, web, thread } = await startServer(session);
    assert.equal(await web.hit(), 1);
    assert.match(await user.termctl("ls"), /Serve the shop \(working\).*\n.* web +running/);

    const token = await user.termctl("pause", "--thread", thread, "--reason", "review");
    request.reply(agent.shell("touch edited"));
    await reachesTheGate(user, thread, "touch edited");
    const { pending } = await web.assertFrozen();
    assert(!existsSync(join(user.project, "edited")));
    assert.equal(model.unanswered.length, 0);
    assert.match(await user.termctl("ls"), /Serve the shop \(.*paused: review\)/);

    await user.termctl("resume", token);
    const last = await model.next();
    assert(existsSync(join(user.project, "edited")));
    assert.equal(await pending, 2);
    await finish(session, last);
    await web.ends();
    await until("nothing of the agent's is left", () => user.leftovers().length === 0);

    const brief = await user.brief(thread);
    assert.equal(brief.thread.status, "idle");
    assert.deepEqual(
      brief.turns.map(({ id, prompt, state }) => [id, prompt, state]),
      [[(await user.terminal("web")).turn_id, "Serve the shop", "completed"]],
    );
  });

  test(`${agent.name}'s subagent is a child thread that owns its terminals and is held with its parent`, async (t) => {
    const session = await Session.integrated(t, agent);
    const { user, model } = session;
    session.prompt("Delegate");
    (await model.next()).reply(agent.subagent("Serve the docs"));
    (await model.next(({ result }) => result === "null")).reply(termd("start_terminal", serve("docs")));
    const request = await model.next(({ result }) => result.includes("ready"));
    const child = (await user.terminal("docs")).thread_id ?? assert.fail("the terminal has no thread");
    const parent = (await user.brief(child)).thread.parent_id ?? assert.fail("the terminal is not the subagent's");
    assert.equal((await user.brief(parent)).thread.title, "Delegate");

    const token = await user.termctl("pause", "--thread", parent);
    request.reply(agent.shell("touch edited"));
    await reachesTheGate(user, child, "touch edited");
    const { pending } = await new Web(request.result).assertFrozen();
    assert(!existsSync(join(user.project, "edited")));

    await user.termctl("resume", token);
    assert.equal(await pending, 1);
    (await model.next(({ body }) => body.includes("touch edited"))).reply("Served.");
    assert(existsSync(join(user.project, "edited")));
    await until("the subagent is idle", async () => (await user.brief(child)).thread.status === "idle");
    assert.equal((await user.brief(parent)).thread.status, "working");
  });

  test(`${agent.name} gets the answer to ask_human, and its server answers meanwhile`, async (t) => {
    const session = await Session.integrated(t, agent);
    const { user, model } = session;
    session.prompt("Migrate");
    const { request, web, thread } = await startServer(session);
    request.reply(termd("ask_human", { question: "Which database?" }));
    const question = await until("the question is asked", async () => (await user.brief(thread)).questions[0]);
    assert.equal(await web.hit(), 1);
    assert((await user.brief(thread)).thread.paused);
    assert.match(await user.termctl("ls"), /Migrate \(waiting/);

    await user.termctl("answer", question.id, "The staging one");
    const last = await model.next();
    assert.match(last.result, /The staging one/);
    await finish(session, last);
  });

  test(`${agent.name} is denied a call that is held too long, and its model is told why`, async (t) => {
    const session = await Session.integrated(t, agent);
    session.editHooks((hooks) => {
      const hook = hooks.PreToolUse?.[0]?.hooks[0] ?? assert.fail("there is no PreToolUse hook");
      hook.command = hook.command.replace(/--deny-after \S+/, "--deny-after 1s");
    });
    session.prompt("Edit");
    const { request, thread } = await startServer(session);
    const token = await session.user.termctl("pause", "--thread", thread, "--reason", "plan review");
    request.reply(agent.shell("touch edited"));
    await reachesTheGate(session.user, thread, "touch edited");
    await until("the hook has given up", () => !session.user.leftovers().some((it) => it.includes("--deny-after 1s")));
    // The model call that follows is held too.
    await session.user.termctl("resume", token);
    const last = await session.model.next();
    assert.match(last.result, /a human has paused this thread.*plan review/);
    await finish(session, last);
    assert(!existsSync(join(session.user.project, "edited")));
  });

  test(`${agent.name} leaves no server and no open turn when it is killed`, async (t) => {
    const session = await Session.integrated(t, agent);
    session.prompt("Serve the shop");
    const { web, thread } = await startServer(session);
    session.kill();
    await web.ends();
    await until("the thread is idle", async () => (await session.user.brief(thread)).thread.status === "idle");
  });

  test(`${agent.name} goes on working when termd cannot start`, async (t) => {
    const session = await Session.integrated(t, agent);
    const { user, model } = session;
    const broken = join(user.root, "a-file");
    writeFileSync(broken, "");
    session.editHooks((hooks) => {
      for (const hook of Object.values(hooks).flatMap((groups) => groups.flatMap((group) => group.hooks))) {
        hook.command = hook.command.replace(/TERMD_HOME=\S+/, `TERMD_HOME=${broken}`);
      }
    });
    session.prompt("Edit");
    (await model.next()).reply(agent.shell("touch edited"));
    await finish(session, await model.next());
    assert(existsSync(join(user.project, "edited")));
    assert.deepEqual(await user.threads(), []);
  });

  test(`${agent.name} finds the default instance where XDG_STATE_HOME has moved it`, async (t) => {
    const session = await Session.integrated(t, agent, ({ env, home }) => {
      delete env.TERMD_HOME;
      env.XDG_STATE_HOME = join(home, "state");
    });
    session.prompt("Serve the shop");
    const { request } = await startServer(session);
    assert.match(await session.user.termctl("ls"), /Serve the shop \(working\).*\n.* web +running/);
    await finish(session, request);
  });

  test(`${agent.name} works without termd after --remove`, async (t) => {
    const session = await Session.integrated(t, agent);
    await session.user.termctl("integrate", agent.name, "--remove");
    session.prompt("Hello");
    const request = await session.model.next();
    assert(!request.body.includes("mcp__termd"));
    await finish(session, request);
    assert.deepEqual(await session.user.threads(), []);
  });
}

test("claude's terminals survive /clear, can still be stopped by it, and new ones belong to the new thread", async (t) => {
  const session = await Session.integrated(t, claude);
  const say = session.converse();
  say("Before");
  const before = await startServer(session, "old");
  before.request.reply("Started.");
  await until("the turn is over", () => session.output.includes('"type":"result"'));
  say("/clear");
  say("After");
  const after = await startServer(session, "new");
  assert.equal((await session.user.brief(before.thread)).thread.title, "Before");
  assert.equal((await session.user.brief(after.thread)).thread.title, "After");
  assert.equal(await before.web.hit(), 1);
  after.request.reply(termd("stop_terminal", { terminal: "old" }));
  await before.web.ends();
});

test("claude shows as waiting while it asks for permission", async (t) => {
  const session = await Session.integrated(t, claude);
  session.converse()("Tidy up");
  const { request, thread } = await startServer(session);
  request.reply(claude.shell("chmod 700 ."));
  const question = await until("the request shows", async () => (await session.user.brief(thread)).questions[0]);
  assert.equal(question.text, "May it use Bash: chmod 700 .");
  assert.match(await session.user.termctl("ls"), /Tidy up \(waiting/);
});

test("interactive codex runs the hooks once trusted, reports Escape, and ends its terminals after /exit", async (t) => {
  const session = await Session.integrated(t, codex);
  const [{ user, model }, chat] = [session, await Chat.open(session)];
  await chat.say("Serve the shop");

  (await model.next()).reply(termd("start_terminal", serve("web")));
  const web = new Web((await model.next()).result);
  const thread = (await user.terminal("web")).thread_id ?? assert.fail("the terminal has no thread");
  assert.equal((await user.brief(thread)).thread.status, "working");

  await chat.press("Escape");
  await until("the turn is interrupted", async () => (await user.brief(thread)).turns[0]?.state === "interrupted");
  assert.equal(await web.hit(), 1);
  assert.equal((await user.brief(thread)).thread.host_terminal_id, chat.terminal);
  await chat.say("/exit");
  await web.ends();
});

test("claude waits for a human for longer than it lets other tools stay silent", async (t) => {
  const session = await Session.integrated(t, claude, ({ env }) => (env.CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT = "1000"));
  const { user, model } = session;
  session.prompt("Migrate");
  const { request, thread } = await startServer(session);
  request.reply(termd("ask_human", { question: "Which database?" }));
  const question = await until("the question is asked", async () => (await user.brief(thread)).questions[0]);
  // Claude Code looks for silent calls every 30 seconds.
  await sleep(33_000);
  await user.termctl("answer", question.id, "The staging one");
  assert.match((await model.next()).result, /The staging one/);
});
