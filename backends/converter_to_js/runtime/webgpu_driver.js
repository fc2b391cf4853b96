/**
 * Moves bytes and starts launches, within the limits that every WebGPU device has.
 *
 * No binding may be larger than 128 MiB, so each space is a row of pages, and a tensor may lie across several.
 * Writes, launches and reads take effect in the order of the calls.
 */

import { ModelError } from "./errors.js";
import { lookUp } from "./webgpu_program.js";

/**
 * @import { Program } from "./webgpu_program.js"
 * @typedef {"weights" | "arena"} Space The two stretches of device memory. Kernels write only to the arena.
 * @typedef {{ space: Space, offset: number, start: number, end: number }} Place A byte, and the block around it.
 * @typedef {{ place: Place, bytes: number }} Span
 * @typedef {{ layer: string, kernel: string, workgroups: number, tensors: Place[], sizes: number[] }} Launch
 * @typedef {{ pipeline: GPUComputePipeline, bindings: GPUBindGroup, workgroups: number }} Dispatch
 */

export const ALIGNMENT = 256;
const WORD = 4;
const MAX_WORKGROUPS = 65535; // along one axis of a dispatch

/**
 * @param {number} bytes
 * @param {number} multiple
 */
export function roundUp(bytes, multiple = ALIGNMENT) {
  return Math.ceil(bytes / multiple) * multiple;
}

export class Driver {
  #device;
  #program;
  #shaders;
  /** @type {Record<Space, GPUBuffer[]>} */
  #pages = { weights: [], arena: [] };
  /** @type {GPUBuffer[]} */
  #placeholders = [];
  /** @type {Map<string, Promise<GPUComputePipeline>>} */
  #pipelines = new Map();

  /**
   * @param {GPUDevice} device
   * @param {Program} program
   * @param {Map<string, string>} shaders The text of each kernel.
   */
  constructor(device, program, shaders) {
    this.#device = device;
    this.#program = program;
    this.#shaders = shaders;
  }

  /** Compiles every kernel now, so that a browser that refuses one does so while the model loads. */
  async compile() {
    await Promise.all(Object.keys(this.#program.kernels).map((kernel) => this.#pipeline(kernel, 1)));
  }

  /**
   * Enlarges the space, and keeps its contents. Nothing that was prepared before may be started again.
   * @param {Space} space
   * @param {number} bytes
   */
  async reserve(space, bytes) {
    const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
    for (const { page, size } of this.#pieces(0, bytes)) {
      const old = this.#pages[space].at(page);
      if (old && old.size >= size) continue;
      this.#device.pushErrorScope("out-of-memory");
      const larger = this.#device.createBuffer({ size, usage });
      const cause = await this.#device.popErrorScope();
      if (cause) throw new ModelError(`the GPU has no room for ${bytes} bytes of ${space}`, { cause });
      if (old) {
        const encoder = this.#device.createCommandEncoder();
        encoder.copyBufferToBuffer(old, 0, larger, 0, old.size);
        this.#device.queue.submit([encoder.finish()]);
        old.destroy();
      }
      this.#pages[space][page] = larger;
    }
  }

  /**
   * The rest of the last word is zeroed.
   * @param {Place} place
   * @param {ArrayBufferView} array
   */
  write(place, array) {
    let bytes = new Uint8Array(array.buffer, array.byteOffset, array.byteLength);
    if (bytes.length % WORD !== 0) {
      const padded = new Uint8Array(roundUp(bytes.length, WORD));
      padded.set(bytes);
      bytes = padded;
    }
    for (const { page, offset, size, before } of this.#pieces(place.offset, bytes.length)) {
      const buffer = this.#pages[place.space][page];
      this.#device.queue.writeBuffer(buffer, offset, bytes.buffer, bytes.byteOffset + before, size);
    }
  }

  /**
   * A new buffer for each span, once all that was started has finished.
   * @param {Span[]} spans
   */
  async read(spans) {
    const encoder = this.#device.createCommandEncoder();
    const copies = spans.map(({ place, bytes }) => {
      const skipped = place.offset % WORD; // a copy starts at a whole word
      const pieces = bytes > 0 ? this.#pieces(place.offset - skipped, roundUp(skipped + bytes, WORD)) : [];
      const parts = pieces.map(({ page, offset, size, before }) => {
        const staging = this.#device.createBuffer({ size, usage: GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST });
        encoder.copyBufferToBuffer(this.#pages[place.space][page], offset, staging, 0, size);
        return { staging, start: before - skipped };
      });
      return { bytes, parts };
    });
    this.#device.queue.submit([encoder.finish()]);
    await Promise.all(copies.flatMap(({ parts }) => parts.map(({ staging }) => staging.mapAsync(GPUMapMode.READ))));
    return copies.map(({ bytes, parts }) => {
      const result = new Uint8Array(bytes);
      for (const { staging, start } of parts) {
        const wanted = new Uint8Array(staging.getMappedRange()).subarray(Math.max(-start, 0), bytes - start);
        result.set(wanted, Math.max(start, 0));
        staging.destroy();
      }
      return result.buffer;
    });
  }

  /**
   * Gives a function that starts the launches, and may be called many times.
   * @param {Launch[]} launches
   */
  async prepare(launches) {
    const rows = launches.map((launch) => this.#parameters(launch));
    const stride = roundUp(WORD * rows.reduce((longest, row) => Math.max(longest, row.length), 1));
    const table = new Int32Array((rows.length * stride) / WORD);
    rows.forEach((row, index) => table.set(row, (index * stride) / WORD));
    const usage = GPUBufferUsage.UNIFORM | GPUBufferUsage.COPY_DST;
    const buffer = this.#device.createBuffer({ size: table.byteLength, usage });
    this.#device.queue.writeBuffer(buffer, 0, table);
    const dispatches = await Promise.all(
      launches.map((launch, index) => this.#bind(launch, { buffer, offset: index * stride, size: stride })),
    );
    return () => this.#submit(dispatches);
  }

  /** @param {Dispatch[]} dispatches */
  #submit(dispatches) {
    const encoder = this.#device.createCommandEncoder();
    const pass = encoder.beginComputePass();
    for (const { pipeline, bindings, workgroups } of dispatches) {
      const rows = Math.ceil(workgroups / MAX_WORKGROUPS);
      pass.setPipeline(pipeline);
      pass.setBindGroup(0, bindings);
      pass.dispatchWorkgroups(Math.ceil(workgroups / rows), rows);
    }
    pass.end();
    this.#device.queue.submit([encoder.finish()]);
  }

  /**
   * The fields of the shader's `Launch`.
   * @param {Launch} launch
   */
  #parameters(launch) {
    const addresses = launch.tensors.map((place) => {
      const [first] = this.#pagesOf(place);
      const skippedPages = first - this.#boundPages(launch, place.space).indexOf(first);
      return place.offset - skippedPages * this.#program.page_bytes;
    });
    const largest = Math.max(launch.workgroups, ...launch.sizes.map(Math.abs));
    if (largest >= 2 ** 31) {
      throw new ModelError(`${JSON.stringify(launch.layer)} has a size of ${largest}, and WebGPU counts in 32 bits`);
    }
    return [launch.workgroups, ...addresses, ...launch.sizes];
  }

  /**
   * @param {Launch} launch
   * @param {GPUBufferBinding} parameters
   * @returns {Promise<Dispatch>}
   */
  async #bind(launch, parameters) {
    const arena = this.#boundPages(launch, "arena").map((page) => this.#pages.arena[page]);
    const weights = this.#boundPages(launch, "weights").map((page) => this.#pages.weights[page]);
    const pipeline = await this.#pipeline(launch.kernel, arena.length);
    while (arena.length < this.#program.kernels[launch.kernel].arena_pages) arena.push(this.#placeholder(arena.length));
    const resources = [parameters, ...[...arena, ...weights].map((buffer) => ({ buffer }))];
    const entries = resources.map((resource, binding) => ({ binding, resource }));
    const bindings = this.#device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries });
    return { pipeline, bindings, workgroups: launch.workgroups };
  }

  /**
   * Stands for a page that a launch does not use. Writable bindings may not overlap, so each has one of its own.
   * @param {number} binding
   */
  #placeholder(binding) {
    this.#placeholders[binding] ??= this.#device.createBuffer({ size: ALIGNMENT, usage: GPUBufferUsage.STORAGE });
    return this.#placeholders[binding];
  }

  /**
   * @param {string} name
   * @param {number} pagesInUse Of the arena.
   */
  #pipeline(name, pagesInUse) {
    const kernel = this.#program.kernels[name];
    /** @type {Record<string, number>} */
    const constants = kernel.arena_pages > 1 ? { arena_pages: pagesInUse } : {};
    const key = JSON.stringify([name, constants]);
    if (!this.#pipelines.has(key)) {
      /** @type {GPUBufferBindingType[]} */
      const types = [
        "uniform",
        ...Array(kernel.arena_pages).fill("storage"),
        ...Array(kernel.weights_pages).fill("read-only-storage"),
      ];
      const entries = types.map((type, binding) => ({ binding, visibility: GPUShaderStage.COMPUTE, buffer: { type } }));
      const bindGroupLayouts = [this.#device.createBindGroupLayout({ entries })];
      const layout = this.#device.createPipelineLayout({ bindGroupLayouts });
      const module = this.#device.createShaderModule({ label: kernel.file, code: lookUp(this.#shaders, name) });
      const compute = { module, entryPoint: "main", constants };
      this.#pipelines.set(key, this.#device.createComputePipelineAsync({ layout, compute }));
    }
    return lookUp(this.#pipelines, key);
  }

  /**
   * @param {Launch} launch
   * @param {Space} space
   */
  #boundPages(launch, space) {
    const touched = launch.tensors.filter((place) => place.space === space).flatMap((place) => this.#pagesOf(place));
    const pages = [...new Set(touched)].sort((a, b) => a - b);
    const most = this.#program.kernels[launch.kernel][`${space}_pages`];
    if (pages.length > most) {
      throw new ModelError(
        `the tensors of ${JSON.stringify(launch.layer)} lie in ${pages.length} pages of ` +
          `${this.#program.page_bytes >> 20} MiB, and WebGPU gives its kernel ${most}; ` +
          'use a smaller input, or the device "wasm"',
      );
    }
    return pages;
  }

  /**
   * An empty block is given the first page, since a kernel needs something to bind.
   * @param {Place} place
   */
  #pagesOf({ start, end }) {
    return end > start ? this.#pieces(start, end - start).map(({ page }) => page) : [0];
  }

  /**
   * Splits a stretch of memory at the ends of pages. `before` counts its bytes in earlier pages.
   * @param {number} start
   * @param {number} bytes
   */
  #pieces(start, bytes) {
    const pageBytes = this.#program.page_bytes;
    const pieces = [];
    let before = 0;
    while (before < bytes) {
      const offset = (start + before) % pageBytes;
      const size = Math.min(bytes - before, pageBytes - offset);
      pieces.push({ page: Math.floor((start + before) / pageBytes), offset, size, before });
      before += size;
    }
    return pieces;
  }
}
