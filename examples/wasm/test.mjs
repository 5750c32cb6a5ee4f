// The WASM client against a real server. SERVER names the smol example's program.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import http from "node:http";
import { createInterface } from "node:readline";
import { pipeline } from "node:stream";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

import { Client } from "./client.mjs";

const LIMIT = { timeout: 60_000 };

async function serve(t) {
  const server = spawn(process.env.SERVER, ["--serve", "127.0.0.1:0"], { stdio: ["ignore", "pipe", "inherit"] });
  t.after(() => server.kill());
  const [line] = await once(createInterface(server.stdout), "line");
  return { server, url: line.replace("serving ", "") };
}

/** The same server, as it would be if it were older than `server/discover`. */
async function age(t, url) {
  const front = http.createServer((request, response) => {
    if (request.headers["mcp-method"]) return response.writeHead(400).end();
    const onward = http.request(url, { method: request.method, headers: request.headers }, (answer) => {
      response.writeHead(answer.statusCode, answer.headers).flushHeaders();
      pipeline(answer, response, () => {});
    });
    request.pipe(onward).on("error", () => response.destroy());
  });
  t.after(() => front.close().closeAllConnections());
  await once(front.listen(0, "127.0.0.1"), "listening");
  return `http://127.0.0.1:${front.address().port}/mcp`;
}

function connect(t, url) {
  const client = new Client(url);
  t.after(() => client.close());
  const count = (to, options) => client.request("tools/call", { name: "count", arguments: { to } }, options);
  return { client, count };
}

const places = { Modern: (_, url) => url, Legacy: age, HttpSse: (_, url) => url.replace("/mcp", "/sse") };
for (const [generation, place] of Object.entries(places)) {
  test(`${generation}: a call overtakes a long one, which is then cancelled`, LIMIT, async (t) => {
    const { client, count } = connect(t, await place(t, (await serve(t)).url));
    assert.deepEqual((await client.request("tools/list")).tools.map((tool) => tool.name), ["count"]);
    assert.equal(client.generation, generation);

    const [cancel, steps] = [new AbortController(), []];
    let long;
    await new Promise((onProgress) => (long = count(1e6, { onProgress, signal: cancel.signal })));
    const short = await count(3, { onProgress: ({ progress, total }) => steps.push(`${progress}/${total}`) });
    assert.deepEqual([steps, short.content[0].text], [["1/3", "2/3", "3/3"], "counted to 3"]);
    cancel.abort();
    await assert.rejects(long, /cancelled/);
    await assert.rejects(client.request("no/such"), /-32601/);
  });
}

test("a result arrives whole even if no Rust string or number could hold it", LIMIT, async (t) => {
  const result = String.raw`{"supportedVersions":["2026-07-28"],"cut":"\ud83d","huge":1e999}`;
  const server = http.createServer(async (request, response) => {
    response.end(`{"jsonrpc":"2.0","id":${(await json(request)).id},"result":${result}}`);
  });
  t.after(() => server.close().closeAllConnections());
  await once(server.listen(0, "127.0.0.1"), "listening");
  assert.deepEqual(await connect(t, `http://127.0.0.1:${server.address().port}/mcp`).count(1), JSON.parse(result));
});

test("a server that dies leaves the outcome unknown", LIMIT, async (t) => {
  const { server, url } = await serve(t);
  await assert.rejects(connect(t, url).count(1e6, { onProgress: () => server.kill() }), /may have run/);
});

test("the program prints a result, and leaves no timer or stream behind", LIMIT, async (t) => {
  const program = fileURLToPath(new URL("main.mjs", import.meta.url));
  const url = await age(t, (await serve(t)).url);
  const { stdout } = await promisify(execFile)(process.execPath, [program, url, "count", '{"to":2}'], LIMIT);
  assert.equal(JSON.parse(stdout).content[0].text, "counted to 2");
});
