/** The contents of webgpu/program.json, and the value of its formulas. */

import { ModelError } from "./errors.js";
import { ARRAYS, arrayLength } from "./tensors.js";

/**
 * @import { DType } from "./tensors.js"
 * @typedef {number | string | [string, ...any[]]} Formula A number, a variable, or an operator and its operands.
 * @typedef {[string, Formula]} Address A block, and an offset in bytes.
 * @typedef {{ dtype: DType, shape: Formula[], place: Address }} Tensor
 * @typedef {{ file: string, arena_pages: number, weights_pages: number }} Kernel
 *
 * @typedef {{ step: "launch", layer: string, kernel: string, workgroups: Formula, tensors: Address[],
 *   sizes: Formula[] }} LaunchStep
 * @typedef {{ step: "require", left: Formula, relation: "==" | ">=", right: Formula, message: string,
 *   variables: string[] }} RequireStep
 * @typedef {{ step: "read", variables: string[], from_data: boolean } & Tensor} ReadStep
 * @typedef {LaunchStep | RequireStep | ReadStep
 *   | { step: "set", variable: string, value: Formula }
 *   | { step: "allocate", block: string, bytes: Formula }
 *   | { step: "release", block: string }
 *   | { step: "move", block: string, from: string }
 *   | { step: "if", condition: Formula, then: Step[], else: Step[] }
 *   | { step: "while", condition: Formula, body: Step[] }} Step
 *
 * @typedef {object} Program
 * @property {string} fingerprint
 * @property {number} page_bytes
 * @property {Tensor[]} inputs
 * @property {(Tensor & { capacity: Formula })[]} outputs
 * @property {(Tensor & { variable: string })[]} counts
 * @property {{ block: string, row: number, offset: number }[]} weights
 * @property {{ block: string, row: number }[]} states
 * @property {Record<string, Kernel>} kernels
 * @property {Step[]} setup
 * @property {{ block: string, bytes: Formula, first: number, last: number }[]} buffers
 * @property {Step[]} steps
 */

/** @type {Record<string, (left: number, right: number) => number>} */
const OPERATORS = {
  "+": (left, right) => left + right,
  "*": (left, right) => left * right,
  "//": (left, right) => {
    if (right === 0) throw new ModelError("the model divides by a size that is 0");
    return Math.floor(left / right);
  },
  min: (left, right) => Math.min(left, right),
  max: (left, right) => Math.max(left, right),
};

/**
 * @param {Formula} formula
 * @param {Map<string, number>} variables
 * @returns {number}
 */
export function evaluate(formula, variables) {
  if (typeof formula === "number") return formula;
  if (typeof formula === "string") return lookUp(variables, formula);
  const [operator, ...operands] = formula;
  return operands.map((operand) => evaluate(operand, variables)).reduce(OPERATORS[operator]);
}

/**
 * @template T
 * @param {Map<string, T>} map
 * @param {string} name
 */
export function lookUp(map, name) {
  const value = map.get(name);
  if (value === undefined) throw new ModelError(`the GPU program uses ${JSON.stringify(name)} without defining it`);
  return value;
}

/**
 * @param {DType} dtype
 * @param {number[]} shape
 */
export function byteCount(dtype, shape) {
  return arrayLength(dtype, shape) * ARRAYS[dtype].BYTES_PER_ELEMENT;
}

/** @param {number[]} shape */
export function elementCount(shape) {
  return shape.reduce((count, size) => count * size, 1);
}
