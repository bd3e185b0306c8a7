// What an editor window needs from termd: a lease, a live list of terminals, and views of them.

import { randomUUID } from "node:crypto";
import type { ClientWritableStream } from "@grpc/grpc-js";
import type { AttachRequest } from "./generated/termd/v1/AttachRequest.js";
import type { AttachResponse__Output } from "./generated/termd/v1/AttachResponse.js";
import type { Caller } from "./generated/termd/v1/Caller.js";
import type { GetTabsResponse__Output } from "./generated/termd/v1/GetTabsResponse.js";
import type { HoldLeaseResponse__Output } from "./generated/termd/v1/HoldLeaseResponse.js";
import type { StartRequest } from "./generated/termd/v1/StartRequest.js";
import type { StartResponse__Output } from "./generated/termd/v1/StartResponse.js";
import type { Terminal__Output as Terminal } from "./generated/termd/v1/Terminal.js";
import type { WatchEventsResponse__Output as Event } from "./generated/termd/v1/WatchEventsResponse.js";
import { connect, follow, reply } from "./termd.js";

export class EditorWindow {
  /** The live terminals of every window, kept current by the event stream. */
  readonly terminals = new Map<string, Terminal>();
  /** How many times the daemon has said that changes were missed. */
  resyncs = 0;

  private readonly api;
  private readonly closing = new AbortController();
  private readonly lease: Promise<string>;
  private sequence?: string;

  constructor(
    socket: string,
    private readonly caller: Caller,
  ) {
    this.api = connect(socket);
    this.lease = this.holdLease();
    void follow<Event>(
      (metadata) => this.api.daemon.watchEvents({ caller, fromSequence: this.sequence }, metadata),
      (event) => {
        this.apply(event);
      },
      this.closing.signal,
    );
  }

  /** The lease lasts as long as its stream. After a daemon restart, its id reclaims it. */
  private holdLease(): Promise<string> {
    let leaseId: string | undefined;
    return new Promise((resolve, reject) => {
      follow<HoldLeaseResponse__Output>(
        (metadata) => this.api.daemon.holdLease({ leaseId }, metadata),
        (lease) => {
          resolve((leaseId = lease.leaseId));
        },
        this.closing.signal,
      ).catch(reject);
    });
  }

  private apply(event: Event): void {
    const resync = event.kind === "EVENT_KIND_RESYNC";
    if (resync) {
      this.terminals.clear();
      this.resyncs += 1;
    }
    // Half a snapshot is no place to resume from. Sequence 0 is always too old, and so brings another resync.
    this.sequence = resync || event.more ? "0" : event.sequence;
    for (const terminal of event.terminal ? [event.terminal] : event.terminals) {
      if (terminal.endedAt) this.terminals.delete(terminal.id);
      else this.terminals.set(terminal.id, terminal);
    }
  }

  /** Starts a terminal that ends with this window or, if it is `shared`, outlives it. */
  async start(name: string, command: string[], { shared }: { shared: boolean }): Promise<Terminal> {
    const lifetime: StartRequest = shared
      ? { processScope: "PROCESS_SCOPE_WORKSPACE" }
      : { processScope: "PROCESS_SCOPE_CONNECTION", holder: { leaseId: await this.lease } };
    const env = process.env as Record<string, string>;
    const request = { caller: this.caller, name, command, env, requestId: randomUUID(), ...lifetime };
    const { terminal } = await reply<StartResponse__Output>((done) => this.api.terminals.start(request, done));
    if (!terminal) throw new Error("Start returned no terminal");
    return terminal;
  }

  /** Feeds a terminal's screen and output to `show`, as to an emulator. Returns the function that types into it. */
  attach(terminal: string, show: (data: Buffer) => void): (text: string) => void {
    let stream: ClientWritableStream<AttachRequest> | undefined;
    let fromOffset: string | undefined;
    void follow<AttachResponse__Output>(
      (metadata) => {
        const opened = this.api.terminals.attach(metadata);
        opened.write({ open: { caller: this.caller, terminal, fromOffset }, size: { cols: 80, rows: 24 } });
        return (stream = opened);
      },
      (message) => {
        // A refusal is about input, and has no place in the output.
        if (message.refusal !== undefined) return;
        fromOffset = message.nextOffset;
        show(message.data);
      },
      this.closing.signal,
    );
    return (text) => stream?.write({ input: Buffer.from(text) });
  }

  tabs(width: number): Promise<GetTabsResponse__Output> {
    return reply((done) => this.api.terminals.getTabs({ caller: this.caller, width }, done));
  }

  close(): void {
    this.closing.abort();
    this.api.daemon.close();
    this.api.terminals.close();
  }
}
