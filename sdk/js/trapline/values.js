// The type codes and the 64 bits of a value, as wit/types.wit has them.

/** By their codes. */
export const TYPES = /** @type {const} */ ([
  "null",
  "integer",
  "counter32",
  "counter64",
  "gauge32",
  "timeticks",
  "float",
  "string",
  "bytes",
  "oid",
  "ip",
  "boolean",
]);

/** @typedef {(typeof TYPES)[number]} Type */

// Views of the same eight bytes. A span has its length in the first half, and its offset in the second.
export const BITS = new BigUint64Array(1);
export const SIGNED = new BigInt64Array(BITS.buffer);
export const FLOAT = new Float64Array(BITS.buffer);
export const HALVES = new Uint32Array(BITS.buffer);
