/** A picture as a model's input. */

import { drawn } from "./elements.js";
import { fromNumbers } from "./numbers.js";

/**
 * @import { Tensor, TensorInfo } from "../runtime/tensors.js"
 * @typedef {{ mean: number[], std: number[], isBgr: boolean }} PixelFormat The lists hold 1 or 3 numbers.
 */

const SHORTEST_SIDE = 8;
const LONGEST_DYNAMIC_SIDE = 1024; // a camera's full size would need gigabytes

/**
 * Where an input keeps a picture's channels, or undefined if it takes no picture.
 * @param {TensorInfo} input
 */
export function pictureLayout({ shape, dtype }) {
  const isOnePicture = shape.length === 3 || (shape.length === 4 && (shape[0] === 1 || typeof shape[0] === "string"));
  if (!isOnePicture || !/^(float|u?int)/.test(dtype)) return undefined;
  const [first, middle, last] = shape.slice(-3);
  const layouts = [
    { channelsLast: true, channels: Number(last), height: first, width: middle },
    { channelsLast: false, channels: Number(first), height: middle, width: last },
  ].filter(({ height, width }) => [height, width].every((side) => typeof side !== "number" || side >= SHORTEST_SIDE));
  return layouts.find(({ channels }) => channels === 3) ?? layouts.find(({ channels }) => [1, 4].includes(channels));
}

/**
 * The size in which the input takes the picture.
 * @param {ImageBitmap} picture
 * @param {TensorInfo} input
 */
export function fittedSize(picture, input) {
  const { width, height } = pictureLayout(input) ?? {};
  const scale = Math.min(LONGEST_DYNAMIC_SIDE / Math.max(picture.width, picture.height), 1);
  return {
    width: typeof width === "number" ? width : Math.ceil(picture.width * scale),
    height: typeof height === "number" ? height : Math.ceil(picture.height * scale),
  };
}

/**
 * The format applies to floats. Integers get the pixels from 0 to 255, less 128 for int8.
 * @param {ImageBitmap} picture
 * @param {TensorInfo} input
 * @param {PixelFormat} format
 * @returns {Tensor}
 */
export function pictureAsInput(picture, input, { mean, std, isBgr }) {
  const layout = pictureLayout(input);
  if (!layout) throw new Error("this input takes no picture; give it an .npy file");
  const { channels, channelsLast } = layout;
  const { width, height } = fittedSize(picture, input);
  const rgba = drawn(picture, width, height).getImageData(0, 0, width, height).data;
  const isFloat = input.dtype.startsWith("float");
  const numbers = new Float64Array(width * height * channels);
  for (let channel = 0; channel < channels; channel++) {
    const source = isBgr && channel < 3 ? 2 - channel : channel;
    const offset = isFloat ? mean[channel % mean.length] : input.dtype === "int8" ? 128 : 0;
    const divisor = isFloat ? std[channel % std.length] : 1;
    for (let pixel = 0; pixel < width * height; pixel++) {
      const value = channels === 1 ? grey(rgba, pixel) : rgba[4 * pixel + source];
      const position = channelsLast ? pixel * channels + channel : channel * width * height + pixel;
      numbers[position] = (value - offset) / divisor;
    }
  }
  const shape = channelsLast ? [height, width, channels] : [channels, height, width];
  return { data: fromNumbers(numbers, input.dtype), shape: input.shape.length === 4 ? [1, ...shape] : shape };
}

/**
 * @param {Uint8ClampedArray} rgba
 * @param {number} pixel
 */
function grey(rgba, pixel) {
  return Math.round(0.299 * rgba[4 * pixel] + 0.587 * rgba[4 * pixel + 1] + 0.114 * rgba[4 * pixel + 2]);
}
