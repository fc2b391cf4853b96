/** The example page: loads the model, and runs it whenever the inputs change. */

import { messageOf } from "../runtime/errors.js";
import { card, element, preview } from "./elements.js";
import { inputFor, inputTensors, readSource } from "./inputs.js";
import { outputCards } from "./outputs.js";
import { fittedSize } from "./pictures.js";

/**
 * @import { BaseModel, LoadOptions } from "../runtime/model.js"
 * @import { TensorInfo } from "../runtime/tensors.js"
 * @import { Source } from "./inputs.js"
 * @typedef {object} ModelClass
 * @property {TensorInfo[]} inputs
 * @property {TensorInfo[]} outputs
 * @property {Map<string, string>} metadata
 * @property {(options: LoadOptions) => Promise<BaseModel>} load
 */

const DEVICE_NAMES = { wasm: "WebAssembly", webgpu: "WebGPU" };

const view = {
  status: find("status", HTMLElement),
  error: find("error", HTMLElement),
  progress: find("progress", HTMLProgressElement),
  device: find("device", HTMLSelectElement),
  files: find("files", HTMLInputElement),
  inputs: find("inputs", HTMLElement),
  outputs: find("outputs", HTMLElement),
  pixels: find("pixels", HTMLElement),
  preset: find("preset", HTMLSelectElement),
  mean: find("mean", HTMLInputElement),
  std: find("std", HTMLInputElement),
  bgr: find("bgr", HTMLInputElement),
  run: find("run", HTMLButtonElement),
};

/** @param {ModelClass} Model */
export function startPage(Model) {
  const labels = Model.metadata.get("labels")?.replace(/\n$/, "").split("\n") ?? [];
  /** @type {Map<TensorInfo, Source>} */
  const sources = new Map();
  /** @type {BaseModel | undefined} */
  let model;
  let lastAction = Promise.resolve();

  /**
   * Takes the user's actions one after another, and shows the error of one that fails.
   * @param {() => Promise<void>} action
   */
  function act(action) {
    lastAction = lastAction.then(async () => {
      view.error.hidden = view.run.disabled = true;
      try {
        await action();
      } catch (error) {
        view.error.textContent = messageOf(error);
        view.error.hidden = false;
        showWaiting();
      }
      view.progress.hidden = true;
      view.run.disabled = false;
    });
  }

  function showWaiting() {
    view.status.textContent = model ? `Ready on ${DEVICE_NAMES[model.device]}` : "The model is not loaded";
    view.outputs.replaceChildren(...Model.outputs.map((output) => card(output)));
  }

  async function load() {
    model?.dispose();
    model = undefined;
    view.status.textContent = "Loading the model…";
    view.progress.hidden = false;
    model = await Model.load({
      device: /** @type {LoadOptions["device"]} */ (view.device.value),
      onProgress: ({ loaded, total }) => Object.assign(view.progress, { max: total, value: loaded }),
    });
    showWaiting();
    return model;
  }

  async function run() {
    const loaded = model ?? (await load());
    const tensors = inputTensors(Model.inputs, sources, pixelFormat());
    view.status.textContent = "Running…";
    await new Promise((resolve) => setTimeout(resolve, 20)); // lets the browser show that
    loaded.reset();
    const start = performance.now();
    const results = await loaded.run(tensors);
    const milliseconds = performance.now() - start;
    view.outputs.replaceChildren(...outputCards(Model.outputs, results, labels, pictures()[0]));
    view.status.textContent = `Ran on ${DEVICE_NAMES[loaded.device]} in ${milliseconds.toFixed(1)} ms`;
  }

  function pictures() {
    return [...sources].flatMap(([input, { content }]) =>
      content instanceof ImageBitmap ? [{ input, bitmap: content, size: fittedSize(content, input) }] : [],
    );
  }

  /**
   * @param {File[]} files
   * @param {TensorInfo} [input] Without it, each file goes to the input that it fits.
   */
  function give(files, input) {
    if (files.length === 0) return;
    act(async () => {
      for (const source of await Promise.all(files.map(readSource))) {
        sources.set(input ?? inputFor(source, Model.inputs, sources), source);
      }
      showInputs();
      await run();
    });
  }

  function showInputs() {
    view.inputs.replaceChildren(...Model.inputs.map(inputCard));
    view.pixels.hidden = !pictures().some(({ input }) => input.dtype.startsWith("float"));
  }

  /** @param {TensorInfo} input */
  function inputCard(input) {
    const source = sources.get(input);
    const made = card(input, element("p", "note", source?.name ?? "Zeros, until it gets a file"));
    if (source?.content instanceof ImageBitmap) made.append(preview(source.content).canvas);
    if (Model.inputs.length > 1) {
      const field = Object.assign(element("input"), { type: "file", accept: view.files.accept });
      field.addEventListener("change", () => give(takeFiles(field), input));
      made.append(element("label", "choose", field, "Choose a file"));
    }
    return made;
  }

  view.run.addEventListener("click", () => act(run));
  view.files.addEventListener("change", () => give(takeFiles(view.files)));
  view.pixels.addEventListener("change", (event) => {
    if (event.target === view.preset) applyPreset();
    else view.preset.value = "custom";
    act(run);
  });
  view.device.addEventListener("change", () =>
    act(async () => {
      await load();
      if (sources.size > 0) await run();
    }),
  );
  acceptDrops(give);
  showInputs();
  showWaiting();
  act(async () => void (await load()));
}

/** @param {(files: File[]) => void} give */
function acceptDrops(give) {
  const { classList } = document.body;
  addEventListener("dragover", (event) => {
    event.preventDefault();
    classList.add("dragging");
  });
  addEventListener("dragleave", () => classList.remove("dragging"));
  addEventListener("drop", (event) => {
    event.preventDefault();
    classList.remove("dragging");
    give([...(event.dataTransfer?.files ?? [])]);
  });
}

/**
 * Empties the field, so that the same file can be chosen again.
 * @param {HTMLInputElement} field
 */
function takeFiles(field) {
  const files = [...(field.files ?? [])];
  field.value = "";
  return files;
}

function applyPreset() {
  const { mean = "0", std = "1", bgr } = view.preset.selectedOptions[0].dataset;
  view.mean.value = mean;
  view.std.value = std;
  view.bgr.checked = bgr !== undefined;
}

function pixelFormat() {
  return { mean: numbersIn(view.mean), std: numbersIn(view.std), isBgr: view.bgr.checked };
}

/** @param {HTMLInputElement} field */
function numbersIn(field) {
  const numbers = (field.value.match(/[^\s,]+/g) ?? []).map(Number);
  if (![1, 3].includes(numbers.length) || !numbers.every(Number.isFinite)) {
    throw new Error(`"${field.value}" should be one number, or one for each of the three colours`);
  }
  return numbers;
}

/**
 * @template {HTMLElement} Type
 * @param {string} id
 * @param {new () => Type} type
 */
function find(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page has no ${type.name} #${id}`);
  return found;
}
