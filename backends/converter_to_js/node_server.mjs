// The other end of node.py. Each line of the input is a request in JSON, and gets one line as its answer.
import { createInterface } from "node:readline";

const moduleUrl = process.argv[2];
const { Model } = await import(moduleUrl);
const { bytesOf, copyAs } = await import(new URL("runtime/tensors.js", moduleUrl));
let model;

const actions = {
  async load() {
    model = await Model.load({ device: "wasm" });
  },
  reset: () => model.reset(),
  async run(inputs) {
    const unpack = (x) => ({ ...x, data: copyAs(x.dtype, new Uint8Array(Buffer.from(x.data, "base64"))) });
    const pack = (y) => ({ dtype: y.dtype, shape: y.shape, data: Buffer.from(bytesOf(y.data)).toString("base64") });
    const outputs = await model.run(Object.fromEntries(inputs.map(([name, x]) => [name, unpack(x)])));
    return Object.entries(outputs).map(([name, y]) => [name, pack(y)]);
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const [action, argument] = JSON.parse(line);
  try {
    console.log(JSON.stringify({ result: await actions[action](argument) }));
  } catch (error) {
    console.log(JSON.stringify({ error: error.message }));
  }
}
