/** The model cannot be loaded, or refuses to run. The message gives the cause. */
export class ModelError extends Error {
  name = "ModelError";
}

/**
 * The text of whatever was thrown.
 * @param {unknown} error
 */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}
