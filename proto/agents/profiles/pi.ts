interface Context {
  cwd: string;
  signal?: AbortSignal;
  sessionManager: { getSessionId(): string; getSessionName(): string | undefined };
  abort(): void;
}

interface Message {
  role: string;
  content: string | { text?: string }[];
  stopReason?: string;
  errorMessage?: string;
}

interface Call {
  toolName: string;
  toolCallId: string;
  input: object;
}

interface Events {
  session_start: { reason: string };
  before_agent_start: { prompt: string };
  agent_start: object;
  before_provider_request: object;
  tool_call: Call;
  tool_result: Call & { content: object[] };
  agent_end: { messages: Message[] };
  agent_settled: { aborted?: boolean };
  session_shutdown: object;
}

interface Pi {
  on<Name extends keyof Events>(name: Name, handler: (event: Events[Name], context: Context) => unknown): void;
}

export default function termdExtension(pi: Pi): void {
  const termd = new Termd();
  let listener: AbortController | undefined;
  let last: Message | undefined;

  function describe(event: string, { cwd, sessionManager }: Context, details: object = {}): object {
    return { event, cwd, session: sessionManager.getSessionId(), name: sessionManager.getSessionName(), ...details };
  }

  function call({ toolName, toolCallId, input }: Call): object {
    return { tool: toolName, call: toolCallId, input };
  }

  async function ask(event: string, context: Context, details?: object, signal = context.signal): Promise<Reply> {
    const reply = await termd.ask(describe(event, context, details), signal);
    if (reply.abort) context.abort();
    return reply;
  }

  pi.on("session_start", async ({ reason }, context) => {
    await termd.report(describe("session_start", context, { reason }));
  });
  pi.on("before_agent_start", async ({ prompt }, context) => {
    await ask("before_agent_start", context, { text: prompt });
  });
  pi.on("agent_start", (_, context) => {
    listener?.abort();
    listener = new AbortController();
    ask("listen", context, {}, listener.signal).catch(() => undefined);
  });
  pi.on("before_provider_request", async (_, context) => {
    await ask("before_provider_request", context);
  });
  pi.on("tool_call", async (event, context) => {
    const { deny } = await ask("tool_call", context, call(event));
    // The user may have ended the turn while the hook held it.
    return deny || context.signal?.aborted ? { block: true, reason: deny ?? "The turn has ended." } : undefined;
  });
  pi.on("tool_result", async (event, context) => {
    const { tell } = await termd.report(describe("tool_result", context, call(event)));
    return tell ? { content: [...event.content, { type: "text", text: tell }] } : undefined;
  });
  pi.on("agent_end", ({ messages }) => {
    last = messages.findLast(({ role }) => role === "assistant");
  });
  pi.on("agent_settled", async ({ aborted }, context) => {
    listener?.abort();
    const content = last?.content ?? "";
    const said = typeof content === "string" ? content : content.map(({ text }) => text ?? "").join("");
    const details = { reason: aborted ? "aborted" : last?.stopReason, text: last?.errorMessage ?? said };
    await termd.report(describe("agent_settled", context, details));
  });
  pi.on("session_shutdown", async (_, context) => {
    listener?.abort();
    await termd.report(describe("session_shutdown", context));
  });
}
