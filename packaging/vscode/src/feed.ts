// One terminal's output for a tab, and the way for its keys.

import { StringDecoder } from "node:string_decoder";
import { setTimeout as sleep } from "node:timers/promises";

import type { AttachResponse__Output } from "../generated/termd/v1/AttachResponse";
import { type Api, messages, patiently, persist } from "./api";
import { hasPty } from "./labels";
import type { Entry } from "./model";

const HISTORY_LINES = 1000;
/** The editor takes output without limit, so it is paced here. The daemon repaints a client that falls far behind. */
const BYTES_PER_MS = 2000;

export interface Size {
  cols: number;
  rows: number;
}

interface Screen {
  write(text: string): void;
  refuse(why: string): void;
  size: Size | undefined;
}

export class Feed {
  private readonly closed = new AbortController();
  /** This is set only while the daemon is known to be there, so that no key waits for a later one. */
  private stream: ReturnType<Api["terminals"]["attach"]> | undefined;

  constructor(
    private readonly api: Api,
    private readonly entry: Entry,
    private readonly screen: Screen,
  ) {}

  /** Returns when the terminal has no more to show. A tab that goes on from another terminal is not repainted. */
  run(isSequel: boolean, typed: string): Promise<void> {
    return hasPty(this.entry) && !this.entry.terminal.endedAt ? this.attach(isSequel, typed) : this.followLog();
  }

  type(keys: string): void {
    if (this.stream) this.stream.write({ input: Buffer.from(keys) });
    else
      this.screen.refuse(hasPty(this.entry) ? "it cannot take keys just now" : "it has no terminal, and takes no keys");
  }

  resize(size: Size): void {
    this.stream?.write({ size });
  }

  close(): void {
    this.closed.abort();
  }

  private async show(text: string): Promise<void> {
    this.screen.write(text);
    if (text.length > BYTES_PER_MS) await sleep(text.length / BYTES_PER_MS);
  }

  private attach(isSequel: boolean, typed: string): Promise<void> {
    const [decoder, { signal }] = [new StringDecoder(), this.closed];
    let fromOffset = isSequel ? "0" : undefined;
    return persist(signal, async () => {
      const stream = this.api.terminals.attach(patiently());
      const open = { terminal: this.entry.terminal.id, fromOffset, historyLines: HISTORY_LINES, isWindow: true };
      stream.write({ open, size: this.screen.size, input: Buffer.from(typed) });
      typed = "";
      try {
        for await (const { data, nextOffset, refusal } of messages<AttachResponse__Output>(stream, signal)) {
          this.stream = stream;
          if (refusal !== undefined) {
            this.screen.refuse(refusal);
            continue;
          }
          fromOffset = nextOffset;
          await this.show(decoder.write(data));
        }
      } finally {
        this.stream = undefined;
      }
    });
  }

  private followLog(): Promise<void> {
    const [{ id: terminal }, { signal }] = [this.entry.terminal, this.closed];
    let place: { tailLines: number } | { fromOffset: string } = { tailLines: HISTORY_LINES };
    return persist(signal, async () => {
      const stream = this.api.terminals.readLog({ terminal, follow: true, ...place }, patiently());
      for await (const { text, nextOffset } of messages(stream, signal)) {
        place = { fromOffset: nextOffset };
        await this.show(text.replaceAll("\n", "\r\n"));
      }
    });
  }
}
