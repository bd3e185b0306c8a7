// The real agents, each set up as its user would and pointed at a scripted model.

import assert from "node:assert/strict";
import { type ChildProcess, spawn } from "node:child_process";
import { appendFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { join } from "node:path";
import type { TestContext } from "node:test";

import { childrenOf, until } from "./facts.js";
import { Model, type Protocol, type ToolCall } from "./model.js";
import { messages, responses } from "./protocols.js";
import { Scratch } from "./scratch.js";

/** Another suite that compiles this file says where the agents are. */
const PACKAGES = process.env.AGENT_PACKAGES ?? join(import.meta.dirname, "../node_modules");
export const CODEX = join(PACKAGES, "@openai/codex/bin/codex.js");
export const CLAUDE = join(PACKAGES, "@anthropic-ai/claude-code/cli-wrapper.cjs");

export interface Agent {
  name: "codex" | "claude";
  protocol: Protocol;
  /** The file of hooks, within the home folder. */
  hooks: string;
  /** Writes the settings that the user had before termd. */
  configure(user: Scratch, url: string): void;
  /** Answers what it would ask on its first interactive start in this folder. */
  welcome(user: Scratch, folder: string): void;
  /** The script that starts it, and what its screen shows once it takes a prompt. */
  program: string;
  isReady: RegExp;
  /** Gives it another MCP server. */
  addServer(user: Scratch, name: string, command: string[]): void;
  /** Node's arguments for one turn with no human. */
  command(prompt: string): string[];
  shell(command: string): ToolCall;
  /** A call of its shell tool that returns while the command runs on. */
  background(command: string): ToolCall;
  /** Lets it run any command, in its sandbox or with none, and reach termd's socket from there. */
  allowShell(user: Scratch, sandbox: boolean): void;
  /** Makes it ask before it runs `mkdir`. */
  guardMkdir(user: Scratch): void;
  subagent(task: string): ToolCall;
}

export const codex: Agent = {
  name: "codex",
  protocol: responses,
  hooks: "codex/hooks.json",
  configure(user, url) {
    const folder = join(user.home, "codex");
    Object.assign(user.env, { CODEX_HOME: folder, SCRIPTED_KEY: "dummy" });
    mkdirSync(folder);
    const config = [
      'model = "scripted"',
      'model_provider = "scripted"',
      'sandbox_mode = "danger-full-access"',
      'approval_policy = "never"',
      "analytics.enabled = false",
      // How long Codex's background server keeps a session that its user has left; a minute by default.
      "thread_unload_delay_secs = 1",
      "[model_providers.scripted]",
      'name = "scripted"',
      `base_url = "${url}/v1"`,
      'env_key = "SCRIPTED_KEY"',
    ];
    writeFileSync(join(folder, "config.toml"), config.join("\n") + "\n");
  },
  welcome(user, folder) {
    appendFileSync(join(user.home, "codex/config.toml"), `\n[projects."${folder}"]\ntrust_level = "trusted"\n`);
  },
  program: CODEX,
  isReady: /scripted default/,
  addServer(user, name, [command, ...args]) {
    const table = `\n[mcp_servers.${name}]\ncommand = ${JSON.stringify(command)}\nargs = ${JSON.stringify(args)}\n`;
    appendFileSync(join(user.home, "codex/config.toml"), `${table}startup_timeout_sec = 60\n`);
  },
  // The flag stands for the user's visit to /hooks.
  command: (prompt) => [CODEX, "exec", "--skip-git-repo-check", "--dangerously-bypass-hook-trust", prompt],
  shell: (cmd) => ({ name: "exec_command", input: { cmd } }),
  background: (cmd) => ({ name: "exec_command", input: { cmd, yield_time_ms: 500 } }),
  allowShell(user, sandbox) {
    const path = join(user.home, "codex/config.toml");
    const mode = '"workspace-write"\nsandbox_workspace_write.network_access = true';
    if (sandbox) writeFileSync(path, readFileSync(path, "utf8").replace('"danger-full-access"', mode));
  },
  guardMkdir(user) {
    const path = join(user.home, "codex/config.toml");
    writeFileSync(path, readFileSync(path, "utf8").replace('"never"', '"on-request"'));
    mkdirSync(join(user.home, "codex/rules"));
    writeFileSync(
      join(user.home, "codex/rules/default.rules"),
      'prefix_rule(pattern = ["mkdir"], decision = "prompt")',
    );
  },
  subagent: (message) => ({ namespace: "multi_agent_v1", name: "spawn_agent", input: { message } }),
};

function editClaudeState(user: Scratch, edit: (state: Record<string, object | undefined>) => object): void {
  const path = join(user.home, "claude/.claude.json");
  const state = JSON.parse(existsSync(path) ? readFileSync(path, "utf8") : "{}") as Record<string, object>;
  writeFileSync(path, JSON.stringify(edit(state)));
}

export const claude: Agent = {
  name: "claude",
  protocol: messages,
  hooks: "claude/settings.json",
  configure(user, url) {
    const folder = join(user.home, "claude");
    Object.assign(user.env, {
      CLAUDE_CONFIG_DIR: folder,
      ANTHROPIC_BASE_URL: url,
      ANTHROPIC_API_KEY: "dummy",
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
    });
    mkdirSync(folder);
    const permissions = { defaultMode: "default", allow: ["mcp__termd", "Bash(touch:*)"] };
    writeFileSync(join(folder, "settings.json"), JSON.stringify({ permissions }));
  },
  welcome(user, folder) {
    editClaudeState(user, (state) => ({
      ...state,
      hasCompletedOnboarding: true,
      hasSeenAutoDefaultNudge: true,
      customApiKeyResponses: { approved: ["dummy"] },
      theme: "auto",
      projects: { ...state.projects, [folder]: { hasTrustDialogAccepted: true } },
    }));
  },
  program: CLAUDE,
  isReady: /❯/,
  addServer(user, name, [command, ...args]) {
    editClaudeState(user, (state) => ({ ...state, mcpServers: { ...state.mcpServers, [name]: { command, args } } }));
  },
  command: (prompt) => [CLAUDE, "--print", prompt],
  shell: (command) => ({ name: "Bash", input: { command } }),
  background: (command) => ({ name: "Bash", input: { command, run_in_background: true } }),
  allowShell(user, enabled) {
    const path = join(user.home, "claude/settings.json");
    const settings = JSON.parse(readFileSync(path, "utf8")) as { permissions: { allow: string[] } };
    settings.permissions.allow.push("Bash");
    const sandbox = { enabled, failIfUnavailable: true, network: { allowAllUnixSockets: true } };
    writeFileSync(path, JSON.stringify({ ...settings, sandbox }));
  },
  guardMkdir(user) {
    const path = join(user.home, "claude/settings.json");
    const settings = JSON.parse(readFileSync(path, "utf8")) as { permissions: { ask: string[] } };
    settings.permissions.ask = ["Bash(mkdir:*)"];
    writeFileSync(path, JSON.stringify(settings));
  },
  subagent: (prompt) => ({ name: "Agent", input: { description: "Help", prompt, subagent_type: "general-purpose" } }),
};

/** A call of one of termd's tools, which both agents name alike. */
export function termd(name: string, input: object): ToolCall {
  return { namespace: "mcp__termd", name, input };
}

export type Hooks = Record<string, { hooks: { type: string; command: string; timeout?: number }[] }[]>;

export class Session {
  readonly user: Scratch;
  readonly model: Model;
  output = "";
  /** The folders in which the agent has been opened. */
  readonly welcomed = new Set<string>();
  private child?: ChildProcess;

  private constructor(
    t: TestContext,
    readonly agent: Agent,
  ) {
    this.user = new Scratch(t);
    this.model = new Model(agent.protocol);
    this.user.defer(() => {
      this.model.close();
      if (this.child?.exitCode || process.env.SHOW_AGENT) t.diagnostic(this.output);
      this.kill();
    });
  }

  /** A user who has run `termctl integrate`. */
  static async integrated(t: TestContext, agent: Agent, prepare?: (user: Scratch) => void): Promise<Session> {
    assert.deepEqual(
      Object.keys(networkInterfaces()),
      ["lo"],
      "a real agent runs only where there is no network: use ./run",
    );
    const session = new Session(t, agent);
    prepare?.(session.user);
    agent.configure(session.user, await session.model.listen());
    await session.user.termctl("integrate", agent.name);
    return session;
  }

  editHooks(edit: (hooks: Hooks) => void): void {
    const path = join(this.user.home, this.agent.hooks);
    const settings = JSON.parse(readFileSync(path, "utf8")) as { hooks: Hooks };
    edit(settings.hooks);
    writeFileSync(path, JSON.stringify(settings));
  }

  private start(args: string[]): ChildProcess {
    const child = spawn(process.execPath, args, { cwd: this.user.project, env: this.user.env, detached: true });
    for (const stream of [child.stdout, child.stderr])
      stream.on("data", (data: Buffer) => (this.output += data.toString()));
    return (this.child = child);
  }

  prompt(text: string): void {
    this.start(this.agent.command(text)).stdin?.end();
  }

  /** Starts Claude Code as an editor does, for many turns. Returns the way to send it a message. */
  converse(): (message: string) => void {
    const stream = ["--input-format", "stream-json", "--output-format", "stream-json", "--verbose"];
    const { stdin } = this.start([CLAUDE, "--print", ...stream, "--permission-prompt-tool", "stdio"]);
    return (content) => stdin?.write(JSON.stringify({ type: "user", message: { role: "user", content } }) + "\n");
  }

  /** Kills the agent's process group: npm's launcher and the program that it started. */
  kill(): void {
    if (this.child?.pid && this.child.exitCode === null && this.child.signalCode === null) {
      process.kill(-this.child.pid, "SIGKILL");
    }
  }

  /** Kills the program that npm's launcher started, and nothing that it has started in turn. */
  killAgentAlone(): void {
    for (const pid of childrenOf(this.child?.pid ?? assert.fail("the agent does not run")))
      process.kill(pid, "SIGKILL");
  }

  /** The exit code, or the signal's name. */
  exit(): Promise<number | string> {
    return until("the agent exits", () => this.child?.exitCode ?? this.child?.signalCode ?? undefined);
  }
}
