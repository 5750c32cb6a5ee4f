// Runs the machine on the host's fetch and timers. It makes no protocol decision.

import { Machine } from "./pkg/example_wasm.js";

export class Client {
  /** What the server speaks, once a call has found that out. */
  generation;
  #machine;
  #calls = new Map();
  #fetches = new Map();
  #timer;
  #onClosed;
  #closed = new Promise((resolve) => (this.#onClosed = resolve));

  constructor(url) {
    this.#machine = new Machine(url, crypto.getRandomValues(new Uint8Array(32)));
  }

  request(method, params = {}, { onProgress, signal } = {}) {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const id = this.#machine.request(method, JSON.stringify(params));
      this.#calls.set(Number(id), { resolve, reject, onProgress });
      signal?.addEventListener("abort", () => this.#tell("cancel", id), { once: true });
      this.#obey();
    });
  }

  close() {
    this.#tell("close");
    return this.#closed;
  }

  #tell(input, ...values) {
    this.#machine[input](...values);
    this.#obey();
  }

  #obey() {
    for (let text; (text = this.#machine.poll()); ) {
      const output = JSON.parse(text);
      const call = this.#calls.get(output.id);
      switch (output.kind) {
        case "send": this.#fetch(output); break;
        case "abort": this.#fetches.get(output.id)?.abort(); break;
        case "ready": this.generation = output.generation; break;
        case "progress": call.onProgress?.(output.progress); break;
        case "result": this.#calls.delete(output.id); call.resolve(output.result); break;
        case "error": this.#calls.delete(output.id); call.reject(new Error(output.message)); break;
        case "closed": this.#onClosed(); break;
      }
    }
    clearTimeout(this.#timer);
    const wait = this.#machine.wait();
    if (wait !== undefined) this.#timer = setTimeout(() => this.#tell("timeout"), wait);
  }

  async #fetch({ id, url, method, headers, body }) {
    const [exchange, abort] = [BigInt(id), new AbortController()];
    this.#fetches.set(id, abort);
    let failure;
    try {
      // The machine follows those redirects that are safe.
      const response = await fetch(url, { method, headers, body: body || null, redirect: "manual", signal: abort.signal });
      this.#tell("head", exchange, response.status, [...response.headers].flat());
      for await (const chunk of response.body ?? []) this.#tell("body", exchange, chunk);
    } catch (error) {
      failure = String(error.cause ?? error);
    }
    this.#fetches.delete(id);
    this.#tell("end", exchange, failure);
  }
}
