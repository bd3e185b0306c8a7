// Connecting to termd, and reading its errors.

import { fileURLToPath } from "node:url";
import * as grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";
import type { ProtoGrpcType as DaemonProto } from "./generated/daemon.js";
import type { ErrorInfo__Output } from "./generated/rpc/ErrorInfo.js";
import type { ProtoGrpcType as StatusProto } from "./generated/status.js";
import type { ProtoGrpcType as TerminalsProto } from "./generated/terminals.js";

// These options must agree with those that ../setup.sh gives the type generator.
const definitions = loadSync(["termd/v1/daemon.proto", "termd/v1/terminals.proto", "status.proto"], {
  includeDirs: ["../../../../proto", ".."].map((path) => fileURLToPath(new URL(path, import.meta.url))),
  longs: String,
  enums: String,
  defaults: true,
});
const { termd, rpc } = grpc.loadPackageDefinition(definitions) as unknown as DaemonProto & TerminalsProto & StatusProto;

export function connect(socket: string) {
  const [address, credentials] = [`unix:${socket}`, grpc.credentials.createInsecure()];
  // A lease must be reclaimed within 10 s of a restart, and the default backoff grows to two minutes.
  const options = { "grpc.initial_reconnect_backoff_ms": 100, "grpc.max_reconnect_backoff_ms": 1000 };
  return {
    daemon: new termd.v1.DaemonService(address, credentials, options),
    terminals: new termd.v1.TerminalService(address, credentials, options),
  };
}

/** Makes a promise of a unary call. */
export function reply<T>(call: (done: grpc.requestCallback<T>) => void): Promise<T> {
  return new Promise((resolve, reject) => {
    call((error, value) => {
      if (value) resolve(value);
      else reject(error ?? new Error("no reply"));
    });
  });
}

/** The reason and hint of an error that termd made; undefined for one from the transport. */
export function errorInfo(error: unknown): ErrorInfo__Output | undefined {
  const [status] = (error as Partial<grpc.ServiceError>).metadata?.get("grpc-status-details-bin") ?? [];
  if (!Buffer.isBuffer(status)) return undefined;
  const detail = rpc.Status.deserialize(status).details.find((it) => it.typeUrl.endsWith("/google.rpc.ErrorInfo"));
  return detail && rpc.ErrorInfo.deserialize(detail.value);
}

/** Reads a stream, and opens it again whenever the daemon goes away. Returns when it ends or `signal` aborts. */
export async function follow<T>(
  open: (metadata: grpc.Metadata) => AsyncIterable<T> & { cancel(): void },
  receive: (message: T) => void,
  signal: AbortSignal,
): Promise<void> {
  while (!signal.aborted) {
    const stream = open(new grpc.Metadata({ waitForReady: true }));
    const cancel = () => {
      stream.cancel();
    };
    signal.addEventListener("abort", cancel);
    try {
      for await (const message of stream) receive(message);
      return;
    } catch (error) {
      const { code } = error as Partial<grpc.ServiceError>;
      const lost = [grpc.status.UNAVAILABLE, grpc.status.CANCELLED, grpc.status.INTERNAL].some((it) => it === code);
      if (!lost || errorInfo(error)) throw error;
    } finally {
      signal.removeEventListener("abort", cancel);
    }
  }
}
