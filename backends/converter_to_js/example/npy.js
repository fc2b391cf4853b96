/** Reads NumPy's .npy files. */

import { ARRAYS, arrayLength } from "../runtime/tensors.js";
import { fromNumbers, toNumbers } from "./numbers.js";

/** @import { DType, Tensor, TensorInfo } from "../runtime/tensors.js" */

const SIGNATURE = [0x93, ...new TextEncoder().encode("NUMPY")];
/** @type {Record<string, string>} */
const KINDS = { i: "int", u: "uint", f: "float", c: "complex" };

/** @param {Uint8Array} bytes */
export function isNpy(bytes) {
  return SIGNATURE.every((byte, index) => bytes[index] === byte);
}

/**
 * @param {Uint8Array} bytes
 * @returns {Required<Tensor>}
 */
export function readNpy(bytes) {
  const { start, dtype, shape, isBigEndian, isFortran } = readHeader(bytes);
  const numberBytes = ARRAYS[dtype].BYTES_PER_ELEMENT;
  const length = arrayLength(dtype, shape) * numberBytes;
  if (start + length > bytes.length) throw new Error("the file is cut short");
  let content = bytes.slice(start, start + length);
  if (isBigEndian) {
    for (let at = 0; at < length; at += numberBytes) content.subarray(at, at + numberBytes).reverse();
  }
  if (isFortran) content = inRowOrder(content, shape, arrayLength(dtype, []) * numberBytes);
  return { data: new ARRAYS[dtype](content.buffer), shape, dtype };
}

/**
 * Gives the array the input's element type, and a batch axis if it lacks one.
 * @param {Required<Tensor>} array
 * @param {TensorInfo} input
 * @returns {Tensor}
 */
export function arrayAsInput({ data, shape, dtype }, input) {
  const batched = shape.length === input.shape.length - 1 ? [1, ...shape] : shape;
  if (dtype === input.dtype) return { data, shape: batched };
  if (dtype.startsWith("complex") || input.dtype.startsWith("complex")) {
    throw new Error(`it holds ${dtype}, and the input is ${input.dtype}`);
  }
  return { data: fromNumbers(toNumbers(data, dtype), input.dtype), shape: batched };
}

/** @param {Uint8Array} bytes */
function readHeader(bytes) {
  const textStart = bytes[6] === 1 ? 10 : 12; // in version 1, the header's length has two bytes
  const start = textStart + bytes.subarray(8, textStart).reduceRight((length, byte) => length * 256 + byte, 0);
  const header = new TextDecoder().decode(bytes.subarray(textStart, start));
  const sizes = /'shape': *\(([\dL, ]*)\)/.exec(header);
  if (!sizes) throw new Error("its header is damaged");
  const [, order, kind, width] = /'descr': *'([<>|=])([biufc])(\d+)'/.exec(header) ?? [];
  const dtype = kind === "b" ? "bool" : `${KINDS[kind]}${8 * Number(width)}`;
  if (!(dtype in ARRAYS)) throw new Error("it does not hold plain numbers");
  return {
    start,
    dtype: /** @type {DType} */ (dtype),
    shape: (sizes[1].match(/\d+/g) ?? []).map(Number),
    isBigEndian: order === ">",
    isFortran: /'fortran_order': *True/.test(header),
  };
}

/**
 * In Fortran's order, the first axis varies fastest.
 * @param {Uint8Array} content
 * @param {number[]} shape
 * @param {number} elementBytes
 */
function inRowOrder(content, shape, elementBytes) {
  const result = new Uint8Array(content.length);
  for (let from = 0; from < content.length; from += elementBytes) {
    let rest = from / elementBytes;
    let position = 0;
    for (const size of shape) {
      position = position * size + (rest % size);
      rest = Math.floor(rest / size);
    }
    result.set(content.subarray(from, from + elementBytes), position * elementBytes);
  }
  return result;
}
