// Makes the calls on stdin with the TypeScript SDK's client, and prints the listing and the results.
// Usage: node client.mjs NPM_PREFIX COMMAND [ARGUMENT...]
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const [prefix, command, ...args] = process.argv.slice(2);
const require = createRequire(`${prefix}/`);
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");

const client = new Client({ name: "sdk", version: "0" });
await client.connect(new StdioClientTransport({ command, args, env: process.env }));
const { tools } = await client.listTools();
const results = [];
for (const [name, given] of JSON.parse(readFileSync(0, "utf8"))) {
  results.push(await client.callTool({ name, arguments: given }));
}
await client.close();
console.log(JSON.stringify({ tools, results }));
