// The connection to the daemon, and its errors.

import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import * as grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";
import * as vscode from "vscode";

import type { ProtoGrpcType as Daemon } from "../generated/daemon";
import type { ProtoGrpcType as Details } from "../generated/details";
import type { ProtoGrpcType as Pauses } from "../generated/pauses";
import type { ProtoGrpcType as Terminals } from "../generated/terminals";
import type { ProtoGrpcType as Threads } from "../generated/threads";

export type { Pause__Output as Pause } from "../generated/termd/v1/Pause";
export type { Question__Output as Question } from "../generated/termd/v1/Question";
export type { Scope } from "../generated/termd/v1/Scope";
export type { Terminal__Output as Terminal } from "../generated/termd/v1/Terminal";
export type { Thread__Output as Thread } from "../generated/termd/v1/Thread";

const RETRY_MS = 200;

const files = ["daemon", "pauses", "terminals", "threads"].map((name) => `termd/v1/${name}.proto`);
const loading = { includeDirs: [join(__dirname, "proto")], longs: String, enums: String, defaults: true };
type Loaded = Daemon & Details & Pauses & Terminals & Threads;
const { termd, details } = grpc.loadPackageDefinition(
  loadSync([...files, "details.proto"], loading),
) as unknown as Loaded;

export type Api = ReturnType<typeof connect>;

export function connect(socket: string) {
  const credentials = grpc.credentials.createInsecure();
  const options = { "grpc.initial_reconnect_backoff_ms": RETRY_MS, "grpc.max_reconnect_backoff_ms": 1000 };
  const daemon = new termd.v1.DaemonService(`unix:${socket}`, credentials, options);
  const shared = { channelOverride: daemon.getChannel() };
  return {
    socket,
    daemon,
    terminals: new termd.v1.TerminalService("", credentials, shared),
    pauses: new termd.v1.PauseService("", credentials, shared),
    threads: new termd.v1.ThreadService("", credentials, shared),
    /** This window, as the daemon is to see it. */
    get caller() {
      return { cwd: vscode.workspace.workspaceFolders?.[0]?.uri.fsPath ?? "" };
    },
    dispose: () => {
      daemon.close();
    },
  };
}

/** A unary call as a promise: `await call((done) => api.terminals.get(request, done))`. */
export function call<Reply>(start: (done: grpc.requestCallback<Reply>) => unknown): Promise<Reply> {
  return new Promise((resolve, reject) => {
    start((error, reply) => {
      if (error) reject(error);
      else resolve(reply as Reply);
    });
  });
}

function statusOf(error: unknown): Buffer | undefined {
  return (error as Partial<grpc.ServiceError>).metadata
    ?.get("grpc-status-details-bin")
    .find((it) => Buffer.isBuffer(it));
}

/** One line for the user, with termd's hint. */
export function explain(error: unknown): string {
  const status = statusOf(error);
  const hint = status && details.Status.deserialize(status).details[0]?.value?.metadata.hint;
  const { details: said, message } = error as Partial<grpc.ServiceError>;
  return [said ?? message, hint].filter(Boolean).join("; ").replace(/\s+/g, " ");
}

/** Runs `read` again whenever the daemon goes away under it. termd's own errors are thrown. */
export async function persist(signal: AbortSignal, read: () => Promise<void>, lost?: () => void): Promise<void> {
  for (;;) {
    try {
      await read();
      return;
    } catch (error) {
      if (signal.aborted) return;
      if (statusOf(error) || typeof (error as Partial<grpc.ServiceError>).code !== "number") throw error;
    }
    lost?.();
    await sleep(RETRY_MS);
  }
}

/** A stream's messages. It is cancelled when the signal aborts or the reader leaves. */
export async function* messages<Message>(
  stream: grpc.ClientReadableStream<Message>,
  signal?: AbortSignal,
): AsyncGenerator<Message> {
  const cancel = () => {
    stream.cancel();
  };
  // A cancelled stream reports that as an error, which nobody may be reading by then.
  stream.on("error", () => undefined);
  signal?.addEventListener("abort", cancel);
  try {
    if (!signal?.aborted) yield* stream as AsyncIterable<Message>;
  } finally {
    signal?.removeEventListener("abort", cancel);
    cancel();
  }
}

/** Makes a call wait for a daemon, where it would fail at once. */
export function patiently(): grpc.Metadata {
  return new grpc.Metadata({ waitForReady: true });
}
