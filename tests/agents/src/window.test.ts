// Both agents' interactive screens, in a window that has the kitty keyboard protocol and a background of its own.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { test, type TestContext } from "node:test";

import { type Agent, claude, codex } from "./agents.js";
import { until } from "./facts.js";
import { Model } from "./model.js";
import { Scratch, TERMCTL } from "./scratch.js";

const SHIFT_ENTER = "\x1b[13;2u";

/** Types two lines into the agent, and returns the colours that it drew with. */
async function typeTwoLines(t: TestContext, agent: Agent, background: string): Promise<Set<string>> {
  const [user, model] = [new Scratch(t), new Model(agent.protocol)];
  agent.configure(user, await model.listen());
  agent.welcome(user, user.project);
  const command = `stty cols 100 rows 30; exec "$TERMCTL" run --attach --name tui -- node "$AGENT"`;
  const env = {
    ...user.env,
    TERM: "xterm-kitty",
    COLORTERM: "truecolor",
    TERMCTL,
    AGENT: agent.program,
  };
  const window = spawn("script", ["-qfc", command, "/dev/null"], { cwd: user.project, env });
  user.defer(() => {
    model.close();
    window.kill("SIGKILL");
  });
  let shown = "";
  window.stdout.on("data", (data: Buffer) => (shown += data.toString()));
  await until("the window is asked", () => shown.includes("\x1b[0c"));
  window.stdin.write(`\x1b]10;rgb:8080/8080/8080\x07\x1b]11;rgb:${background}\x07\x1b[?0u\x1b[?62;22c`);
  const shows = (pattern: RegExp) =>
    until(`it shows ${pattern.source}`, async () => pattern.test(await user.termctl("screen", "tui"))).catch(async () =>
      assert.fail(await user.termctl("screen", "tui")),
    );
  await shows(agent.isReady);
  await until("the agent turns the kitty protocol on in the window", () => /\[>\d+u/.test(shown));
  window.stdin.write("first");
  await shows(/first/);
  window.stdin.write(SHIFT_ENTER);
  window.stdin.write("second");
  await shows(/first *\n {2}second/);
  return new Set(shown.match(/[34]8;2;\d+;\d+;\d+/g));
}

for (const agent of [codex, claude]) {
  test(`${agent.name} takes Shift+Enter for a line break, and follows the window's background`, async (t) => {
    const dark = await typeTwoLines(t, agent, "0000/0000/0000");
    // Codex waits only a moment to be told the background, and a busy machine can outlast that.
    await until("a light background has colours of its own", async () => {
      const light = await typeTwoLines(t, agent, "ffff/ffff/ffff");
      return [...light].some((colour) => !dark.has(colour));
    });
  });
}
