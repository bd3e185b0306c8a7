// The streaming APIs of the models' vendors, as far as the agents need them.

import type { Protocol } from "./model.js";

/** OpenAI's Responses API. */
export const responses: Protocol = {
  path: /^\/v1\/responses$/,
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
  path: /^\/v1\/messages$/,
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

/** OpenAI's Chat Completions API. */
export const completions: Protocol = {
  path: /^\/v1\/chat\/completions$/,
  events(id, reply) {
    const chunk = (delta: object, finish_reason?: string) => ({
      id: `completion_${id}`,
      model: "scripted",
      choices: [{ index: 0, delta, finish_reason }],
    });
    if (typeof reply === "string") return [chunk({ role: "assistant", content: reply }), chunk({}, "stop"), "[DONE]"];
    const called = { name: reply.name, arguments: JSON.stringify(reply.input) };
    const tool_calls = [{ index: 0, id: `call_${id}`, type: "function", function: called }];
    return [chunk({ role: "assistant", tool_calls }), chunk({}, "tool_calls"), "[DONE]"];
  },
  result(body) {
    const request = JSON.parse(body) as { messages: { role: string; content: unknown }[] };
    return JSON.stringify(request.messages.findLast(({ role }) => role === "tool")?.content ?? null);
  },
};

/** Google's Gemini API. */
export const generateContent: Protocol = {
  path: /:streamGenerateContent$/,
  events(_, reply) {
    const part =
      typeof reply === "string" ? { text: reply } : { functionCall: { name: reply.name, args: reply.input } };
    return [{ candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }] }];
  },
  result(body) {
    const { contents } = JSON.parse(body) as { contents: { parts: { functionResponse?: unknown }[] }[] };
    return JSON.stringify(contents.flatMap(({ parts }) => parts).findLast((part) => part.functionResponse) ?? null);
  },
};
