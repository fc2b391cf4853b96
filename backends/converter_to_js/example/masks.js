/** Finds a mask in an output: one class, or one score for each class, at each place of the picture. */

/**
 * @import { Output, Size } from "./outputs.js"
 * @typedef {Size & { classes: Float64Array }} Mask Class 0 is the background.
 */

const MOST_CLASSES = 32; // More channels are taken for features, unless there are as many labels.
const LARGEST_STRIDE = 8;

/**
 * Undefined if the output does not look like a mask.
 * @param {Output} output
 * @param {Size} size Of the picture, as the model took it.
 * @param {number} labelCount
 * @returns {Mask | undefined}
 */
export function findMask({ values, shape }, size, labelCount) {
  if (shape.length < 3 || shape.length > 4 || shape[0] !== 1) return undefined;
  const [first, middle, last] = shape.slice(-3);
  const layout = [
    { height: first, width: middle, channels: last, pixelStride: last, channelStride: 1 },
    { height: middle, width: last, channels: first, pixelStride: 1, channelStride: middle * last },
  ].find((layout) => covers(layout, size) && (layout.channels <= MOST_CLASSES || layout.channels === labelCount));
  if (!layout) return undefined;
  const { width, height, channels, pixelStride, channelStride } = layout;
  if (channels === 1) return { width, height, classes: classesOfOneChannel(values) };
  const classes = new Float64Array(width * height).map((_, pixel) => {
    const score = (/** @type {number} */ channel) => values[pixel * pixelStride + channel * channelStride];
    let best = 0;
    for (let channel = 1; channel < channels; channel++) {
      if (score(channel) > score(best)) best = channel;
    }
    return best;
  });
  return { width, height, classes };
}

/**
 * Whether a map has the picture's proportions, and is fine enough.
 * @param {Size} map
 * @param {Size} picture
 */
function covers(map, picture) {
  const [across, down] = [picture.width / map.width, picture.height / map.height];
  return Math.min(map.width, map.height) >= 8 && across <= LARGEST_STRIDE && Math.abs(across / down - 1) < 0.1;
}

/**
 * The values are classes, probabilities or logits.
 * @param {Float64Array} values
 */
function classesOfOneChannel(values) {
  if (values.every((value) => Number.isInteger(value) && value >= 0)) return values;
  const threshold = values.every((value) => value >= 0 && value <= 1) ? 0.5 : 0;
  return values.map((value) => (value > threshold ? 1 : 0));
}
