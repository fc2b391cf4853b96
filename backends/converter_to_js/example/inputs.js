/** The files that the user has given to the model's inputs. */

import { messageOf } from "../runtime/errors.js";
import { ARRAYS, arrayLength } from "../runtime/tensors.js";
import { arrayAsInput, isNpy, readNpy } from "./npy.js";
import { pictureAsInput, pictureLayout } from "./pictures.js";

/**
 * @import { Tensor, TensorInfo } from "../runtime/tensors.js"
 * @import { PixelFormat } from "./pictures.js"
 * @typedef {{ name: string, content: ImageBitmap | Required<Tensor> }} Source A file that has been read.
 */

/**
 * @param {File} file
 * @returns {Promise<Source>}
 */
export async function readSource(file) {
  try {
    const bytes = new Uint8Array(await file.arrayBuffer());
    return { name: file.name, content: isNpy(bytes) ? readNpy(bytes) : await readPicture(file) };
  } catch (cause) {
    throw new Error(`${file.name} cannot be read: ${messageOf(cause)}`, { cause });
  }
}

/** @param {File} file */
async function readPicture(file) {
  try {
    return await createImageBitmap(file);
  } catch (cause) {
    throw new Error("it is neither an .npy file nor a picture that this browser knows", { cause });
  }
}

/**
 * The input that is named like the file. Otherwise the first that fits it, and if possible one that has no file yet.
 * @param {Source} source
 * @param {TensorInfo[]} inputs
 * @param {Map<TensorInfo, Source>} sources
 */
export function inputFor(source, inputs, sources) {
  const named = inputs.find(({ name }) => name === source.name.replace(/\.[^.]*$/, ""));
  const fitting = inputs.filter((input) => fits(source, input));
  const chosen = named ?? fitting.find((input) => !sources.has(input)) ?? fitting.at(0) ?? inputs.at(0);
  if (!chosen) throw new Error("the model takes no inputs");
  return chosen;
}

/**
 * @param {Source} source
 * @param {TensorInfo} input
 */
function fits({ content }, input) {
  if (content instanceof ImageBitmap) return pictureLayout(input) !== undefined;
  const shape = content.shape.length < input.shape.length ? [1, ...content.shape] : content.shape;
  return (
    shape.length === input.shape.length &&
    input.shape.every((size, axis) => typeof size !== "number" || size === shape[axis])
  );
}

/**
 * What `run` takes. An input without a file gets zeros, and a dynamic size that no file sets is 1.
 * @param {TensorInfo[]} inputs
 * @param {Map<TensorInfo, Source>} sources
 * @param {PixelFormat} format
 */
export function inputTensors(inputs, sources, format) {
  /** @type {Map<string, Tensor>} */
  const tensors = new Map();
  /** @type {Map<string | null, number>} */
  const sizes = new Map();
  for (const [input, source] of sources) {
    const tensor = asInput(source, input, format);
    tensors.set(input.name, tensor);
    input.shape.forEach((size, axis) => {
      if (typeof size === "string") sizes.set(size, tensor.shape[axis]);
    });
  }
  for (const input of inputs.filter((input) => !sources.has(input))) {
    const shape = input.shape.map((size) => (typeof size === "number" ? size : (sizes.get(size) ?? 1)));
    tensors.set(input.name, { data: new ARRAYS[input.dtype](arrayLength(input.dtype, shape)), shape });
  }
  return Object.fromEntries(tensors);
}

/**
 * @param {Source} source
 * @param {TensorInfo} input
 * @param {PixelFormat} format
 */
function asInput({ name, content }, input, format) {
  try {
    return content instanceof ImageBitmap ? pictureAsInput(content, input, format) : arrayAsInput(content, input);
  } catch (cause) {
    throw new Error(`${name} does not fit ${JSON.stringify(input.name)}: ${messageOf(cause)}`, { cause });
  }
}
