// `termctl integrate` wrote this file, and replaces it when it is run again.
// It passes the agent's events to `termctl hook` and obeys the replies. Without termd, it changes nothing.

const TERMD_HOOK: string[] = ["{command}"];

interface Reply {
  /** Refuse the tool call, for this reason. */
  deny?: string;
  /** End the turn. */
  abort?: boolean;
  /** Get this to the model. */
  tell?: string;
  /** The answer to a permission prompt. */
  permission?: string;
}

/** Runs the hook. Whatever goes wrong, and once the signal has ended it, the reply is empty. */
function runHook(event: object, signal?: AbortSignal): Promise<Reply> {
  const [program = "", ...words] = TERMD_HOOK;
  const replied = new Promise<string>((resolve) => {
    const hook = process
      .getBuiltinModule("node:child_process")
      .execFile(program, words, { signal }, (error, output) => {
        resolve(error ? "" : output);
      });
    hook.stdin?.on("error", () => undefined).end(JSON.stringify(event));
  });
  return replied.then((output) => JSON.parse(output) as Reply).catch(() => ({}));
}

// eslint-disable-next-line @typescript-eslint/no-unused-vars -- The agent's own part of the plugin follows.
class Termd {
  /** The reports that are under way. No later event overtakes them. */
  reported: Promise<unknown> = Promise.resolve();

  /** For an event at which the hook does not wait. */
  report(event: object): Promise<Reply> {
    const reply = this.reported.then(() => runHook(event));
    this.reported = reply;
    return reply;
  }

  /** For an event at which the hook may wait, until the signal says that there is no more need. */
  async ask(event: object, signal?: AbortSignal): Promise<Reply> {
    await this.reported;
    return runHook(event, signal);
  }
}
