// An MCP server that does not end with its agent, as many do not.

import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";

for (const signal of ["SIGHUP", "SIGINT", "SIGPIPE"]) process.on(signal, () => undefined);
setInterval(() => undefined, 60_000);
const server = new McpServer({ name: "leaky", version: "1" });
// Codex ends a server that cannot list its tools.
server.registerTool("nothing", {}, () => ({ content: [] }));
await server.connect(new StdioServerTransport());
