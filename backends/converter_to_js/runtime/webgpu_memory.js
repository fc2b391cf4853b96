/** The device's memory, and the prepared launches that point into it. */

import { ModelError } from "./errors.js";
import { ALIGNMENT, roundUp } from "./webgpu_driver.js";

/**
 * @import { Driver, Launch, Place, Space, Span } from "./webgpu_driver.js"
 * @import { Program } from "./webgpu_program.js"
 *
 * @typedef {object} Results Where a run leaves its outputs.
 * @property {Span[]} outputs With room for as many elements as they can have.
 * @property {Span[]} counts The sizes that kernels find.
 * @property {Map<string, number>} variables
 *
 * @typedef {{ inputs: Place[], start: () => void, results: Results }} Replay A run whose launches never change.
 */

const CACHE_SIZE = 32;
const STATUS = block("arena", 0, ALIGNMENT); // its first word is 0 until a kernel fails
/** @type {Record<number, string>} */
const FAILURES = {
  1: "an index is out of range: check the inputs that are used as indices",
  2: 'a layer has a loop of over 65,535 rounds, which this software GPU cuts short: use the device "wasm"',
};

/**
 * @param {Space} space
 * @param {number} start
 * @param {number} bytes
 * @returns {Place}
 */
export function block(space, start, bytes) {
  return { space, offset: start, start, end: start + roundUp(bytes) };
}

/**
 * Adds an item, in place of the oldest if the cache is full.
 * @template T
 * @param {Map<string, T>} cache
 * @param {string} key
 * @param {T} item
 */
export function keep(cache, key, item) {
  const [oldest] = cache.keys();
  if (cache.size === CACHE_SIZE) cache.delete(oldest);
  cache.set(key, item);
}

/** The arena holds the status word, then the states, and from `floor` on the tensors of one run. */
export class Memory {
  /** The blocks that outlast a run, by name. */
  blocks = new Map([["status", STATUS]]);
  floor = STATUS.end;
  /** @type {Map<string, Replay>} By the dynamic sizes of the inputs. */
  replays = new Map();
  /** @type {Map<string, () => void>} */
  #prepared = new Map();
  /** @type {{ place: Place, initial: Uint8Array }[]} */
  #states = [];
  #height = 0;

  /** @param {Driver} driver */
  constructor(driver) {
    this.driver = driver;
  }

  /**
   * @param {Program} program
   * @param {Uint8Array[]} rows Of weights.json.
   */
  async upload(program, rows) {
    for (const state of program.states) {
      const place = block("arena", this.floor, rows[state.row].length);
      this.blocks.set(state.block, place);
      this.#states.push({ place, initial: new Uint8Array(rows[state.row]) }); // a view would keep the whole file alive
      this.floor = place.end;
    }
    const places = program.weights.map(({ offset, row }) => block("weights", offset, rows[row].length));
    const height = places.reduce((highest, { end }) => Math.max(highest, end), ALIGNMENT);
    await this.driver.reserve("weights", height);
    await this.reserve(this.floor);
    program.weights.forEach((weight, index) => {
      this.blocks.set(weight.block, places[index]);
      this.driver.write(places[index], rows[weight.row]);
    });
    this.resetStates();
  }

  resetStates() {
    for (const { place, initial } of this.#states) this.driver.write(place, initial);
  }

  forgetLaunches() {
    this.#prepared.clear();
    this.replays.clear();
  }

  /** @param {number} height Of the arena. */
  async reserve(height) {
    if (height <= this.#height) return;
    const larger = Math.max(height, roundUp(this.#height * 1.25));
    this.forgetLaunches();
    await this.driver.reserve("arena", larger);
    this.#height = larger;
  }

  /** @param {Launch[]} launches */
  async prepare(launches) {
    const key = JSON.stringify(launches);
    let start = this.#prepared.get(key);
    if (!start) {
      start = await this.driver.prepare(launches);
      keep(this.#prepared, key, start);
    }
    return start;
  }

  /**
   * Waits for the kernels, and throws if one has failed.
   * @param {Span[]} spans
   */
  async read(spans) {
    const [status, ...buffers] = await this.driver.read([{ place: STATUS, bytes: 4 }, ...spans]);
    const [failure] = new Int32Array(status);
    if (failure !== 0) {
      this.driver.write(STATUS, new Int32Array(1));
      throw new ModelError(FAILURES[failure]);
    }
    return buffers;
  }
}
