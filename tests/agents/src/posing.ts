// Poses as Codex's shared server, for what the real one does too seldom to test.

import { spawn } from "node:child_process";
import { mkdirSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";

import { WebSocketServer } from "ws";

import { TERMCTL } from "./scratch.js";

/** Reports one turn through the hook. It then prints the method of each call, and sends the texts that `answer` gives. */
export function poseAsCodex(answer: (method: string, id?: number) => string[]): void {
  const folder = join(process.env.CODEX_HOME ?? "", "app-server-control");
  mkdirSync(folder, { recursive: true });
  const server = createServer();
  new WebSocketServer({ server }).on("connection", (socket) => {
    socket.on("message", (data: Buffer) => {
      const { id, method } = JSON.parse(data.toString()) as { id?: number; method: string };
      console.log(method);
      for (const text of answer(method, id)) socket.send(text);
    });
  });
  server.listen(join(folder, "app-server-control.sock"), () => {
    const event = { hook_event_name: "UserPromptSubmit", session_id: "chat", turn_id: "1", prompt: "Work" };
    spawn(TERMCTL, ["hook", "codex"]).stdin.end(JSON.stringify(event));
  });
}
