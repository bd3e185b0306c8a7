// Real servers that detach, erase their environment or outlive their agent, started by the interactive agents.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { claude, codex, Session } from "./agents.js";
import { Chat } from "./chat.js";
import { allProcesses, commandLine, isAlive, isStopped, until, workingFolder } from "./facts.js";
import type { Scratch, Terminal } from "./scratch.js";

const VITE = `node ${join(import.meta.dirname, "../node_modules/vite/bin/vite.js")} --host 127.0.0.1`;
const POSTGRES = `/usr/lib/postgresql/${readdirSync("/usr/lib/postgresql")[0] ?? ""}/bin`;

interface Server {
  command: string;
  /** What the command line of one of its processes matches. */
  process: RegExp;
}

function servers(user: Scratch, port: number): Server[] {
  const vite = (port: number) => ({
    command: `setsid nohup ${VITE} --port ${port} > dev.log 2>&1 &`,
    process: new RegExp(`^node .*vite.* ${port}$`),
  });
  const postgres = {
    command: `${POSTGRES}/pg_ctl -D db -l db.log -o '-k "" -p ${port + 3}' start`,
    process: /^postgres: checkpointer/,
  };
  const list = [
    vite(port),
    vite(port + 1),
    { command: `redis-server --bind 127.0.0.1 --port ${port + 2} --daemonize yes`, process: /^redis-server 127/ },
    {
      command: `setsid node ${join(import.meta.dirname, "browse.js")} &> browse.log &`,
      process: /chromium.* --type=renderer/,
    },
  ];
  // PostgreSQL refuses to run as root.
  if (process.getuid?.() === 0) return list;
  execFileSync(`${POSTGRES}/initdb`, ["--no-sync", join(user.project, "db")], { env: user.env, stdio: "ignore" });
  return [...list, postgres];
}

/** A process of this test that matches. A server's title erases its environment, so it is known by its folder. */
function find(user: Scratch, pattern: RegExp): Promise<number> {
  const isIts = (pid: number) => workingFolder(pid).startsWith(user.root) || commandLine(pid).includes(user.root);
  return until(`${pattern.source} runs`, () => allProcesses().find((it) => pattern.test(commandLine(it)) && isIts(it)));
}

async function entries(user: Scratch, ...flags: string[]): Promise<Terminal[]> {
  const { terminals } = await user.json<{ terminals: Terminal[] }>("ls", ...flags);
  return terminals.filter(({ origin }) => origin === "adopted");
}

for (const [index, agent] of [codex, claude].entries()) {
  test(`each daemon that ${agent.name} starts is one entry, and tmux is left alone`, async (t) => {
    const session = await Session.integrated(t, agent);
    const { user, model } = session;
    agent.allowShell(user, false);
    const [all, chat] = [servers(user, 5000 + index * 10), await Chat.open(session)];
    await chat.say("Bring the stack up");
    (await model.next()).reply(agent.shell(`tmux -S ${user.root}/tmux new -d 'sleep 600'`));
    for (const { command } of all.slice(0, 2)) (await model.next()).reply(agent.shell(`${command} sleep 1`));
    (await model.next()).reply(agent.subagent("Start the rest"));
    let request = await model.next(({ result }) => result === "null");
    for (const { command } of all.slice(2)) {
      request.reply(agent.shell(command.endsWith("&") ? `${command} sleep 1` : command));
      request = await model.next(({ body }) => body.includes("--daemonize"));
    }

    const pids = await Promise.all(all.map((server) => find(user, server.process)));
    const [tmux, listed] = [await find(user, /^tmux /), await entries(user)];
    assert.deepEqual(
      listed.map(({ command }) => command[0]?.replace(/ sleep 1$/, "")),
      all.map(({ command }) => command),
    );
    const [main, child] = [listed[0]?.thread_id ?? "", listed[2]?.thread_id ?? ""];
    assert.deepEqual(
      listed.map(({ thread_id }) => thread_id),
      all.map((_, index) => (index < 2 ? main : child)),
    );
    assert.equal((await user.brief(child)).thread.parent_id, main);

    for (const [index, { id }] of listed.entries()) {
      const token = await user.termctl("pause", id);
      assert.deepEqual(
        pids.map(isStopped),
        pids.map((_, other) => other === index),
      );
      await user.termctl("resume", token);
    }
    for (const [index, { id }] of listed.entries()) {
      await user.termctl("stop", id);
      assert.deepEqual(
        pids.map(isAlive),
        pids.map((_, other) => other > index),
      );
    }
    assert.deepEqual(
      user.leftovers().filter((line) => /chrom|vite|postgres/.test(line)),
      [],
    );
    await user.termctl("stop", "--all");
    assert(isAlive(tmux));
  });

  test(`an MCP server that outlives ${agent.name} is a leftover`, async (t) => {
    const session = await Session.integrated(t, agent);
    const { user, model } = session;
    agent.addServer(user, "leaky", [process.execPath, join(import.meta.dirname, "leaky-server.js")]);
    session.prompt("Hello");
    await model.next();
    const server = await find(user, /leaky-server/);
    assert.deepEqual(await entries(user), []);

    session.killAgentAlone();
    await until("it is listed", async () =>
      (await entries(user, "--orphaned")).find(({ command }) => command[0]?.includes("leaky-server")),
    );
    await user.termctl("stop", "--all", "--orphaned");
    assert(!isAlive(server));
  });
}
