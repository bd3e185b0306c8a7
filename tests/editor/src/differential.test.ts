// The same work in the editor without termd and with it. Nothing that the user can observe may differ.

import assert from "node:assert/strict";
import { existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test, type TestContext } from "node:test";

import { DEADLINE_MS, until } from "../../agents/src/facts.js";
import { Editor, type Window } from "./editor.js";

const ERROR = { regexp: "^(main\\.c):(\\d+): (error): (.*)$", file: 1, line: 2, severity: 3, message: 4 };
/** 29 MB, in lines that fit a row, with 30 errors among them. */
const NOISE = `awk 'BEGIN { for (n = 1; n <= 300000; n++) print n % 10000 ? sprintf("%096d", n) : "main.c:" n ": error: bad" }'`;

const TASKS = {
  shell: { command: "sh -c 'echo runs in $(cat /proc/$PPID/comm)'; true" },
  serve: { command: "nohup sleep 601 >/dev/null 2>&1 & sleep 602 & read key" },
  fail: { command: "echo out; echo err >&2; exit 7" },
  signal: { command: "sh -c 'kill -KILL $PPID'; sleep 600" },
  process: { type: "process", command: "sh", args: ["-c", "echo plain; exit 3"] },
  // It ends on Enter, since the editor drops the problems in what it has not drawn 0.2 s after a task's end.
  noise: { command: `${NOISE}; echo all printed; read key`, problemMatcher: { owner: "c", pattern: ERROR } },
};

/** One user's window on a project with those tasks. */
class Trial {
  constructor(
    readonly editor: Editor,
    readonly window: Window,
    readonly hasTermd: boolean,
  ) {}

  static async begin(t: TestContext, shell: string, hasTermd: boolean): Promise<Trial> {
    const editor = await Editor.start(t, { "terminal.integrated.defaultProfile.linux": shell, "termd.maxTabs": 0 });
    writeFileSync(join(editor.user.home, ".zshrc"), "");
    if (hasTermd) await editor.user.termctl("integrate", "vscode");
    const common = { type: "shell", problemMatcher: [], presentation: { echo: false, clear: true } };
    const tasks = Object.entries(TASKS).map(([label, task]) => ({ label, ...common, ...task }));
    mkdirSync(join(editor.project("shop"), ".vscode"));
    writeFileSync(join(editor.project("shop"), ".vscode/tasks.json"), JSON.stringify({ version: "2.0.0", tasks }));
    return new Trial(editor, await editor.open("shop"), hasTermd);
  }

  /** Reading the whole buffer again and again would slow a noisy task down, so this reads only the screen. */
  async displays(text: string): Promise<void> {
    await this.window.page.locator(".xterm-rows", { hasText: text }).waitFor({ timeout: 10 * DEADLINE_MS });
  }

  /** Runs a task to its end, and closes its tab. One that waits for Enter gets it after `hasDoneItsWork`. */
  async task(
    label: keyof typeof TASKS,
    hasDoneItsWork?: () => Promise<unknown>,
  ): Promise<{ output: string[]; exitCode: string | undefined }> {
    await this.window.listTasks();
    await this.window.choose(label);
    if (hasDoneItsWork) {
      await hasDoneItsWork();
      await this.window.enter("");
    }
    await this.displays("Terminal will be reused");
    const text = await this.window.text();
    await this.window.enter("");
    await this.window.hasTabs();
    const output = text.split("\n").filter((line) => line.trim() !== "" && !line.startsWith(" * "));
    return { output: output.slice(-3), exitCode: /exit code: (\d+)/.exec(text)?.[1] };
  }

  /** Returns whether the new shell is in termd. */
  async openShell(): Promise<boolean> {
    await this.window.command("Terminal: Create New Terminal");
    await this.window.shows(/[#$%>] $/m);
    return (await this.ask('echo "in=$TERMD_TERMINAL."', /in=(\w*)\./)) !== "";
  }

  async ask(line: string, answer: RegExp): Promise<string | undefined> {
    await this.window.enter(line);
    return (await this.window.shows(answer))[1];
  }

  sleepers(): string[] {
    return this.editor.user
      .leftovers()
      .filter((line) => /^sleep 60\d$/.test(line))
      .sort();
  }

  /** Those that are left once all that the hang-up ends have gone. */
  async survivors(doomed: string): Promise<string[]> {
    await until(`${doomed} has ended`, () => !this.sleepers().includes(doomed));
    return this.sleepers();
  }
}

/** Both runs must give what is expected, which is how the editor behaves by itself. */
function compare(name: string, shell: string, expected: object, work: (trial: Trial) => Promise<object>): void {
  for (const hasTermd of [false, true]) {
    test(`${name}, in ${shell}, ${hasTermd ? "with" : "without"} termd`, async (t) => {
      assert.deepEqual(await work(await Trial.begin(t, shell, hasTermd)), expected);
    });
  }
}

async function everydayWork(trial: Trial): Promise<object> {
  const { window, editor, hasTermd } = trial;
  const [shell, fail, signal] = [await trial.task("shell"), await trial.task("fail"), await trial.task("signal")];
  await trial.task("serve", () => until("both servers run", () => trial.sleepers().length === 2));
  const afterTask = await trial.survivors("sleep 602");

  assert.equal(await trial.openShell(), hasTermd);
  await window.enter("yes");
  await window.shows(/^y\ny$/m);
  await window.page.keyboard.press("Control+C");
  const afterCtrlC = await trial.ask("echo back in $(expr 1 + 1)", /back in (\d)/);
  await window.enter("tmux -S tmux.sock new -d sleep 603; exit");
  await window.hasTabs();

  await trial.openShell();
  const { user } = editor;
  await user.termctl("daemon", "stop");
  const withNoDaemon = await trial.ask("echo alone $(expr 1 + 2)", /alone (\d)/);
  await window.enter("sleep 604");
  await until("the job runs", () => trial.sleepers().includes("sleep 604"));
  await window.command("Terminal: Kill the Active Terminal Instance");
  const afterTabs = await trial.survivors("sleep 604");
  assert.ok(!existsSync(join(user.root, "termd/termd.sock")), "a tab has started the daemon");

  if (hasTermd) {
    await user.termctl("stop", "--all", "--orphaned");
    assert.ok(!trial.sleepers().includes("sleep 601"));
  }
  return { shell, fail, signal, afterTask, afterCtrlC, withNoDaemon, afterTabs };
}

for (const shell of ["bash", "zsh", "fish"]) {
  const expected = {
    shell: { output: [`runs in ${shell}`], exitCode: undefined },
    fail: { output: ["out", "err"], exitCode: "7" },
    signal: { output: [], exitCode: undefined },
    afterTask: ["sleep 601"],
    afterCtrlC: "2",
    withNoDaemon: "3",
    afterTabs: ["sleep 601", "sleep 603"],
  };
  compare("tasks, shells and what survives them", shell, expected, everydayWork);
}

const afterMishaps = { problems: "30", plain: { output: ["plain"], exitCode: "3" }, exitCodes: ["7", "7"] };
compare("a noisy task, and termd's files going away", "bash", afterMishaps, async (trial) => {
  const { window, editor, hasTermd } = trial;
  const { user } = editor;
  await trial.task("noise", () => trial.displays("all printed"));
  // The editor shows them all at once, a moment after the task's end.
  const problems = await until("the problems are counted", async () => {
    const count = await window.page.locator('[id="status.problems"] a').getAttribute("aria-label");
    return /Errors: (\d+)/.exec(count ?? "")?.[1];
  });
  const plain = await trial.task("process");
  const exitCodes: (string | undefined)[] = [];
  const works = async (isInTermd: boolean) => {
    assert.equal(await trial.openShell(), isInTermd);
    await window.enter("exit");
    await window.hasTabs();
    exitCodes.push((await trial.task("fail")).exitCode);
  };

  await user.termctl("daemon", "stop");
  rmSync(join(user.root, "termd"), { recursive: true });
  await works(hasTermd);
  await user.termctl("integrate", "vscode", "--remove");
  await works(false);
  return { problems, plain, exitCodes };
});

test("settings that were synced from a machine with termd open a shell and run a task", async (t) => {
  const { editor } = await Trial.begin(t, "zsh", true);
  const shims = readdirSync(join(editor.user.home, ".local/share")).filter((name) => name.startsWith("termd"));
  assert.equal(shims.length, 1);
  rmSync(join(editor.user.home, ".local/share", ...shims), { recursive: true });
  const trial = new Trial(editor, await editor.open("shop"), false);
  assert.deepEqual((await trial.task("shell")).output, ["runs in zsh"]);
  assert.equal(await trial.openShell(), false);
});
