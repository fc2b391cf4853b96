// The part of javascript.py that runs in Node.js. It reads a job as JSON, and prints each engine's time and outputs.
import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { pathToFileURL } from "node:url";

const WARM_UP_MS = 700; // V8 optimizes a function only after it has run for a while.
const WARM_UP_RUNS = 3;

const job = await json(process.stdin);
const fromPackage = (name) => import(pathToFileURL(join(job.package, name)));
const mapValues = (record, change) => Object.fromEntries(Object.entries(record).map(([k, v]) => [k, change(v)]));

const { Model } = await fromPackage("model.js");
const { bytesOf, copyAs } = await fromPackage("runtime/tensors.js");
const model = await Model.load({ device: "wasm" });
const inputs = mapValues(job.inputs, ({ dtype, shape, hex }) => ({
  dtype,
  shape,
  data: copyAs(dtype, new Uint8Array(Buffer.from(hex, "hex"))),
}));

const ort = createRequire(join(job.peer, "/"))("onnxruntime-web");
ort.env.wasm.numThreads = 1;
const session = await ort.InferenceSession.create(await readFile(job.onnx), { logSeverityLevel: 3 });
const feeds = mapValues(inputs, ({ dtype, data, shape }) => new ort.Tensor(dtype, data, shape));

function cpuMilliseconds() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

const engines = { ours: () => model.run(inputs), peer: () => session.run(feeds) };
const results = {};
for (const [name, run] of Object.entries(engines)) {
  const outputs = mapValues(await run(), ({ data }) => Buffer.from(bytesOf(data)).toString("hex"));
  results[name] = { outputs, ms: Infinity };
  const end = cpuMilliseconds() + WARM_UP_MS;
  for (let count = 0; count < WARM_UP_RUNS || cpuMilliseconds() < end; count++) await run();
}
for (let round = 0; round < job.rounds; round++) {
  for (const [name, run] of Object.entries(engines)) {
    // The first run brings the weights back into the cache.
    for (let repeat = 0; repeat < 2; repeat++) {
      const start = cpuMilliseconds();
      await run();
      results[name].ms = Math.min(results[name].ms, cpuMilliseconds() - start);
    }
  }
}
console.log(JSON.stringify(results));
