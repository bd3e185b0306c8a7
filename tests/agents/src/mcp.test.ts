// `termctl mcp`, driven by the official TypeScript client.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { CallToolResultSchema } from "@modelcontextprotocol/sdk/types.js";

import { isStopped, until } from "./facts.js";
import { Scratch, TERMCTL } from "./scratch.js";
import { serve, SERVER, Web } from "./web.js";

type Input = Record<string, unknown>;

async function connect(user: Scratch, flags: string[] = [], env: Record<string, string> = {}) {
  const client = new Client({ name: "termd-tests", version: "1" });
  const transport = new StdioClientTransport({
    command: TERMCTL,
    args: ["mcp", ...flags],
    cwd: user.project,
    env: { ...user.env, ...env },
  });
  user.defer(() => client.close());
  await client.connect(transport);

  /** The calls of one thread: `call` must succeed, `fail` must not, and each returns the reply's text. */
  const as = (threadId?: string) => {
    const expecting =
      (isError: boolean) =>
      async (name: string, input: Input = {}, signal?: AbortSignal) => {
        const reply = await client.callTool({ name, arguments: input, _meta: { threadId } }, undefined, { signal });
        const result = CallToolResultSchema.parse(reply);
        const text = result.content.map((block) => (block.type === "text" ? block.text : "")).join("");
        assert.equal(result.isError ?? false, isError, text);
        return text;
      };
    return { call: expecting(false), fail: expecting(true) };
  };
  return { client, transport, as, ...as("mine") };
}

function cursorOf(reply: string): number {
  return Number(/\ncursor: (\d+)$/.exec(reply)?.[1] ?? assert.fail(`no cursor in: ${reply}`));
}

test("the server lists its tools, and marks those that only read", async (t) => {
  const { client } = await connect(new Scratch(t));
  const { tools } = await client.listTools();
  assert.deepEqual(
    Object.fromEntries(
      tools.map((tool) => [tool.name, [tool.annotations?.readOnlyHint, tool.inputSchema.required ?? []]]),
    ),
    {
      start_terminal: [false, ["command"]],
      list_terminals: [true, []],
      read_terminal: [true, ["terminal"]],
      send_input: [false, ["terminal"]],
      wait_terminal: [true, ["terminal"]],
      restart_terminal: [false, ["terminal"]],
      stop_terminal: [false, ["terminal"]],
      ask_human: [false, ["question"]],
    },
  );
  // Some models' APIs refuse a list of types.
  const types = tools.flatMap((tool) => Object.values(tool.inputSchema.properties ?? {}));
  assert(types.every((argument) => typeof (argument as { type: unknown }).type === "string"));
});

test("a server is ready when it is returned, is listed, and is gone once stopped", async (t) => {
  const { call } = await connect(new Scratch(t));
  assert.equal(await call("list_terminals"), "no terminals");
  // The port is free because the network namespace is this suite's own.
  await call("start_terminal", { command: `sleep 1; ${SERVER} 3100`, name: "web", ready_port: 3100 });
  assert.equal(await (await fetch("http://127.0.0.1:3100/")).text(), "1");
  const web = new Web(await call("wait_terminal", { terminal: "web", text: "ready", cursor: 0 }));
  await until("the port is listed", async () => /web +running +:3100/.test(await call("list_terminals")));

  await call("stop_terminal", { terminal: "web" });
  assert(web.isGone);
  assert.equal(await call("list_terminals"), "no terminals");
  assert.match(await call("list_terminals", { include_ended: true }), /web +stopped/);
});

test("input reaches a program, and a cursor reads only what is new", async (t) => {
  const { call } = await connect(new Scratch(t));
  const command = String.raw`printf '\033[1mname?\033[0m\n'; while read -r name; do echo "hello $name"; done; exit 3`;
  const first = await call("start_terminal", { command, name: "repl", ready_text: "name\\?" });
  assert.match(first, /repl running\nname\?\n/);

  await call("send_input", { terminal: "repl", text: "Ada" });
  await call("wait_terminal", { terminal: "repl", text: "hello Ada\\n", cursor: cursorOf(first) });
  const next = await call("read_terminal", { terminal: "repl", cursor: cursorOf(first) });
  assert.deepEqual(next.split("\n").slice(1, -1), ["Ada", "hello Ada"]);
  assert.match(await call("read_terminal", { terminal: "repl", cursor: cursorOf(next) }), /\[no output\]/);
  assert.match(await call("read_terminal", { terminal: "repl", screen: true }), /name\?\nAda\nhello Ada/);
  assert.match(await call("wait_terminal", { terminal: "repl", timeout_seconds: 0.1 }), /^timed out/);

  await call("send_input", { terminal: "repl", keys: ["C-d"] });
  assert.match(await call("wait_terminal", { terminal: "repl" }), /exited \(3\)/);
});

test("a wait finds no text in the command just sent, nor in output already read", async (t) => {
  const { call } = await connect(new Scratch(t));
  const first = await call("start_terminal", { command: "echo done; PS1='> ' sh", name: "sh", ready_text: ">" });
  await call("send_input", { terminal: "sh", text: "sleep 3; echo done" });
  const early = { terminal: "sh", text: "done", timeout_seconds: 0.3 };
  assert.match(await call("wait_terminal", early), /^timed out/);
  assert.match(await call("wait_terminal", { ...early, cursor: cursorOf(first) }), /^timed out/);
  assert.match(await call("wait_terminal", { terminal: "sh", text: "done" }), /echo done\ndone\n/);
});

test("a wait finds no text in an echo that comes late, as over ssh", async (t) => {
  const { call } = await connect(new Scratch(t));
  const command = 'stty -echo; echo ready; read -r line; sleep 1; echo "$line"; sleep 1; echo all done; cat';
  await call("start_terminal", { command, name: "remote", ready_text: "ready" });
  await call("send_input", { terminal: "remote", text: "tell me when done" });
  assert.match(await call("wait_terminal", { terminal: "remote", text: "done" }), /all done/);
});

test("several lines arrive as one paste, and git opens no editor", async (t) => {
  const { call } = await connect(new Scratch(t), [], { GIT_EDITOR: "vi", EDITOR: "vi" });
  const command = String.raw`stty raw -echo; printf '\033[?2004hready'; cat -v`;
  await call("start_terminal", { command, name: "repl", ready_text: "ready" });
  assert.match(await call("send_input", { terminal: "repl", text: "if x:\n  y\n" }), /200~if x:\n {2}y\^\[\[201~\^M/);
  const commit = "git init -q && git -c user.name=a -c user.email=a@b commit --allow-empty";
  await call("start_terminal", { command: commit, name: "git" });
  assert.match(await call("wait_terminal", { terminal: "git" }), /exited \(1\)[^]*empty commit message/);
});

test("a command runs in its cwd with no pager, and a flood makes a short reply", async (t) => {
  const user = new Scratch(t);
  mkdirSync(join(user.project, "app"));
  const { call } = await connect(user, [], { PAGER: "less", GIT_PAGER: "less" });
  await call("start_terminal", { command: 'seq 50000; echo "$PAGER $GIT_PAGER $(pwd)"', name: "flood", cwd: "app" });
  const reply = await call("wait_terminal", { terminal: "flood", cursor: 0 });
  assert(reply.includes(`\n50000\ncat cat ${user.project}/app\n`), reply.slice(-200));
  assert.match(reply, /\[\d+ earlier bytes left out\]/);
  assert(reply.length < 17_000);
});

test("a wrong call gets a reason, and the session goes on", async (t) => {
  const { client, call, fail } = await connect(new Scratch(t));
  assert.match(await fail("start_terminal"), /missing field `command`/);
  assert.match(await fail("start_terminal", { command: "true", ready_port: "web" }), /invalid type: string "web"/);
  assert.match(
    await fail("start_terminal", { command: "echo no such module; exit 1", ready_text: "ready" }),
    /no such module/,
  );
  assert.match(await fail("stop_terminal", { terminal: " " }), /"terminal" is blank/);
  assert.match(await fail("read_terminal", { terminal: "nothing" }), /nothing/);
  await assert.rejects(client.callTool({ name: "reboot" }), /tool not found/);
  assert.equal(await call("list_terminals"), "no terminals");
});

test("the thread is the call's, else the environment's, else a new one", async (t) => {
  const user = new Scratch(t);
  const named = await connect(user, [], { TERMD_THREAD: "from-env" });
  await named.as("from-call").call("start_terminal", { command: "cat", name: "a" });
  await named.as().call("start_terminal", { command: "cat", name: "b" });
  await (await connect(user)).as().call("start_terminal", { command: "cat", name: "c" });
  assert.equal((await user.terminal("a")).thread_id, "from-call");
  assert.equal((await user.terminal("b")).thread_id, "from-env");
  assert.match((await user.terminal("c")).thread_id ?? "", /^mcp-/);
});

test("an agent reads every terminal, and changes only those of its own tree", async (t) => {
  const user = new Scratch(t);
  const { as, call, fail } = await connect(user);
  await user.termctl("thread", "new", "mine");
  await user.termctl("thread", "new", "child", "--parent", "mine");
  await user.termctl("run", "--name", "users", "--", "cat");
  const theirs = new Web(await as("other").call("start_terminal", serve("theirs")));
  const childs = new Web(await as("child").call("start_terminal", serve("childs")));

  assert.match(await call("list_terminals"), /theirs/);
  assert.match(await call("read_terminal", { terminal: "theirs" }), /ready/);
  assert.match(await fail("stop_terminal", { terminal: "theirs" }), /belongs to another thread, other/);
  assert.match(await fail("send_input", { terminal: "theirs", keys: ["C-c"] }), /belongs to another thread/);
  assert.match(await fail("stop_terminal", { terminal: "users" }), /belongs to the user/);
  assert.equal(await theirs.hit(), 1);

  await user.termctl("run", "--thread", "mine", "--workspace", "/", "--name", "elsewhere", "--", "cat");
  assert.match(await call("read_terminal", { terminal: "elsewhere" }), /running/);
  assert.match(await fail("stop_terminal", { terminal: "elsewhere" }), /in another workspace/);

  await call("stop_terminal", { terminal: "childs" });
  assert(childs.isGone);
});

test("an editor's interactive shell cannot be read", async (t) => {
  const user = new Scratch(t);
  const { call, fail } = await connect(user);
  const tab = spawn("script", ["-qc", `${TERMCTL} editor-shell -- sh`, "/dev/null"], {
    cwd: user.project,
    env: user.env,
  });
  user.defer(() => tab.kill("SIGKILL"));
  tab.stdin.write("echo hunter$((1 + 1))\n");
  const terminal = await until("it is listed", async () => (await user.termctl("ls", "-q")) || false);
  await user.termctl("wait", terminal, "--text", "hunter2");
  for (const input of [{}, { screen: true }])
    assert.match(await fail("read_terminal", { terminal, ...input }), /own shell/);
  assert.match(await fail("wait_terminal", { terminal, text: "hunter" }), /own shell/);
  assert.doesNotMatch(await call("list_terminals"), /hunter/);
});

test("--any-thread lets an agent stop another thread's terminal", async (t) => {
  const { as, call } = await connect(new Scratch(t), ["--any-thread"]);
  const web = new Web(await as("other").call("start_terminal", serve("web")));
  await call("stop_terminal", { terminal: "web" });
  assert(web.isGone);
});

test("ask_human holds the thread's tree, but no server and no other thread, until it is answered", async (t) => {
  const user = new Scratch(t);
  const { as, call } = await connect(user);
  await user.termctl("thread", "new", "mine");
  await user.termctl("thread", "new", "child", "--parent", "mine");
  const start = async (thread: string) => {
    await as(thread).call("start_terminal", { command: "echo up; exec sleep 600", name: thread, ready_text: "up" });
    return (await user.terminal(thread)).pid;
  };
  const pids = await Promise.all(["mine", "child", "other"].map(start));
  const web = new Web(await call("start_terminal", serve("web")));

  const answer = call("ask_human", { question: "Drop the table?" });
  const question = await until("the question is asked", async () => (await user.brief("mine")).questions[0]);
  assert.equal(question.text, "Drop the table?");
  for (const name of ["mine", "child"])
    await until(`${name} is paused`, async () => (await user.terminal(name)).state === "paused");
  assert.deepEqual(pids.map(isStopped), [true, true, false]);
  assert.equal(await web.hit(), 1);

  await user.termctl("answer", question.id, "Keep it");
  assert.equal(await answer, "Keep it");
  await until("all run again", () => !pids.some(isStopped));
});

test("a cancelled question lets the tree go", async (t) => {
  const user = new Scratch(t);
  const { call } = await connect(user);
  await call("start_terminal", { command: "echo up; exec sleep 600", name: "build", ready_text: "up" });
  const { pid } = await user.terminal("build");
  const cancel = new AbortController();
  const answer = call("ask_human", { question: "Go on?" }, cancel.signal);
  await until("the terminal is paused", () => isStopped(pid));
  cancel.abort();
  await assert.rejects(answer);
  await until("it runs again", () => !isStopped(pid));
  assert.deepEqual((await user.brief("mine")).questions, []);
});

for (const ending of ["disconnects", "is killed"]) {
  test(`terminals end when the agent ${ending}, unless they are kept`, async (t) => {
    const { client, transport, call } = await connect(new Scratch(t));
    const web = new Web(await call("start_terminal", serve("web")));
    const kept = new Web(await call("start_terminal", { ...serve("kept"), keep: true }));
    if (ending === "disconnects") await client.close();
    else process.kill(transport.pid ?? assert.fail("the MCP server has no pid"), "SIGKILL");
    await web.ends();
    assert.equal(await kept.hit(), 1);
  });
}

test("a session outlasts a restart of the daemon, and still takes its terminals with it", async (t) => {
  const user = new Scratch(t);
  const { client, call } = await connect(user);
  const web = new Web(await call("start_terminal", serve("web")));
  await user.termctl("daemon", "restart");
  assert.match(await call("read_terminal", { terminal: "web" }), /web running/);
  assert.equal(await web.hit(), 1);
  await client.close();
  await web.ends();
});
