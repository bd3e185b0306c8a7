// A stand-in for a dev server. It counts requests, and has a detached helper that a plain kill would miss.

import { spawn } from "node:child_process";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";

const helper = spawn("sleep", ["600"], { detached: true, stdio: "ignore" });
let requests = 0;
const server = createServer((_, response) => response.end(String(++requests)));
server.listen(Number(process.argv[2] ?? 0), "127.0.0.1", () => {
  console.log(`port=${(server.address() as AddressInfo).port} pid=${process.pid} helper=${helper.pid ?? 0} ready`);
});
