/** Goes between plain numbers and the arrays of each element type. */

import { fromFloat16, toFloat16 } from "../runtime/float16.js";
import { ARRAYS } from "../runtime/tensors.js";

/** @import { DType, TypedArray } from "../runtime/tensors.js" */

/**
 * @param {TypedArray} data
 * @param {DType} dtype
 */
export function toNumbers(data, dtype) {
  const numbers = new Float64Array(data.length).map((_, index) => Number(data[index]));
  return dtype === "float16" ? numbers.map(fromFloat16) : numbers;
}

/**
 * Floats are rounded. A number that an integer type cannot hold is refused.
 * @param {Float64Array} numbers
 * @param {DType} dtype
 * @returns {TypedArray}
 */
export function fromNumbers(numbers, dtype) {
  if (dtype === "float16") return new Uint16Array(numbers.map(toFloat16));
  if (dtype === "float32" || dtype === "float64") return new ARRAYS[dtype](numbers);
  const wholes = numbers.map((number) => (Number.isSafeInteger(number) ? number : 0));
  const data =
    dtype === "int64" || dtype === "uint64"
      ? new ARRAYS[dtype](Array.from(wholes, BigInt))
      : new ARRAYS[dtype](dtype === "bool" ? wholes.map((number) => Number(number !== 0)) : wholes);
  const misfit = numbers.findIndex((number, index) => Number(data[index]) !== number);
  if (misfit >= 0) throw new Error(`it holds ${numbers[misfit]}, and the input is ${dtype}`);
  return data;
}

/**
 * Whole numbers in full, and others to four digits.
 * @param {number} number
 */
export function formatNumber(number) {
  return String(Number.isInteger(number) ? number : Number(number.toPrecision(4)));
}
