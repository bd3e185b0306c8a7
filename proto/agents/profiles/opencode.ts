interface OpenCode {
  directory: string;
  client: {
    session: { abort(request: object): Promise<unknown> };
    postSessionIdPermissionsPermissionId(request: object): Promise<unknown>;
  };
}

interface Call {
  sessionID: string;
  callID: string;
  tool: string;
  args?: object;
}

interface Permission {
  id: string;
  sessionID: string;
  permission: string;
  patterns: string[];
  metadata: object;
  tool?: { callID: string };
}

type BusEvent =
  | { type: "session.created" | "session.updated"; properties: { info: { id: string; parentID?: string } } }
  | { type: "session.error" | "session.idle"; properties: { sessionID: string; error?: object } }
  | { type: "permission.asked"; properties: Permission }
  | { type: "permission.replied"; properties: { sessionID: string; requestID: string } };

interface Turn {
  /** Ends the hooks that still wait. */
  over: AbortController;
  /** The model's latest words, and what has gone wrong since it was last called. */
  text?: string;
  error?: object;
  /** The input of each call in flight. */
  inputs: Map<string, object>;
  /** Its permission prompts. The first is on the screen. */
  prompts: { permission: Permission; over: AbortController }[];
}

export const TermdPlugin = ({ client, directory }: OpenCode): Promise<object> => {
  const termd = new Termd();
  const parents = new Map<string, string>();
  const turns = new Map<string, Turn>();

  function describe(event: string, id: string, details: object = {}): object {
    let session = id;
    for (let parent = parents.get(session); parent; parent = parents.get(session)) session = parent;
    return { event, session, subagent: session === id ? undefined : id, cwd: directory, ...details };
  }

  async function ask(event: string, id: string, details?: object): Promise<void> {
    const turn = turns.get(id);
    const reply = await termd.ask(describe(event, id, details), turn?.over.signal);
    if (reply.abort) {
      if (turn) turn.error = { name: "MessageAbortedError" };
      client.session.abort({ path: { id } }).catch(() => undefined);
    }
    // The user may have ended the turn while the hook held it.
    if (reply.abort || reply.deny || (event !== "listen" && turn?.over.signal.aborted))
      throw new Error(reply.deny ?? "The turn has ended.");
  }

  async function showPrompt(turn: Turn): Promise<void> {
    if (!turn.prompts[0]) return;
    const { permission: asked, over } = turn.prompts[0];
    // The input of a call says nothing of a further permission that it needs, such as one for a folder.
    const input = asked.permission === "bash" ? turn.inputs.get(asked.tool?.callID ?? "") : undefined;
    const details = { tool: asked.permission, input, patterns: asked.patterns.join(", ") };
    const signal = AbortSignal.any([over.signal, turn.over.signal]);
    const { permission } = await termd.ask(describe("permission.asked", asked.sessionID, details), signal);
    if (!permission) return;
    const path = { id: asked.sessionID, permissionID: asked.id };
    await client.postSessionIdPermissionsPermissionId({ path, body: { response: permission } }).catch(() => undefined);
  }

  function onBus({ type, properties }: BusEvent): void {
    if (type === "session.created" || type === "session.updated") {
      if (properties.info.parentID) parents.set(properties.info.id, properties.info.parentID);
      return;
    }
    const id = (properties as { sessionID?: string } | undefined)?.sessionID ?? "";
    const turn = turns.get(id);
    if (!turn) return;
    if (type === "session.error") {
      turn.error ??= properties.error;
    } else if (type === "session.idle") {
      turns.delete(id);
      turn.over.abort();
      void termd.report(describe(type, id, { text: turn.text, error: turn.error }));
    } else if (type === "permission.asked") {
      if (turn.prompts.push({ permission: properties, over: new AbortController() }) === 1) void showPrompt(turn);
    } else if ("requestID" in properties && (type as string) === "permission.replied") {
      const index = turn.prompts.findIndex(({ permission }) => permission.id === properties.requestID);
      if (index >= 0) turn.prompts.splice(index, 1)[0]?.over.abort();
      if (index === 0) void termd.report(describe(type, id)).then(() => showPrompt(turn));
    }
  }

  return Promise.resolve({
    async "chat.message"(input: { sessionID: string; agent?: string }, output: { parts: { text?: string }[] }) {
      const { sessionID: id, agent } = input;
      if (!turns.has(id)) turns.set(id, { over: new AbortController(), inputs: new Map(), prompts: [] });
      await ask("chat.message", id, { agent, text: output.parts.find(({ text }) => text)?.text });
      ask("listen", id).catch(() => undefined);
    },
    async "chat.params"({ sessionID: id }: { sessionID: string }) {
      const turn = turns.get(id);
      if (turn) turn.error = undefined;
      await ask("chat.params", id);
    },
    async "tool.execute.before"({ sessionID: id, callID, tool }: Call, { args }: { args: object }) {
      turns.get(id)?.inputs.set(callID, args);
      await ask("tool.execute.before", id, { tool, call: callID, input: args });
    },
    async "tool.execute.after"({ sessionID: id, callID, tool, args }: Call, result?: { output?: string }) {
      const inputs = turns.get(id)?.inputs;
      const input = inputs?.get(callID) ?? args;
      inputs?.delete(callID);
      const { tell } = await termd.report(describe("tool.execute.after", id, { tool, call: callID, input }));
      if (tell && result) result.output = `${result.output ?? ""}\n\n${tell}`;
    },
    "shell.env"({ sessionID, callID }: Partial<Call>, { env }: { env: Record<string, string> }) {
      // A command that the user has typed is no call of the model's.
      if (turns.get(sessionID ?? "")?.inputs.has(callID ?? ""))
        Object.assign(env, { OPENCODE_SESSION_ID: sessionID, OPENCODE_CALL_ID: callID });
      return Promise.resolve();
    },
    "experimental.text.complete"({ sessionID }: { sessionID: string }, { text }: { text: string }) {
      const turn = turns.get(sessionID);
      if (turn) turn.text = text;
      return Promise.resolve();
    },
    event({ event }: { event: BusEvent }) {
      onBus(event);
      return Promise.resolve();
    },
    async dispose() {
      for (const turn of turns.values()) turn.over.abort();
      await termd.reported;
    },
  });
};
