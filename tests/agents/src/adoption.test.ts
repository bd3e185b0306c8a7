// Servers that the real agents start with their own shell tool.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { claude, codex, Session } from "./agents.js";
import { commandLine, isAlive, isStopped, until } from "./facts.js";
import { type Scratch, TERMCTL, type Terminal } from "./scratch.js";
import { SERVER } from "./web.js";

/** The entry of the server on this port, and that server's pid as the kernel has it. */
async function findServer(user: Scratch, port: number): Promise<{ entry: Terminal; pid: number }> {
  const entry = await until(`port ${port} is listed`, async () =>
    (await user.json<{ terminals: Terminal[] }>("ls")).terminals.find(({ ports }) => ports.includes(port)),
  );
  const pid = user.processes().find((pid) => new RegExp(`^node \\S+server.js ${port}$`).test(commandLine(pid)));
  return { entry, pid: pid ?? assert.fail("the server does not run") };
}

for (const agent of [codex, claude]) {
  for (const sandbox of [false, true]) {
    const name = `${agent.name}${sandbox ? " in its sandbox" : ""}`;

    test(`${name} and its subagent start servers that are listed, paused and stopped alone`, async (t) => {
      const session = await Session.integrated(t, agent);
      const { user, model } = session;
      agent.allowShell(user, sandbox);
      const [webCommand, docsCommand] = [`${SERVER} 3000 && echo "it's over"`, `${SERVER} 4000`];
      session.prompt("Serve the shop");
      (await model.next()).reply(agent.background(webCommand));
      (await model.next()).reply(agent.subagent("Serve the docs"));
      (await model.next(({ result }) => result === "null")).reply(agent.background(docsCommand));
      const subagent = await model.next(({ body }) => body.includes("server.js' 4000"));

      const [web, docs] = [await findServer(user, 3000), await findServer(user, 4000)];
      assert.deepEqual([web.entry.origin, web.entry.command, web.entry.ports], ["adopted", [webCommand], [3000]]);
      assert.deepEqual([docs.entry.command, docs.entry.ports], [[docsCommand], [4000]]);
      const child = docs.entry.thread_id ?? assert.fail("the entry has no thread");
      assert.equal((await user.brief(child)).thread.parent_id, web.entry.thread_id);
      assert.equal((await user.termctl("ls", "-q")).split("\n").length, 2);
      if (agent === claude) assert.match(await user.termctl("logs", web.entry.id), /port=3000 .* ready/);

      const token = await user.termctl("pause", "--thread", child);
      assert.deepEqual([isStopped(web.pid), isStopped(docs.pid)], [false, true]);
      await user.termctl("daemon", "restart");
      await user.termctl("resume", token);
      assert(!isStopped(docs.pid));

      await user.termctl("stop", docs.entry.id);
      assert.deepEqual([isAlive(web.pid), isAlive(docs.pid)], [true, false]);
      await user.termctl("stop", web.entry.id);
      assert(!user.leftovers().some((line) => line.includes("server.js") || line === "sleep 600"));
      subagent.reply(agent.shell("touch edited"));
      await until("the agent carries on", () => existsSync(join(user.project, "edited")));
    });

    test(`${name} ${sandbox ? "cannot" : "can"} have termd run a command`, async (t) => {
      const session = await Session.integrated(t, agent);
      agent.allowShell(session.user, sandbox);
      session.prompt("Run it");
      (await session.model.next()).reply(agent.shell(`'${TERMCTL}' run -- true; echo "status $?"`));
      const { result } = await session.model.next();
      assert.match(result, sandbox ? /status 6/ : /status 0/);
      assert.equal(result.includes("MCP tools"), sandbox);
    });
  }
}
