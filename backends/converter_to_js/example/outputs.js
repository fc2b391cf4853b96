/** Shows the outputs: their numbers, and the top labels, a mask or boxes where those fit. */

import { findBoxes } from "./boxes.js";
import { card, element, preview } from "./elements.js";
import { findMask } from "./masks.js";
import { formatNumber, toNumbers } from "./numbers.js";

/**
 * @import { DType, Tensor, TensorInfo } from "../runtime/tensors.js"
 * @import { Box } from "./boxes.js"
 * @import { Mask } from "./masks.js"
 * @typedef {{ width: number, height: number }} Size
 * @typedef {{ bitmap: ImageBitmap, size: Size }} Picture With the size in which the model took it.
 * @typedef {{ name: string, dtype: DType, shape: number[], values: Float64Array, isScaled: boolean }} Output
 */

const TOP_COUNT = 5;
const SHOWN_NUMBERS = 8;
const LOWEST_BOX_SCORE = 0.3;
const MOST_BOXES = 50;
const COLOURS = [
  [255, 196, 0],
  [0, 200, 255],
  [255, 92, 138],
  [80, 220, 100],
  [186, 134, 255],
  [255, 138, 48],
];

/**
 * @param {TensorInfo[]} declared
 * @param {Record<string, Tensor>} results
 * @param {string[]} labels
 * @param {Picture} [picture]
 */
export function outputCards(declared, results, labels, picture) {
  const outputs = declared.map(({ name, dtype, scale, zeroPoint = 0 }) => {
    const { data, shape } = results[name];
    const numbers = toNumbers(data, dtype);
    const values = scale === undefined ? numbers : numbers.map((number) => (number - zeroPoint) * scale);
    return { name, dtype, shape, values, isScaled: scale !== undefined };
  });
  return outputs.map((output) => card(output, ...views(output, outputs, labels, picture), ...summary(output)));
}

/**
 * @param {Output} output
 * @param {Output[]} outputs
 * @param {string[]} labels
 * @param {Picture} [picture]
 * @returns {Node[]}
 */
function views(output, outputs, labels, picture) {
  if (output.dtype.startsWith("complex")) return [];
  const { values, shape } = output;
  const isList = values.length > 1 && shape.includes(values.length);
  if (isList && values.length === labels.length) return [topScores(values, labels)];
  if (picture) {
    const boxes = findBoxes(output, outputs, picture.size);
    if (boxes) return boxesView(boxes, picture.bitmap, labels);
    const mask = findMask(output, picture.size, labels.length);
    if (mask) return maskView(mask, picture.bitmap, labels.length === 1 ? ["background", ...labels] : labels);
  }
  const holdsScores = output.isScaled || output.dtype.startsWith("float");
  return isList && holdsScores && (outputs.length === 1 || sumsToOne(values)) ? [topScores(values, [])] : [];
}

/** @param {Float64Array} values */
function sumsToOne(values) {
  return values.every((value) => value >= 0) && Math.abs(values.reduce((sum, value) => sum + value) - 1) < 0.02;
}

/**
 * @param {Float64Array} values
 * @param {string[]} labels
 */
function topScores(values, labels) {
  const top = [...values.keys()].sort((a, b) => values[b] - values[a]).slice(0, TOP_COUNT);
  const full = Math.max(values[top[0]], 1);
  const rows = top.map((index) => ({ text: labelOf(index, labels), value: values[index] }));
  return bars(rows.map((row) => ({ ...row, share: row.value / full })));
}

/**
 * @param {Box[]} boxes
 * @param {ImageBitmap} bitmap
 * @param {string[]} labels
 */
function boxesView(boxes, bitmap, labels) {
  const likely = boxes.filter(({ score }) => score >= LOWEST_BOX_SCORE).sort((a, b) => b.score - a.score);
  const context = preview(bitmap);
  const { width, height } = context.canvas;
  Object.assign(context, { lineWidth: 3, font: "600 18px system-ui, sans-serif", textBaseline: "top" });
  for (const { label, corners } of likely.slice(0, MOST_BOXES).reverse()) {
    const [left, top, right, bottom] = corners.map((corner, index) => corner * (index % 2 === 0 ? width : height));
    const text = labelOf(label, labels);
    context.strokeStyle = context.fillStyle = `rgb(${colourOf(label).join(" ")})`;
    context.strokeRect(left, top, right - left, bottom - top);
    const [x, y] = [Math.max(left - 1.5, 0), Math.max(top - 24, 0)];
    context.fillRect(x, y, context.measureText(text).width + 10, 24);
    context.fillStyle = "black";
    context.fillText(text, x + 5, y + 4);
  }
  const best = likely.slice(0, TOP_COUNT);
  return [
    context.canvas,
    element("p", "note", `Boxes with a score of ${LOWEST_BOX_SCORE} or more: ${likely.length}`),
    bars(best.map(({ label, score }) => ({ text: labelOf(label, labels), value: score, share: score }))),
  ];
}

/**
 * @param {Mask} mask
 * @param {ImageBitmap} bitmap
 * @param {string[]} labels
 */
function maskView({ width, height, classes }, bitmap, labels) {
  const pixels = new ImageData(width, height);
  /** @type {Map<number, number>} */
  const areas = new Map();
  classes.forEach((label, pixel) => {
    areas.set(label, (areas.get(label) ?? 0) + 1);
    if (label > 0) pixels.data.set([...colourOf(label), 150], 4 * pixel);
  });
  const overlay = new OffscreenCanvas(width, height);
  overlay.getContext("2d")?.putImageData(pixels, 0, 0);
  const context = preview(bitmap);
  context.drawImage(overlay, 0, 0, context.canvas.width, context.canvas.height);
  const largest = [...areas].sort(([, a], [, b]) => b - a).slice(0, TOP_COUNT);
  const shares = largest.map(([label, area]) => ({ text: labelOf(label, labels), share: area / classes.length }));
  return [
    context.canvas,
    element("p", "note", "Shown as a mask. The share of the picture in each class:"),
    bars(shares.map((row) => ({ ...row, value: row.share }))),
  ];
}

/** @param {{ text: string, value: number, share: number }[]} rows */
function bars(rows) {
  const items = rows.map(({ text, value, share }) => {
    const item = element("li", "", element("span", "", text), element("span", "numbers", formatNumber(value)));
    item.style.setProperty("--share", `${100 * Math.max(share, 0)}%`);
    return item;
  });
  return element("ol", "scores", ...items);
}

/** @param {Output} output */
function summary({ values, isScaled }) {
  if (values.length === 0) return [element("p", "note", "Empty")];
  const first = Array.from(values.subarray(0, SHOWN_NUMBERS), formatNumber).join(", ");
  const lines = [element("p", "numbers", values.length > SHOWN_NUMBERS ? `${first}, …` : first)];
  if (values.length > SHOWN_NUMBERS) {
    const lowest = formatNumber(values.reduce((a, b) => Math.min(a, b)));
    const highest = formatNumber(values.reduce((a, b) => Math.max(a, b)));
    const mean = formatNumber(values.reduce((a, b) => a + b) / values.length);
    lines.push(element("p", "note", `From ${lowest} to ${highest}, with a mean of ${mean}`));
  }
  if (isScaled) lines.push(element("p", "note", "These are the real numbers that the integers stand for."));
  return lines;
}

/**
 * @param {number} index
 * @param {string[]} labels
 */
function labelOf(index, labels) {
  return labels[index] || `class ${index}`;
}

/** @param {number} label */
function colourOf(label) {
  return COLOURS[Math.abs(label) % COLOURS.length];
}
