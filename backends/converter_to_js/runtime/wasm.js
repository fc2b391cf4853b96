// Runs model.wasm, which has the functions of a C package's model.h and imports nothing.
// Its memory holds, above its own data: the structures of model.h, the weights, the state, the inputs and the arena.
import { ModelError, messageOf } from "./errors.js";
import { checkFingerprint } from "./files.js";
import { ARRAYS, arrayLength, bytesOf, copyAs } from "./tensors.js";

/**
 * @import { Read } from "./files.js"
 * @import { Description, Engine } from "./model.js"
 * @import { TypedArray } from "./tensors.js"
 * @typedef {object} Exports
 * @property {WebAssembly.Memory} memory
 * @property {WebAssembly.Global} __heap_base
 * @property {(inputs: number) => number} model_arena_bytes
 * @property {(context: number) => void} model_init
 * @property {(context: number) => void} model_reset
 * @property {(context: number, inputs: number, outputs: number) => number} model_run
 */

const WORD = 4;
const ALIGNMENT = 64;
const PAGE = 65536;
const MAX_MEMORY = 2 ** 31; // Offsets are signed 32-bit integers.

// The positions of the fields of `model_context`, in words, and what `model_run` returns.
const CONTEXT = { weights: 0, state: 1, arena: 2, arenaBytes: 3, error: 7, neededBytes: 8, length: 9 };
const DONE = 0;
const REFUSED = 1;

/**
 * @param {Description} description
 * @param {Read} read
 * @returns {Promise<Engine>}
 */
export async function openWasm(description, read) {
  const hasWeights = description.files.some((file) => file.name === "weights.bin");
  const [module, weights] = await Promise.all([
    read("model.wasm").then(compile),
    hasWeights ? read("weights.bin") : new Uint8Array(),
  ]);
  const [section] = WebAssembly.Module.customSections(module, "fingerprint");
  checkFingerprint("model.wasm", new Uint8Array(section), description.fingerprint);
  if (hasWeights) checkFingerprint("weights.bin", weights, description.fingerprint);
  const instance = await WebAssembly.instantiate(module);
  return new WasmEngine(/** @type {Exports} */ (instance.exports), description, weights);
}

/** @param {Uint8Array} code */
async function compile(code) {
  try {
    return await WebAssembly.compile(/** @type {BufferSource} */ (code));
  } catch (cause) {
    const needs = "it needs WebAssembly with SIMD, and 'wasm-unsafe-eval' in any Content-Security-Policy";
    throw new ModelError(`model.wasm cannot be compiled (${messageOf(cause)}); ${needs}`, { cause });
  }
}

class WasmEngine {
  #exports;
  #outputs;
  /** The names of the dynamic sizes, in the order of `model_inputs`. */
  #sizeNames;
  /** The addresses of the three structures, and of the first byte after the state. */
  #at;
  /** Views of the whole memory. Growing it replaces them. */
  #bytes = new Uint8Array();
  #words = new Uint32Array();

  /**
   * @param {Exports} exports
   * @param {Description} description
   * @param {Uint8Array} weights
   */
  constructor(exports, { inputs, outputs, stateBytes }, weights) {
    this.#exports = exports;
    this.#outputs = outputs;
    this.#sizeNames = [...new Set(inputs.flatMap(({ shape }) => shape.filter((size) => typeof size === "string")))];

    let end = exports.__heap_base.value;
    /** @param {number} bytes */
    const take = (bytes) => {
      const start = aligned(end);
      end = start + bytes;
      return start;
    };
    const context = take(WORD * CONTEXT.length);
    const inputsAt = take(WORD * (inputs.length + this.#sizeNames.length));
    const outputsAt = take(WORD * outputs.reduce((sum, { shape }) => sum + outputWords(shape), 0));
    const weightsAt = take(weights.length);
    const stateAt = take(stateBytes);
    this.#at = { context, inputs: inputsAt, outputs: outputsAt, free: aligned(end) };

    this.#reserve(this.#at.free);
    this.#bytes.set(weights, weightsAt);
    this.#words[context / WORD + CONTEXT.weights] = weightsAt;
    this.#words[context / WORD + CONTEXT.state] = stateAt;
    exports.model_init(context);
  }

  /**
   * @param {TypedArray[]} inputs
   * @param {Record<string, number>} sizes
   */
  run(inputs, sizes) {
    const arena = this.#writeInputs(inputs, sizes);
    const context = this.#at.context / WORD;
    let arenaBytes = this.#exports.model_arena_bytes(this.#at.inputs) >>> 0;
    for (;;) {
      this.#reserve(arena + arenaBytes);
      this.#words[context + CONTEXT.arena] = arena;
      this.#words[context + CONTEXT.arenaBytes] = this.#bytes.length - ALIGNMENT - arena;
      const status = this.#exports.model_run(this.#at.context, this.#at.inputs, this.#at.outputs);
      if (status === DONE) return this.#readOutputs();
      if (status === REFUSED) throw new ModelError(this.#readText(this.#words[context + CONTEXT.error]));
      // Sizes that depend on the data have outgrown the arena. Doubling it keeps the repeated runs few.
      const doubled = Math.min(2 * this.#words[context + CONTEXT.arenaBytes], MAX_MEMORY - ALIGNMENT - arena);
      arenaBytes = Math.max(this.#words[context + CONTEXT.neededBytes], doubled);
    }
  }

  reset() {
    this.#exports.model_reset(this.#at.context);
  }

  /** The garbage collector frees the memory once the model has let go of its engine. */
  dispose() {}

  /**
   * Gives the address after them.
   * @param {TypedArray[]} inputs
   * @param {Record<string, number>} sizes
   */
  #writeInputs(inputs, sizes) {
    let field = this.#at.inputs / WORD;
    let address = this.#at.free;
    for (const data of inputs) {
      this.#reserve(address + data.byteLength);
      this.#bytes.set(bytesOf(data), address);
      this.#words[field++] = address;
      address += aligned(data.byteLength);
    }
    for (const name of this.#sizeNames) this.#words[field++] = sizes[name];
    return address;
  }

  #readOutputs() {
    let field = this.#at.outputs / WORD;
    return this.#outputs.map(({ dtype, shape: declared }) => {
      const address = this.#words[field];
      const shape = declared.map((_, axis) => this.#words[field + 1 + axis]);
      const end = address + arrayLength(dtype, shape) * ARRAYS[dtype].BYTES_PER_ELEMENT;
      field += outputWords(declared);
      return { data: copyAs(dtype, this.#bytes.subarray(address, end)), shape };
    });
  }

  /** @param {number} address */
  #readText(address) {
    return new TextDecoder().decode(this.#bytes.subarray(address, this.#bytes.indexOf(0, address)));
  }

  /**
   * Grows the memory to hold all addresses below `end`, with room to spare for an empty tensor there.
   * @param {number} end
   */
  #reserve(end) {
    const needed = end + ALIGNMENT;
    if (needed <= this.#bytes.length) return;
    if (needed > MAX_MEMORY) throw new ModelError("these sizes need more than the 2 GiB of memory that it can have");
    const { memory } = this.#exports;
    try {
      memory.grow(Math.max(Math.ceil((needed - memory.buffer.byteLength) / PAGE), 0));
    } catch (cause) {
      throw new ModelError(`${needed} bytes of memory are needed, which is more than there is`, { cause });
    }
    this.#bytes = new Uint8Array(memory.buffer);
    this.#words = new Uint32Array(memory.buffer);
  }
}

/** @param {number} bytes */
function aligned(bytes) {
  return Math.ceil(bytes / ALIGNMENT) * ALIGNMENT;
}

/**
 * An output in `model_outputs` is its address and its shape, which has at least one place.
 * @param {unknown[]} shape
 */
function outputWords(shape) {
  return 1 + Math.max(shape.length, 1);
}
