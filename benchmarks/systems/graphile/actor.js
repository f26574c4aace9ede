// The twin of ../actor.py, which describes the commands.
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

import { connect } from "./adapter.js";

const setup = JSON.parse(process.argv[2]);
const now = () => Number(process.hrtime.bigint()) / 1e9;
const range = (first, end) => Array.from({ length: end - first }, (_, index) => first + index);

const numbers = [];
const starts = [];
let announceAllStarted;
const allStarted = new Promise((resolve) => (announceAllStarted = resolve));
let expected = 0;
let adapter;

async function handle(number) {
  starts.push(now());
  numbers.push(number);
  if (numbers.length === expected) announceAllStarted();
  if (setup.hold) await sleep(3600_000);
}

const commands = {
  async connect(install) {
    adapter = await connect(setup, handle, install);
  },

  async enqueue(count, callers) {
    let next = 0;
    const call = async () => {
      while (next < count) await adapter.enqueue(next++);
    };
    const began = now();
    await Promise.all(range(0, callers).map(call));
    return now() - began;
  },

  async enqueue_many(count, batch) {
    const began = now();
    for (let first = 0; first < count; first += batch) {
      await adapter.enqueueMany(range(first, Math.min(first + batch, count)));
    }
    return now() - began;
  },

  async trickle(count, pause) {
    const calls = [];
    for (const number of range(0, count)) {
      await sleep(1000 * pause * (0.5 + Math.random()));
      calls.push(now());
      await adapter.enqueue(number);
    }
    return calls;
  },

  async work(count) {
    expected = count;
    await adapter.work();
  },

  async wait() {
    await allStarted;
    return now() - starts[0];
  },

  count: () => numbers.length,
  numbers: () => numbers,
  starts: () => starts,
};

for await (const line of createInterface({ input: process.stdin })) {
  const [command, ...parameters] = JSON.parse(line);
  console.log(JSON.stringify((await commands[command](...parameters)) ?? null));
}
process.exit();
