// Reads the package's files, and says what is wrong with one that is not what it should be.
import { ModelError, messageOf } from "./errors.js";
import { bytesOf } from "./tensors.js";

/**
 * @typedef {{name: string, bytes: number, url: () => URL}} PackageFile
 * @typedef {(name: string) => Promise<Uint8Array>} Read
 * @typedef {object} FileOptions
 * @property {string | URL} [url] The folder that holds the files, if they are not beside model.js.
 * @property {Record<string, ArrayBuffer | ArrayBufferView>} [files] Those that the caller already has, by name.
 * @property {(progress: {loaded: number, total: number}) => void} [onProgress]
 * @property {AbortSignal} [signal]
 */

const COPY_AGAIN = "copy the whole package again, and clear any cache that holds an older one";

/**
 * Makes the function that reads a file by its name. Progress counts towards the size of all of `files`.
 * @param {PackageFile[]} files
 * @param {FileOptions} options
 * @returns {Read}
 */
export function fileReader(files, { url: folder, files: given, onProgress, signal }) {
  const total = files.reduce((sum, file) => sum + file.bytes, 0);
  let loaded = 0;

  return async (name) => {
    signal?.throwIfAborted();
    const file = files.find((candidate) => candidate.name === name);
    if (!file) throw new ModelError(`the package has no file ${name}`);
    let counted = 0;
    /** @param {number} received */
    const report = (received) => {
      const counts = Math.min(received, file.bytes);
      loaded += counts - counted;
      counted = counts;
      onProgress?.({ loaded, total });
    };

    let bytes, place;
    if (given && name in given) {
      place = `the ${name} that was given`;
      bytes = givenBytes(given[name], place);
    } else {
      const url = folder === undefined ? file.url() : await urlWithin(folder, name);
      place = url.protocol === "data:" ? name : url.href;
      try {
        bytes = url.protocol === "file:" && isNode() ? await readFromDisk(url) : await download(url, report, signal);
      } catch (cause) {
        signal?.throwIfAborted();
        const isPageOnDisk = url.protocol === "file:" && !isNode();
        const advice = isPageOnDisk
          ? "serve the page over HTTP"
          : "copy the whole package, or give Model.load the `url` of its folder";
        throw new ModelError(`${place} cannot be read (${messageOf(cause)}); ${advice}`, { cause });
      }
    }
    checkContent(bytes, file, place);
    report(file.bytes);
    return bytes;
  };
}

/**
 * Refuses a file that does not start with the fingerprint, which ties the files of one conversion together.
 * @param {string} name
 * @param {Uint8Array} bytes
 * @param {string} fingerprint
 */
export function checkFingerprint(name, bytes, fingerprint) {
  if (startOf(bytes, fingerprint.length) !== fingerprint) throw foreignFile(name);
}

/** @param {string} name */
export function foreignFile(name) {
  return new ModelError(`${name} is not from the conversion that model.js is from; ${COPY_AGAIN}`);
}

/**
 * @param {Uint8Array} bytes
 * @param {PackageFile} file
 * @param {string} place
 */
function checkContent(bytes, file, place) {
  const start = startOf(bytes, 64);
  if (start.startsWith("version https://git-lfs")) {
    throw new ModelError(`${place} is a Git LFS pointer and not the file itself; run \`git lfs pull\``);
  }
  if (/^\s*<(!doctype|!--|html|head|body|\?xml)/i.test(start)) {
    throw new ModelError(`${place} is a web page, as servers send for a missing file; check that it is served there`);
  }
  // Git may change the ends of lines in a text file, and so its size.
  const isBinary = /\.(bin|wasm)$/.test(file.name);
  if (isBinary && bytes.length !== file.bytes) {
    throw new ModelError(`${place} has ${bytes.length} bytes, and should have ${file.bytes}; ${COPY_AGAIN}`);
  }
}

/**
 * @param {Uint8Array} bytes
 * @param {number} length
 */
function startOf(bytes, length) {
  return new TextDecoder().decode(bytes.slice(0, length));
}

/**
 * @param {unknown} content
 * @param {string} place
 */
function givenBytes(content, place) {
  if (ArrayBuffer.isView(content)) return bytesOf(content);
  if (content instanceof ArrayBuffer) return new Uint8Array(content);
  throw new ModelError(`${place} must be an ArrayBuffer or a typed array`);
}

/**
 * A relative folder starts from the page, or in Node.js from the working directory.
 * @param {string | URL} folder
 * @param {string} name
 */
async function urlWithin(folder, name) {
  const isPath = isNode() && !/^[a-z][a-z0-9+.-]+:/i.test(String(folder));
  const base = isPath
    ? (await nodeModule("url")).pathToFileURL(folder)
    : new URL(folder, globalThis.document?.baseURI ?? globalThis.location?.href);
  base.pathname = base.pathname.replace(/\/?$/, `/${name}`);
  return base;
}

/**
 * @param {URL} url
 * @param {(received: number) => void} report
 * @param {AbortSignal} [signal]
 */
async function download(url, report, signal) {
  const response = await fetch(url, { signal });
  if (!response.ok || !response.body) throw new Error(`HTTP status ${response.status}`);
  let received = 0;
  const counter = new TransformStream({
    transform(chunk, controller) {
      received += chunk.length;
      report(received);
      controller.enqueue(chunk);
    },
  });
  return new Uint8Array(await new Response(response.body.pipeThrough(counter)).arrayBuffer());
}

/** @param {URL} url */
async function readFromDisk(url) {
  return bytesOf(await (await nodeModule("fs/promises")).readFile(url));
}

function isNode() {
  return Boolean(Reflect.get(globalThis, "process")?.versions?.node);
}

/**
 * The comments keep bundlers from looking for the module.
 * @param {string} name
 */
function nodeModule(name) {
  const specifier = `node:${name}`;
  return import(/* @vite-ignore */ /* webpackIgnore: true */ specifier);
}
