/** Finds detected boxes among the outputs, in the forms that detectors with built-in suppression give them. */

/**
 * @import { Output, Size } from "./outputs.js"
 * @typedef {{ label: number, score: number, corners: number[] }} Box Left, top, right and bottom, from 0 to 1.
 */

/**
 * Undefined if the output does not look like boxes.
 * @param {Output} output
 * @param {Output[]} outputs All of the model's.
 * @param {Size} size Of the picture, as the model took it.
 * @returns {Box[] | undefined}
 */
export function findBoxes(output, outputs, size) {
  const { values, shape } = output;
  const columns = shape.at(-1) ?? 0;
  const isOneTable = shape.length >= 2 && shape.slice(0, -2).every((length) => length === 1);
  if (!isOneTable || ![4, 6, 7].includes(columns)) return undefined;
  const rows = Array.from({ length: values.length / columns }, (_, row) => [
    ...values.subarray(row * columns, (row + 1) * columns),
  ]);
  const boxes = readings(rows, columns, outputs).find((reading) => reading.every(isPlausible));
  const areInPixels = boxes?.some(({ corners }) => corners.some((corner) => corner > 2));
  if (!boxes || !areInPixels) return boxes;
  const sides = [size.width, size.height];
  return boxes.map((box) => ({ ...box, corners: box.corners.map((corner, index) => corner / sides[index % 2]) }));
}

/**
 * The ways in which rows of that length are known to hold boxes.
 * @param {number[][]} rows
 * @param {number} columns
 * @param {Output[]} outputs
 * @returns {Box[][]}
 */
function readings(rows, columns, outputs) {
  if (columns === 7) {
    const ssd = rows.map(([, label, score, ...corners]) => ({ label, score, corners }));
    return [ssd];
  }
  if (columns === 6) {
    const paddle = rows.map(([label, score, ...corners]) => ({ label, score, corners }));
    const yolo = rows.map((row) => ({ label: row[5], score: row[4], corners: row.slice(0, 4) }));
    return [paddle, yolo];
  }
  // TFLite gives the labels and the scores as outputs of their own, in either order.
  const lists = outputs.filter(({ shape }) => shape.length === 2 && shape[0] === 1 && shape[1] === rows.length);
  if (lists.length !== 2) return [];
  return [lists, [lists[1], lists[0]]].map(([labels, scores]) =>
    rows.map(([top, left, bottom, right], row) => ({
      label: labels.values[row],
      score: scores.values[row],
      corners: [left, top, right, bottom],
    })),
  );
}

/**
 * A row without a detection may be filled with -1.
 * @param {Box} box
 */
function isPlausible({ label, score }) {
  return Number.isInteger(label) && (score === -1 || (score >= 0 && score <= 1));
}
