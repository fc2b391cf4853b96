// Element types, and the checks of what `run` is given.
import { ModelError } from "./errors.js";

/** The array for each element type. float16 is given as its bits, and complex numbers as pairs. */
export const ARRAYS = {
  bool: Uint8Array,
  int8: Int8Array,
  uint8: Uint8Array,
  int16: Int16Array,
  uint16: Uint16Array,
  int32: Int32Array,
  uint32: Uint32Array,
  int64: BigInt64Array,
  uint64: BigUint64Array,
  float16: Uint16Array,
  float32: Float32Array,
  float64: Float64Array,
  complex64: Float32Array,
  complex128: Float64Array,
};

/**
 * @typedef {keyof typeof ARRAYS} DType
 * @typedef {Uint8Array | Int8Array | Int16Array | Uint16Array | Int32Array | Uint32Array | BigInt64Array
 *   | BigUint64Array | Float32Array | Float64Array} TypedArray
 * @typedef {{data: TypedArray, shape: number[], dtype?: DType}} Tensor
 * @typedef {object} TensorInfo
 * @property {string} name
 * @property {DType} dtype
 * @property {(number | string | null)[]} shape A string names a dynamic size. Null is one that only a run can tell.
 * @property {number} [scale]
 * @property {number} [zeroPoint]
 */

const MAX_SIZE = 2 ** 31 - 1;

/**
 * The length of a tensor's typed array.
 * @param {DType} dtype
 * @param {number[]} shape
 */
export function arrayLength(dtype, shape) {
  return shape.reduce((product, size) => product * size, dtype.startsWith("complex") ? 2 : 1);
}

/**
 * The bytes of an array, without a copy.
 * @param {ArrayBufferView} data
 */
export function bytesOf(data) {
  return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
}

/**
 * A new array of the type, with a copy of the bytes.
 * @param {DType} dtype
 * @param {Uint8Array} bytes
 * @returns {TypedArray}
 */
export function copyAs(dtype, bytes) {
  return new ARRAYS[dtype](bytes.slice().buffer);
}

/**
 * Gives the inputs' arrays in the model's order, and the dynamic sizes by name.
 * @param {Record<string, Tensor>} given
 * @param {TensorInfo[]} declared
 * @param {Map<string, string>} aliases Other names that are accepted for inputs.
 */
export function checkInputs(given, declared, aliases) {
  const tensors = inOrder(given, declared, aliases);
  /** @type {Record<string, number>} */
  const sizes = Object.create(null);
  const arrays = declared.map((info, position) => checkInput(tensors[position], info, sizes));
  return { arrays, sizes };
}

/**
 * @param {Record<string, Tensor>} given
 * @param {TensorInfo[]} declared
 * @param {Map<string, string>} aliases
 */
function inOrder(given, declared, aliases) {
  const wanted = () => declared.map(describe).join(", ") || "no inputs";
  if (kindOf(given) !== "Object" && kindOf(given) !== "Module") {
    throw new ModelError(`the inputs must be an object of { data, shape } by name; the model takes ${wanted()}`);
  }
  const names = Object.keys(given);
  // One input's alias may be another's own name.
  const hasOwnNames = declared.every(({ name }) => names.includes(name));
  const named = new Map(names.map((name) => [hasOwnNames ? name : (aliases.get(name) ?? name), given[name]]));
  if (names.length !== declared.length || !declared.every(({ name }) => named.has(name))) {
    throw new ModelError(`the model takes ${wanted()}, but was given ${JSON.stringify(names)}`);
  }
  return declared.map(({ name }) => named.get(name));
}

/**
 * Adds the dynamic sizes that appear here for the first time to `sizes`.
 * @param {Tensor | undefined} tensor
 * @param {TensorInfo} info
 * @param {Record<string, number>} sizes
 */
function checkInput(tensor, info, sizes) {
  /** @param {string} problem */
  const refusal = (problem) => new ModelError(`expected input ${describe(info)}, but ${problem}`);
  if (!tensor?.data || !Array.isArray(tensor.shape)) {
    throw refusal("it is not of the form { data, shape }, with a typed array and an array of sizes");
  }
  const { data, shape, dtype = info.dtype } = tensor;
  if (dtype !== info.dtype) throw refusal(`its dtype is ${dtype}`);
  const arrayName = ARRAYS[dtype].name;
  const isCanvasData = dtype === "uint8" && kindOf(data) === "Uint8ClampedArray";
  if (kindOf(data) !== arrayName && !isCanvasData) {
    throw refusal(`its data is of type ${kindOf(data)} and not ${arrayName}`);
  }
  if (!shape.every((size) => Number.isInteger(size) && size >= 0 && size <= MAX_SIZE)) {
    throw refusal(`its shape is [${shape.join(", ")}], and sizes must be whole numbers from 0 to ${MAX_SIZE}`);
  }
  if (shape.length !== info.shape.length) throw refusal(`its shape is [${shape.join(", ")}]`);
  info.shape.forEach((size, axis) => {
    const wanted = typeof size === "string" ? (sizes[size] ??= shape[axis]) : size;
    if (shape[axis] === wanted) return;
    throw refusal(`its shape is [${shape.join(", ")}]${typeof size === "string" ? `, and ${size} is ${wanted}` : ""}`);
  });
  const length = arrayLength(dtype, shape);
  if (data.length !== length) {
    throw refusal(`its data has ${data.length} numbers, where the shape [${shape.join(", ")}] needs ${length}`);
  }
  // The kernels count on a boolean being 0 or 1.
  return dtype === "bool" ? bytesOf(data).map((byte) => Math.min(byte, 1)) : data;
}

/**
 * As in "Float32Array". Unlike `instanceof`, it also knows the arrays of another frame.
 * @param {unknown} value
 */
function kindOf(value) {
  return Object.prototype.toString.call(value).slice("[object ".length, -1);
}

/** @param {TensorInfo} info */
function describe({ name, dtype, shape }) {
  return `${JSON.stringify(name)} as ${dtype}[${shape.join(", ")}]`;
}
