/** Takes the steps of a program. Launches are gathered, and reach the device together when a result is needed. */

import { ModelError } from "./errors.js";
import { ARRAYS } from "./tensors.js";
import { block } from "./webgpu_memory.js";
import { byteCount, evaluate, lookUp } from "./webgpu_program.js";

/**
 * @import { Launch, Place } from "./webgpu_driver.js"
 * @import { Memory, Results } from "./webgpu_memory.js"
 * @import { Address, Formula, LaunchStep, Program, ReadStep, RequireStep, Step, Tensor } from "./webgpu_program.js"
 */

/** One pass through the program, at given sizes of the inputs. */
export class Run {
  /** @type {Launch[]} */
  launches = [];
  /** Whether another run at these sizes might have other launches. */
  dependsOnData = false;
  #memory;
  #variables;
  #blocks;
  #started = 0;
  #plannedEnd = 0;
  #height = 0;
  /** @type {Place[]} In rising order. */
  #allocated = [];

  /**
   * @param {Memory} memory
   * @param {Map<string, number>} sizes
   */
  constructor(memory, sizes) {
    this.#memory = memory;
    this.#variables = new Map(sizes);
    this.#blocks = new Map(memory.blocks);
  }

  /**
   * Starts all launches, and does not wait for the last ones.
   * @param {Program} program
   * @param {ArrayBufferView[]} inputs
   * @returns {Promise<Results>}
   */
  async play(program, inputs) {
    await this.#take(program.setup);
    this.#placeBuffers(program.buffers);
    await this.#memory.reserve(this.#height);
    program.inputs.forEach(({ place }, index) => this.#memory.driver.write(this.place(place), inputs[index]));
    await this.#take(program.steps);
    await this.#start();
    return {
      outputs: program.outputs.map((output) => this.#span({ ...output, shape: [output.capacity] })),
      counts: program.counts.map((count) => this.#span(count)),
      variables: this.#variables,
    };
  }

  /**
   * @param {Address} address
   * @returns {Place}
   */
  place([name, offset]) {
    const start = lookUp(this.#blocks, name);
    return { ...start, offset: start.offset + this.#value(offset) };
  }

  /** @param {Formula} formula */
  #value(formula) {
    return evaluate(formula, this.#variables);
  }

  /** @param {Tensor} tensor */
  #span({ place, dtype, shape }) {
    const sizes = shape.map((size) => this.#value(size));
    return { place: this.place(place), bytes: byteCount(dtype, sizes) };
  }

  /**
   * Puts each buffer above the earlier ones that are in use at some moment with it.
   * @param {Program["buffers"]} buffers
   */
  #placeBuffers(buffers) {
    const moments = buffers.reduce((count, { last }) => Math.max(count, last + 1), 1);
    const heights = new Float64Array(moments).fill(this.#memory.floor);
    for (const { block: name, bytes, first, last } of buffers) {
      const place = block("arena", highest(heights.subarray(first, last + 1)), Math.max(this.#value(bytes), 0));
      heights.fill(place.end, first, last + 1);
      this.#blocks.set(name, place);
    }
    this.#plannedEnd = this.#height = highest(heights);
  }

  /** @param {Step[]} steps */
  async #take(steps) {
    for (const step of steps) {
      switch (step.step) {
        case "launch":
          this.#launch(step);
          break;
        case "set":
          this.#variables.set(step.variable, this.#value(step.value));
          break;
        case "require":
          this.#require(step);
          break;
        case "read":
          await this.#read(step);
          break;
        case "allocate":
          this.#allocate(step.block, this.#value(step.bytes));
          break;
        case "release":
          this.#allocated = this.#allocated.filter((place) => place !== this.#blocks.get(step.block));
          break;
        case "move":
          this.#blocks.set(step.block, lookUp(this.#blocks, step.from));
          break;
        case "if":
          await this.#take(this.#value(step.condition) !== 0 ? step.then : step.else);
          break;
        case "while":
          while (this.#value(step.condition) !== 0) await this.#take(step.body);
          break;
        default:
          throw new ModelError(`the GPU program has a step that JavaScript cannot take: ${JSON.stringify(step)}`);
      }
    }
  }

  /** @param {LaunchStep} step */
  #launch(step) {
    const workgroups = this.#value(step.workgroups);
    if (workgroups <= 0) return;
    const tensors = step.tensors.map((address) => this.place(address));
    const sizes = step.sizes.map((size) => this.#value(size));
    this.launches.push({ layer: step.layer, kernel: step.kernel, workgroups, tensors, sizes });
  }

  /** @param {RequireStep} step */
  #require(step) {
    const [left, right] = [this.#value(step.left), this.#value(step.right)];
    if (step.relation === "==" ? left === right : left >= right) return;
    const values = step.variables.map((name) => `${name} is ${this.#value(name)}`);
    throw new ModelError(`${step.message}, but ${values.join(", ")}`);
  }

  /** @param {ReadStep} step */
  async #read(step) {
    this.dependsOnData ||= step.from_data;
    await this.#start();
    const [buffer] = await this.#memory.read([this.#span(step)]);
    const values = new ARRAYS[step.dtype](buffer);
    step.variables.forEach((name, index) => this.#variables.set(name, Number(values[index])));
  }

  /**
   * Takes the lowest gap above the planned buffers that is large enough.
   * @param {string} name
   * @param {number} bytes
   */
  #allocate(name, bytes) {
    let place = block("arena", this.#plannedEnd, Math.max(bytes, 1));
    let index = 0;
    while (index < this.#allocated.length && this.#allocated[index].start < place.end) {
      place = block("arena", this.#allocated[index++].end, Math.max(bytes, 1));
    }
    this.#allocated.splice(index, 0, place);
    this.#blocks.set(name, place);
    this.#height = Math.max(this.#height, place.end);
  }

  async #start() {
    await this.#memory.reserve(this.#height);
    const launches = this.launches.slice(this.#started);
    this.#started = this.launches.length;
    if (launches.length === 0) return;
    const start = await this.#memory.prepare(launches);
    start();
  }
}

/** @param {Float64Array} heights */
function highest(heights) {
  return heights.reduce((a, b) => Math.max(a, b));
}
