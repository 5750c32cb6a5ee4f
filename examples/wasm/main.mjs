// `examples/wasm/build && node examples/wasm/main.mjs URL [TOOL [JSON]]` lists a server's tools, or calls one.

import { Client } from "./client.mjs";

const [url = "http://127.0.0.1:8080/mcp", name, json = "{}"] = process.argv.slice(2);
const client = new Client(url);
try {
  const request = name
    ? client.request("tools/call", { name, arguments: JSON.parse(json) }, { onProgress: console.error })
    : client.request("tools/list");
  console.log(JSON.stringify(await request, null, 2));
} finally {
  await client.close();
}
