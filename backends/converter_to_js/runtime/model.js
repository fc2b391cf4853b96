// What every model does, whichever device it runs on. A package's model.js adds the description.
import { openEngine } from "./devices.js";
import { ModelError } from "./errors.js";
import { bytesOf, checkInputs, copyAs } from "./tensors.js";

/**
 * @import { FileOptions, PackageFile } from "./files.js"
 * @import { Tensor, TensorInfo, TypedArray } from "./tensors.js"
 * @typedef {"wasm" | "webgpu"} Device
 * @typedef {FileOptions & {device?: Device | "auto", adapter?: any}} LoadOptions
 *
 * @typedef {object} Description
 * @property {TensorInfo[]} inputs
 * @property {TensorInfo[]} outputs
 * @property {Map<string, string>} aliases Other names that are accepted for inputs.
 * @property {string} fingerprint Of the WebAssembly and its weights together.
 * @property {string | null} webgpuFingerprint Of the files in webgpu/, if the package has them.
 * @property {number} stateBytes
 * @property {PackageFile[]} files
 *
 * @typedef {object} Engine Computes on one device. It gets checked inputs, and one call at a time.
 * @property {(inputs: TypedArray[], sizes: Record<string, number>) => Tensor[] | Promise<Tensor[]>} run
 * @property {() => unknown} reset
 * @property {() => unknown} dispose
 */

const DEVICES = ["auto", "wasm", "webgpu"];
const OPTIONS = ["device", "url", "files", "onProgress", "signal", "adapter"];

export class BaseModel {
  #description;
  /** @type {Engine | null} */
  #engine;
  /** How many calls have not ended, and a promise for the end of the last one. */
  #unfinished = 0;
  #lastTurn = Promise.resolve();

  /**
   * @this {Description & typeof BaseModel}
   * @param {LoadOptions} [options]
   */
  static async load(options = {}) {
    checkOptions(options, this.files);
    const { device, engine } = await openEngine(this, options);
    return new this(this, device, engine);
  }

  /**
   * @param {Description} description
   * @param {Device} device
   * @param {Engine} engine
   */
  constructor(description, device, engine) {
    if (!engine) throw new ModelError("a model is made by `await Model.load()`");
    this.#description = description;
    this.#engine = engine;
    /** @readonly */
    this.device = device;
  }

  /**
   * The outputs are new arrays, and the inputs are left alone. Overlapping calls take turns.
   * @param {Record<string, Tensor>} inputs
   */
  async run(inputs) {
    const engine = this.#liveEngine();
    const { inputs: declared, outputs, aliases } = this.#description;
    const { arrays, sizes } = checkInputs(inputs, declared, aliases);
    // The caller may fill its arrays anew as soon as this call returns.
    const isReadAtOnce = this.device === "wasm" && this.#unfinished === 0;
    const kept = isReadAtOnce ? arrays : arrays.map((data, i) => copyAs(declared[i].dtype, bytesOf(data)));
    const results = await this.#inTurn(() => engine.run(kept, sizes));
    return Object.fromEntries(outputs.map(({ name, dtype }, i) => [name, { ...results[i], dtype }]));
  }

  /** Puts the state back to what it was before the first run. */
  reset() {
    const engine = this.#liveEngine();
    this.#inTurn(() => engine.reset());
  }

  /** Frees the memory, once the runs that have been asked for are done. */
  dispose() {
    const engine = this.#engine;
    this.#engine = null;
    if (engine) this.#inTurn(() => engine.dispose());
  }

  #liveEngine() {
    if (!this.#engine) throw new ModelError("the model has been disposed of; load it again");
    return this.#engine;
  }

  /**
   * Does the work after all that was asked for earlier, and at once if that is done.
   * @template Result
   * @param {() => Result | Promise<Result>} work
   */
  #inTurn(work) {
    const start = async () => work();
    const result = this.#unfinished === 0 ? start() : this.#lastTurn.then(start);
    const finish = () => {
      this.#unfinished--;
    };
    this.#unfinished++;
    this.#lastTurn = result.then(finish, finish);
    return result;
  }
}

/**
 * @param {LoadOptions} options
 * @param {PackageFile[]} files
 */
function checkOptions(options, files) {
  if (typeof options !== "object" || options === null || options instanceof URL) {
    throw new ModelError(`Model.load takes an object of options, as in { device: "wasm", url: "/models/net" }`);
  }
  for (const name of Object.keys(options)) checkChoice("option", name, OPTIONS);
  checkChoice("device", options.device ?? "auto", DEVICES);
  const fileNames = files.map((file) => file.name);
  for (const name of Object.keys(options.files ?? {})) checkChoice("file", name, fileNames);
}

/**
 * @param {string} kind
 * @param {string} name
 * @param {string[]} choices
 */
function checkChoice(kind, name, choices) {
  if (!choices.includes(name)) {
    throw new ModelError(`there is no ${kind} ${JSON.stringify(name)}; choose from ${choices.join(", ")}`);
  }
}
