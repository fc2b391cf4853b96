/** Chooses between WebGPU and WebAssembly, and opens the engine. Only the chosen device's files are read. */

import { ModelError, messageOf } from "./errors.js";
import { fileReader } from "./files.js";
import { openWasm } from "./wasm.js";

/** @import { Description, Device, Engine, LoadOptions } from "./model.js" */

const SOFTWARE_ADAPTERS = /swiftshader|llvmpipe|lavapipe|software|basic render/i;

/**
 * @param {Description} description
 * @param {LoadOptions} options
 * @returns {Promise<{device: Device, engine: Engine}>}
 */
export async function openEngine(description, options) {
  const { device = "auto" } = options;
  if (device === "webgpu") return { device, engine: await openGpu(description, options, await findAdapter(options)) };
  if (device === "auto" && description.webgpuFingerprint) {
    try {
      const adapter = await findAdapter(options);
      if (adapter && (options.adapter || !isSoftware(adapter))) {
        return { device: "webgpu", engine: await openGpu(description, options, adapter) };
      }
    } catch (error) {
      options.signal?.throwIfAborted();
      console.warn(`The model runs on WebAssembly, since WebGPU failed: ${messageOf(error)}`);
    }
  }
  const files = description.files.filter((file) => !isForGpu(file));
  return { device: "wasm", engine: await openWasm(description, fileReader(files, options)) };
}

/**
 * @param {Description} description
 * @param {LoadOptions} options
 * @param {GPUAdapter | null | undefined} adapter
 */
async function openGpu({ webgpuFingerprint: fingerprint, files }, options, adapter) {
  if (!fingerprint) {
    throw new ModelError('this model cannot run on WebGPU, as its conversion said; use the device "wasm"');
  }
  if (!adapter) {
    const needs = "a browser with WebGPU, a GPU that it accepts, and a page from HTTPS or localhost";
    throw new ModelError(`there is no WebGPU adapter, which needs ${needs}; use the device "auto" or "wasm"`);
  }
  const { openWebGpu } = await import("./webgpu.js");
  return openWebGpu({ read: fileReader(files.filter(isForGpu), options), adapter, fingerprint });
}

/**
 * @param {LoadOptions} options
 * @returns {Promise<GPUAdapter | null | undefined>}
 */
async function findAdapter({ adapter }) {
  return adapter ?? globalThis.navigator?.gpu?.requestAdapter({ powerPreference: "high-performance" });
}

/**
 * A GPU that the processor imitates is far slower than WebAssembly.
 * @param {GPUAdapter} adapter
 */
function isSoftware({ info }) {
  return info.isFallbackAdapter || SOFTWARE_ADAPTERS.test(`${info.vendor} ${info.architecture} ${info.description}`);
}

/** @param {{name: string}} file */
function isForGpu({ name }) {
  return name.startsWith("webgpu/");
}
