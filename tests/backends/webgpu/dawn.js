// Makes WebGPU calls on Dawn for dawn.py: one JSON request on each line of the input, and one answer for each.

import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const { create } = createRequire(import.meta.url)("webgpu");
const objects = [create([])];
let device;

function revive(_, value) {
  if (value?.object !== undefined) return objects[value.object];
  return value?.bytes === undefined ? value : Uint8Array.from(Buffer.from(value.bytes, "base64"));
}

async function call({ target, member, args }) {
  const found = target[member];
  const result = typeof found === "function" ? await found.apply(target, args) : found;
  if (member === "requestDevice") device = result;
  if (result instanceof ArrayBuffer) return { bytes: Buffer.from(result).toString("base64") };
  return result instanceof Object ? { object: objects.push(result) - 1 } : { value: result ?? null };
}

for await (const line of createInterface({ input: process.stdin })) {
  const watched = device;
  watched?.pushErrorScope("validation");
  const answer = await call(JSON.parse(line, revive));
  const error = await watched?.popErrorScope();
  console.log(JSON.stringify(error ? { error: error.message } : answer));
}
process.exit();
