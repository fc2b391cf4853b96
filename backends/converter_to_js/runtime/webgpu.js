/** The WebGPU engine. It takes the program's steps once for each input shape, and from then on replays the launches. */

import { ModelError } from "./errors.js";
import { ARRAYS } from "./tensors.js";
import { Driver } from "./webgpu_driver.js";
import { readFiles } from "./webgpu_files.js";
import { keep, Memory } from "./webgpu_memory.js";
import { byteCount, evaluate } from "./webgpu_program.js";
import { Run } from "./webgpu_run.js";

/**
 * @import { Read } from "./files.js"
 * @import { Results } from "./webgpu_memory.js"
 * @import { Program } from "./webgpu_program.js"
 */

/** @param {{ read: Read, adapter: GPUAdapter, fingerprint: string }} options */
export async function openWebGpu({ read, adapter, fingerprint }) {
  const { program, shaders, weights } = await readFiles(read, fingerprint);
  const device = await adapter.requestDevice();
  const engine = new WebGpuEngine(device, program, shaders);
  try {
    await engine.load(weights);
  } catch (error) {
    engine.dispose();
    throw error;
  }
  return engine;
}

/** It takes one call at a time. */
class WebGpuEngine {
  #device;
  #program;
  #memory;
  /** @type {GPUDeviceLostInfo | undefined} */
  #loss;

  /**
   * @param {GPUDevice} device
   * @param {Program} program
   * @param {Map<string, string>} shaders
   */
  constructor(device, program, shaders) {
    this.#device = device;
    this.#program = program;
    this.#memory = new Memory(new Driver(device, program, shaders));
    device.lost.then((loss) => (this.#loss = loss));
  }

  /** @param {Uint8Array[]} weights */
  load(weights) {
    return this.#checked(async () => {
      await this.#memory.upload(this.#program, weights);
      await this.#memory.driver.compile();
    });
  }

  /**
   * @param {ArrayBufferView[]} inputs In the model's order.
   * @param {Record<string, number>} sizes The dynamic ones.
   */
  run(inputs, sizes) {
    return this.#checked(async () => this.#readOutputs(await this.#start(inputs, new Map(Object.entries(sizes)))));
  }

  reset() {
    this.#memory.resetStates();
  }

  dispose() {
    this.#device.destroy();
  }

  /**
   * @param {ArrayBufferView[]} inputs
   * @param {Map<string, number>} sizes
   */
  async #start(inputs, sizes) {
    const key = JSON.stringify([...sizes]);
    const replay = this.#memory.replays.get(key);
    if (replay) {
      replay.inputs.forEach((place, index) => this.#memory.driver.write(place, inputs[index]));
      replay.start();
      return replay.results;
    }
    const run = new Run(this.#memory, sizes);
    const results = await run.play(this.#program, inputs);
    if (!run.dependsOnData) {
      const places = this.#program.inputs.map(({ place }) => run.place(place));
      keep(this.#memory.replays, key, { inputs: places, start: await this.#memory.prepare(run.launches), results });
    }
    return results;
  }

  /** @param {Results} results */
  async #readOutputs(results) {
    const { counts, outputs } = this.#program;
    const buffers = await this.#memory.read([...results.counts, ...results.outputs]);
    const variables = new Map(results.variables);
    counts.forEach(({ variable }, index) => variables.set(variable, new Int32Array(buffers[index])[0]));
    return outputs.map((output, index) => {
      const shape = output.shape.map((size) => evaluate(size, variables));
      const bytes = byteCount(output.dtype, shape);
      const buffer = buffers[counts.length + index];
      return { data: new ARRAYS[output.dtype](bytes === buffer.byteLength ? buffer : buffer.slice(0, bytes)), shape };
    });
  }

  /**
   * WebGPU does not throw when it refuses a command or loses its device, and the outputs would just be stale.
   * @template T
   * @param {() => Promise<T>} work
   */
  async #checked(work) {
    this.#throwIfLost();
    /** @type {GPUErrorFilter[]} */
    const filters = ["validation", "internal", "out-of-memory"];
    for (const filter of filters) this.#device.pushErrorScope(filter);
    const [outcome] = await Promise.allSettled([work()]);
    const errors = await Promise.all(filters.map(() => this.#device.popErrorScope().catch((error) => error)));
    this.#throwIfLost();
    const error = errors.find(Boolean);
    if (error) {
      this.#memory.forgetLaunches();
      throw new ModelError(`WebGPU failed: ${error.message}`, { cause: error });
    }
    if (outcome.status === "rejected") throw outcome.reason;
    return outcome.value;
  }

  #throwIfLost() {
    if (!this.#loss) return;
    const cause = this.#loss.message || this.#loss.reason;
    throw new ModelError(`the GPU device was lost (${cause}), and the model's state with it; load the model again`);
  }
}
