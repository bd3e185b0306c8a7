// A model server whose every reply the test writes: `next()` yields the agent's request, and the test answers it.

import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";

import { until } from "./facts.js";

export interface ToolCall {
  name: string;
  /** The MCP server or other group that the tool is in. */
  namespace?: string;
  input: object;
}

export type StreamEvent = ({ type?: string } & Record<string, unknown>) | "[DONE]";

/** One vendor's streaming API. */
export interface Protocol {
  path: RegExp;
  events(id: string, reply: string | ToolCall): StreamEvent[];
  /** The newest tool result in a request. */
  result(body: string): string;
}

let replies = 0;

function frame(event: StreamEvent): string {
  if (event === "[DONE]") return `data: ${event}\n\n`;
  return `${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`;
}

export class Exchange {
  constructor(
    private readonly protocol: Protocol,
    readonly body: string,
    readonly userAgent: string,
    private readonly response: ServerResponse,
  ) {}

  get result(): string {
    return this.protocol.result(this.body);
  }

  /** Whether the agent has hung up before any reply. */
  get isAborted(): boolean {
    return this.response.destroyed && !this.response.writableEnded;
  }

  fail(message: string): void {
    const error = { type: "invalid_request_error", message };
    this.response.writeHead(400, { "content-type": "application/json" }).end(JSON.stringify({ type: "error", error }));
  }

  reply(reply: string | ToolCall): void {
    const events = this.protocol.events(String(++replies), reply);
    this.response.writeHead(200, { "content-type": "text/event-stream" });
    this.response.end(events.map(frame).join(""));
  }
}

export class Model {
  readonly unanswered: Exchange[] = [];
  private readonly server = createServer();

  constructor(protocol: Protocol) {
    this.server.on("request", (request, response) => {
      if (request.method !== "POST" || !protocol.path.test(request.url?.split("?")[0] ?? "")) {
        response.writeHead(404).end();
        return;
      }
      text(request).then(
        (body) => {
          const exchange = new Exchange(protocol, body, request.headers["user-agent"] ?? "", response);
          // An interactive agent also asks for a title, without its tools.
          if (/"name": ?"([Bb]ash|exec_command|run_shell_command)"/.test(body)) this.unanswered.push(exchange);
          else exchange.reply("");
        },
        () => response.destroy(),
      );
    });
  }

  /** Returns the server's URL. */
  async listen(): Promise<string> {
    await once(this.server.listen(0, "127.0.0.1"), "listening");
    return `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  next(wanted: (exchange: Exchange) => boolean = () => true): Promise<Exchange> {
    return until("the agent asks the model", () => {
      const index = this.unanswered.findIndex(wanted);
      return index >= 0 && this.unanswered.splice(index, 1)[0];
    });
  }

  close(): void {
    this.server.close();
    this.server.closeAllConnections();
  }
}
