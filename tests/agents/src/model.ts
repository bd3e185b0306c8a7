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

export type StreamEvent = { type: string } & Record<string, unknown>;

/** One vendor's streaming API. */
export interface Protocol {
  path: string;
  events(id: string, reply: string | ToolCall): StreamEvent[];
  /** The newest tool result in a request. */
  result(body: string): string;
}

let replies = 0;

export class Exchange {
  constructor(
    private readonly protocol: Protocol,
    readonly body: string,
    private readonly response: ServerResponse,
  ) {}

  get result(): string {
    return this.protocol.result(this.body);
  }

  reply(reply: string | ToolCall): void {
    const events = this.protocol.events(String(++replies), reply);
    this.response.writeHead(200, { "content-type": "text/event-stream" });
    this.response.end(events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join(""));
  }
}

export class Model {
  readonly unanswered: Exchange[] = [];
  private readonly server = createServer();

  constructor(protocol: Protocol) {
    this.server.on("request", (request, response) => {
      if (request.method !== "POST" || request.url?.split("?")[0] !== protocol.path) {
        response.writeHead(404).end();
        return;
      }
      text(request).then(
        (body) => this.unanswered.push(new Exchange(protocol, body, response)),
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

/** OpenAI's Responses API. */
export const responses: Protocol = {
  path: "/v1/responses",
  events(id, reply) {
    const item =
      typeof reply === "string"
        ? { type: "message", id: `msg_${id}`, role: "assistant", content: [{ type: "output_text", text: reply }] }
        : {
            type: "function_call",
            call_id: `call_${id}`,
            name: reply.name,
            namespace: reply.namespace,
            arguments: JSON.stringify(reply.input),
          };
    const usage = { input_tokens: 1, output_tokens: 1, total_tokens: 2 };
    return [
      { type: "response.created", response: { id: `resp_${id}` } },
      { type: "response.output_item.done", item },
      { type: "response.completed", response: { id: `resp_${id}`, usage } },
    ];
  },
  result(body) {
    const { input } = JSON.parse(body) as { input: { type?: string; output?: unknown }[] };
    return JSON.stringify(input.findLast((item) => item.type === "function_call_output")?.output ?? null);
  },
};

/** Anthropic's Messages API. */
export const messages: Protocol = {
  path: "/v1/messages",
  events(id, reply) {
    const [block, delta, reason] =
      typeof reply === "string"
        ? [{ type: "text", text: "" }, { type: "text_delta", text: reply }, "end_turn"]
        : [
            {
              type: "tool_use",
              id: `toolu_${id}`,
              name: [reply.namespace, reply.name].filter(Boolean).join("__"),
              input: {},
            },
            { type: "input_json_delta", partial_json: JSON.stringify(reply.input) },
            "tool_use",
          ];
    const usage = { input_tokens: 1, output_tokens: 1 };
    return [
      {
        type: "message_start",
        message: { id: `msg_${id}`, type: "message", role: "assistant", model: "scripted", content: [], usage },
      },
      { type: "content_block_start", index: 0, content_block: block },
      { type: "content_block_delta", index: 0, delta },
      { type: "content_block_stop", index: 0 },
      { type: "message_delta", delta: { stop_reason: reason }, usage },
      { type: "message_stop" },
    ];
  },
  result(body) {
    const request = JSON.parse(body) as { messages: { content: string | { type: string; content?: unknown }[] }[] };
    const blocks = request.messages.flatMap(({ content }) => (typeof content === "string" ? [] : content));
    return JSON.stringify(blocks.findLast((block) => block.type === "tool_result")?.content ?? null);
  },
};
