/** Makes the page's elements. Names and labels only ever become text nodes, never markup. */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
export function element(tag, className = "", ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

/**
 * The card of an input or an output.
 * @param {{ name: string, dtype: string, shape: (number | string | null)[] }} tensor
 * @param {Node[]} children
 */
export function card({ name, dtype, shape }, ...children) {
  const type = `${dtype} [${shape.map((size) => size ?? "?").join(", ")}]`;
  return element("article", "card", element("h3", "", name), element("div", "type", type), ...children);
}

/**
 * A new canvas, on which the picture is stretched to that size.
 * @param {CanvasImageSource} picture
 * @param {number} width
 * @param {number} height
 */
export function drawn(picture, width, height) {
  const canvas = Object.assign(element("canvas"), { width, height });
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.imageSmoothingQuality = "high";
  context.drawImage(picture, 0, 0, width, height);
  return context;
}

/**
 * A canvas with the picture, in a size for showing.
 * @param {ImageBitmap} picture
 */
export function preview(picture) {
  const scale = 640 / Math.max(picture.width, picture.height);
  return drawn(picture, Math.ceil(picture.width * scale), Math.ceil(picture.height * scale));
}
