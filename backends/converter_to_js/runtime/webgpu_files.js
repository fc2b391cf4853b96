/** Reads the folder webgpu/, and checks that all of its files come from one conversion. */

import { checkFingerprint, foreignFile } from "./files.js";
import { fromFloat16, toFloat16 } from "./float16.js";
import { bytesOf } from "./tensors.js";
import { elementCount } from "./webgpu_program.js";

/**
 * @import { Program } from "./webgpu_program.js"
 * @import { Read } from "./files.js"
 * @typedef {[offset: number, stored: string, shape: number[], dtype?: string, scales?: ScalesRow]} Row
 * @typedef {[offset: number, stored: string, shape: number[]]} ScalesRow
 */

/**
 * Gives the program, the text of each kernel by its name, and the bytes of each row of weights.json.
 * @param {Read} read
 * @param {string} fingerprint
 */
export async function readFiles(read, fingerprint) {
  /** @param {string} name */
  async function readText(name) {
    const text = new TextDecoder().decode(await read(`webgpu/${name}`));
    if (!text.includes(fingerprint)) throw foreignFile(`webgpu/${name}`);
    return text;
  }

  async function readProgram() {
    /** @type {Program} */
    const program = JSON.parse(await readText("program.json"));
    const kernels = Object.entries(program.kernels);
    const texts = await Promise.all(kernels.map(([, kernel]) => readText(kernel.file)));
    return { program, shaders: new Map(kernels.map(([name], index) => [name, texts[index]])) };
  }

  async function readWeights() {
    const [text, file] = await Promise.all([readText("weights.json"), read("webgpu/weights.bin")]);
    /** @type {{ bytes: number, weights: Row[] }} */
    const index = JSON.parse(text);
    if (index.bytes > 0) checkFingerprint("webgpu/weights.bin", file, fingerprint);
    return index.weights.map((row) => weightBytes(file, row));
  }

  const [code, weights] = await Promise.all([readProgram(), readWeights()]);
  return { ...code, weights };
}

/**
 * The bytes of a weight. Floats may be stored as float16 or as small integers, and are widened here.
 * @param {Uint8Array} file
 * @param {Row} row
 * @returns {Uint8Array}
 */
function weightBytes(file, [offset, stored, shape, dtype, scales]) {
  const elementBytes = Number(stored.slice(2)); // NumPy's spelling, as in "<f4"
  const bytes = file.subarray(offset, offset + elementCount(shape) * elementBytes);
  if (!dtype) return bytes;
  const values = widen(bytes, stored);
  if (scales) multiply(values, shape, new Float32Array(copyOf(weightBytes(file, scales))), scales[2]);
  if (dtype === "float16") return bytesOf(Uint16Array.from(values, toFloat16));
  return bytesOf(dtype === "float64" ? new Float64Array(values) : values);
}

/**
 * @param {Uint8Array} bytes
 * @param {string} stored
 */
function widen(bytes, stored) {
  if (stored === "<f2") return new Float32Array(new Uint16Array(copyOf(bytes))).map(fromFloat16);
  return new Float32Array(stored === "<i2" ? new Int16Array(copyOf(bytes)) : new Int8Array(copyOf(bytes)));
}

/**
 * A wider array cannot view the file itself, which may start at any byte of its buffer.
 * @param {Uint8Array} bytes
 */
function copyOf(bytes) {
  return new Uint8Array(bytes).buffer;
}

/**
 * Multiplies in place by scales that broadcast.
 * @param {Float32Array} values
 * @param {number[]} shape
 * @param {Float32Array} scales
 * @param {number[]} scalesShape
 */
function multiply(values, shape, scales, scalesShape) {
  const sizes = [...Array(shape.length - scalesShape.length).fill(1), ...scalesShape];
  const strides = sizes.map((size, axis) => (size === 1 ? 0 : elementCount(sizes.slice(axis + 1))));
  let next = 0;
  /**
   * @param {number} axis
   * @param {number} first The position of the first scale along this axis.
   */
  function walk(axis, first) {
    for (let index = 0; index < shape[axis]; index++) {
      const position = first + index * strides[axis];
      if (axis === shape.length - 1) values[next++] *= scales[position];
      else walk(axis + 1, position);
    }
  }
  walk(0, 0);
}
