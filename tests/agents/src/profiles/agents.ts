// Five more agents, each with the settings of a user who has never heard of termd.

import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

import type { Protocol, ToolCall } from "../model.js";
import { completions, generateContent } from "../protocols.js";
import type { Scratch } from "../scratch.js";

const PACKAGES = join(import.meta.dirname, "../../../profiles/node_modules");

export interface Agent {
  name: string;
  protocol: Protocol;
  command: string[];
  /** Its files below the home folder, and its variables. It asks before it runs `mkdir`, if it can ask at all. */
  settings(url: string, project: string): { files: Record<string, object | string>; env: Record<string, string> };
  isReady: RegExp;
  quit: string;
  shell(command: string): ToolCall;
  /** What it puts before the names of termd's tools. */
  toolPrefix: string;
  subagent?(task: string): ToolCall;
  /** Who can answer its permission prompts. */
  answeredIn?: "agent" | "both";
  /** How often a user presses Escape to end a turn. */
  escapes: number;
  /** Whether termd can end a turn in the middle of a model call. */
  interruptsAtOnce: boolean;
}

function script(path: string, ...args: string[]): string[] {
  return [process.execPath, join(PACKAGES, path), ...args];
}

const quiet = { privacy: { usageStatisticsEnabled: false }, general: { enableAutoUpdate: false } };
const shellCommand = (command: string) => ({ name: "run_shell_command", input: { command, is_background: false } });
const bash = (command: string) => ({ name: "bash", input: { command, description: "Run it" } });
const ALLOWED = ["serve", "keep-up", "touch", "tail"];

export const gemini: Agent = {
  name: "gemini",
  protocol: generateContent,
  command: script("@google/gemini-cli/bundle/gemini.js", "--model", "gemini-2.5-flash"),
  settings: (url) => ({
    files: {
      ".gemini/settings.json": {
        ...quiet,
        security: { auth: { selectedType: "gemini-api-key" }, folderTrust: { enabled: false } },
      },
      ".gemini/policies/allowed.toml": [
        `toolName = "run_shell_command"\ncommandPrefix = ${JSON.stringify(ALLOWED)}`,
        'toolName = "*"\nmcpName = "termd"',
      ]
        .map((rule) => `[[rule]]\n${rule}\ndecision = "allow"\npriority = 100\n`)
        .join(""),
    },
    env: { GEMINI_API_KEY: "dummy", GOOGLE_GEMINI_BASE_URL: url },
  }),
  isReady: /Type your message/,
  quit: "/quit",
  shell: shellCommand,
  toolPrefix: "mcp_termd_",
  answeredIn: "agent",
  escapes: 1,
  interruptsAtOnce: true,
};

export const copilot: Agent = {
  name: "copilot",
  protocol: completions,
  command: script(
    "@github/copilot/npm-loader.js",
    "--allow-all-paths",
    ...[...ALLOWED.map((it) => `shell(${it})`), "termd"].map((it) => `--allow-tool=${it}`),
  ),
  settings: (url, project) => ({
    files: { ".copilot/config.json": { trustedFolders: [project] } },
    env: {
      COPILOT_OFFLINE: "true",
      COPILOT_AUTO_UPDATE: "false",
      COPILOT_MODEL: "scripted",
      COPILOT_PROVIDER_BASE_URL: `${url}/v1`,
    },
  }),
  isReady: /commands/,
  quit: "/exit",
  shell: bash,
  toolPrefix: "termd-",
  subagent: (prompt) => ({
    name: "task",
    input: { agent_type: "general-purpose", name: "help", description: "Help", mode: "sync", prompt },
  }),
  answeredIn: "agent",
  escapes: 2,
  interruptsAtOnce: false,
};

export const opencode: Agent = {
  name: "opencode",
  protocol: completions,
  command: [join(PACKAGES, `opencode-linux-${process.arch}/bin/opencode`)],
  settings: (url) => ({
    files: {
      ".config/opencode/opencode.json": {
        $schema: "https://opencode.ai/config.json",
        model: "local/scripted",
        autoupdate: false,
        share: "disabled",
        permission: { "*": "allow", bash: { "*": "allow", "mkdir*": "ask" } },
        provider: {
          local: {
            npm: "@ai-sdk/openai-compatible",
            options: { baseURL: `${url}/v1`, apiKey: "dummy" },
            models: { scripted: { tool_call: true } },
          },
        },
      },
    },
    env: {
      OPENCODE_DISABLE_MODELS_FETCH: "1",
      OPENCODE_DISABLE_DEFAULT_PLUGINS: "1",
      OPENCODE_DISABLE_LSP_DOWNLOAD: "1",
      npm_config_offline: "true",
      npm_config_fetch_retries: "0",
    },
  }),
  isReady: /Ask anything/,
  quit: "/exit",
  shell: bash,
  toolPrefix: "termd_",
  subagent: (prompt) => ({ name: "task", input: { description: "Help", subagent_type: "general", prompt } }),
  answeredIn: "both",
  escapes: 2,
  interruptsAtOnce: true,
};

export const pi: Agent = {
  name: "pi",
  protocol: completions,
  command: script("@earendil-works/pi-coding-agent/dist/bundle/cli.js"),
  settings: (url) => ({
    files: {
      ".pi/agent/settings.json": { defaultProvider: "local", defaultModel: "scripted" },
      ".pi/agent/models.json": {
        providers: {
          local: { api: "openai-completions", baseUrl: `${url}/v1`, apiKey: "dummy", models: [{ id: "scripted" }] },
        },
      },
    },
    env: { PI_OFFLINE: "1" },
  }),
  isReady: /scripted/,
  quit: "/quit",
  shell: (command) => ({ name: "bash", input: { command } }),
  toolPrefix: "mcp__termd__",
  escapes: 1,
  interruptsAtOnce: true,
};

export const qwen: Agent = {
  name: "qwen",
  protocol: completions,
  command: script("@qwen-code/qwen-code/cli-entry.js"),
  settings: (url) => ({
    files: {
      ".qwen/settings.json": {
        ...quiet,
        security: { auth: { selectedType: "openai" } },
        tools: { approvalMode: "default" },
        memory: { enableManagedAutoMemory: false },
        ui: { enableFollowupSuggestions: false },
        permissions: { allow: [...ALLOWED.map((it) => `Bash(${it} *)`), "mcp__termd", "Agent"] },
      },
    },
    env: { OPENAI_API_KEY: "dummy", OPENAI_BASE_URL: `${url}/v1`, OPENAI_MODEL: "scripted" },
  }),
  isReady: /Type your message/,
  quit: "/quit",
  shell: shellCommand,
  toolPrefix: "mcp__termd__",
  subagent: (prompt) => ({
    name: "agent",
    input: { description: "Help", subagent_type: "general-purpose", run_in_background: false, prompt },
  }),
  answeredIn: "agent",
  escapes: 1,
  interruptsAtOnce: true,
};

export const AGENTS = [gemini, copilot, opencode, pi, qwen];

/** Writes the agent's settings, and returns the text of each file by its path. */
export function configure(agent: Agent, user: Scratch, url: string): Map<string, string> {
  const { files, env } = agent.settings(url, user.project);
  Object.assign(user.env, env);
  const texts = Object.entries(files).map(
    ([path, it]) => [join(user.home, path), typeof it === "string" ? it : JSON.stringify(it, null, 2)] as const,
  );
  for (const [path, text] of texts) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text);
  }
  return new Map(texts);
}
