// Both agents' interactive screens, in a window that has the kitty keyboard protocol and a background of its own.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { appendFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test, type TestContext } from "node:test";

import { type Agent, CLAUDE, claude, CODEX, codex } from "./agents.js";
import { until } from "./facts.js";
import { Model } from "./model.js";
import { Scratch, TERMCTL } from "./scratch.js";

const SHIFT_ENTER = "\x1b[13;2u";

/** Answers what the agent would ask on its first start. */
function welcome(user: Scratch, agent: Agent): void {
  if (agent === codex) {
    appendFileSync(join(user.home, "codex/config.toml"), `\n[projects."${user.project}"]\ntrust_level = "trusted"\n`);
    return;
  }
  const projects = { [user.project]: { hasTrustDialogAccepted: true } };
  const state = {
    hasCompletedOnboarding: true,
    customApiKeyResponses: { approved: ["dummy"] },
    theme: "auto",
    projects,
  };
  writeFileSync(join(user.home, "claude/.claude.json"), JSON.stringify(state));
}

/** Types two lines into the agent, and returns the colours that it drew with. */
async function typeTwoLines(t: TestContext, agent: Agent, background: string): Promise<Set<string>> {
  const [user, model] = [new Scratch(t), new Model(agent.protocol)];
  agent.configure(user, await model.listen());
  welcome(user, agent);
  const command = `stty cols 100 rows 30; exec "$TERMCTL" run --attach --name tui -- node "$AGENT"`;
  const env = {
    ...user.env,
    TERM: "xterm-kitty",
    COLORTERM: "truecolor",
    TERMCTL,
    AGENT: agent === codex ? CODEX : CLAUDE,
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
  await shows(agent === codex ? /scripted default/ : /❯/);
  assert.match(shown, /\[>\d+u/, "the agent turns the kitty protocol on in the window");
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
    const light = await typeTwoLines(t, agent, "ffff/ffff/ffff");
    assert.ok([...light].some((colour) => !dark.has(colour)));
  });
}
