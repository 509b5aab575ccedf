// Builds the columns of a verdict, as wit/filter.wit has them.

import { binaryToBytes, bytesToBinary, fromBinary, toBinary } from "./utf8.js";
import { BITS, FLOAT, HALVES, SIGNED, TYPES } from "./values.js";

/** @import { Changes } from "./output.js" */
/** @import { Type } from "./values.js" */

export const [EVENT, NO_RECORD, NEW_RECORD] = [4, 8, 16];
const [HAS_PREVIOUS_FLAG, HAD_PREVIOUS, NEW_VALUE, NEW_VARBINDS, NAMED] = [1, 2, 32, 64, 128];
const CHANGES = ["value", "type", "name", "unit", "fields", "varbinds", "hadPrevious", "event"];
const KNOWN = new Set(CHANGES);
const CODES = new Map(TYPES.map((type, code) => [type, code]));

/** @typedef {{types: number[], bits: bigint[]}} Column */
/** @returns {Column} */
const column = () => ({ types: [], bits: [] });

class Heap {
  /** @type {string[]} */
  pieces = [];
  size = 0;

  /** @param {string} binary */
  add(binary) {
    HALVES[0] = binary.length;
    HALVES[1] = this.size;
    this.pieces.push(binary);
    this.size += binary.length;
    return BITS[0];
  }
}

export class Verdict {
  /** @type {number[]} */
  #origins = [];
  /** @type {number[]} */
  #flags = [];
  #values = column();
  /** @type {{entries: number[], names: bigint[], values: Column}} */
  #fields = { entries: [], names: [], values: column() };
  /** @type {{entries: number[], oids: bigint[], values: Column, raws: bigint[]}} */
  #varbinds = { entries: [], oids: [], values: column(), raws: [] };
  #text = new Heap();
  #bytes = new Heap();
  /** @type {Map<string, bigint>} */
  #spans = new Map();

  /**
   * @param {number} origin
   * @param {number} flags
   * @param {Changes} [changes]
   */
  add(origin, flags, changes) {
    if (changes) {
      const values = this.#values.bits.length;
      const fields = this.#fields.entries.length;
      const varbinds = this.#varbinds.entries.length;
      try {
        flags = this.#amend(flags, changes);
      } catch (error) {
        // The filter may catch it, and the next entry must not get half of this one.
        shorten(this.#values, values);
        shorten(this.#fields, fields);
        shorten(this.#varbinds, varbinds);
        throw error;
      }
    }
    this.#origins.push(origin);
    this.#flags.push(flags);
  }

  /** @param {number | undefined} wakeAt */
  finish(wakeAt) {
    return {
      origins: this.#origins,
      entryFlags: this.#flags,
      values: this.#values,
      fields: this.#fields,
      varbinds: this.#varbinds,
      text: fromBinary(this.#text.pieces.join("")),
      bytes: binaryToBytes(this.#bytes.pieces.join("")),
      wakeAt: wakeAt === undefined ? null : BigInt(wakeAt),
    };
  }

  /**
   * @param {number} flags
   * @param {Changes} changes
   */
  #amend(flags, changes) {
    for (const key in changes) {
      if (!KNOWN.has(key)) {
        throw new TypeError(
          `\`${key}\` is none of ${CHANGES.join(", ")}; is it one of the fields?`,
        );
      }
    }
    const { value, type, name, unit, fields, varbinds, hadPrevious, event } = changes;
    const entry = this.#origins.length;
    if (event !== undefined && !event) flags &= ~EVENT;
    if (hadPrevious !== undefined) flags |= HAS_PREVIOUS_FLAG | (hadPrevious ? HAD_PREVIOUS : 0);
    if (value !== undefined) {
      // So that the type of a series does not change when a result happens to be whole.
      const usual = typeof value === "number" ? "float" : undefined;
      this.#push(this.#values, withoutBoolean(value), type ?? usual);
      flags |= NEW_VALUE;
      if (name || unit) {
        this.#push(this.#values, name ?? "", "string");
        this.#push(this.#values, unit ?? "", "string");
        flags |= NAMED;
      }
    } else if ("value" in changes || name || unit || type) {
      throw new TypeError("the value is undefined; give one, or null for no reading");
    }
    for (const key in fields) {
      if (fields[key] === undefined) continue;
      this.#fields.entries.push(entry);
      this.#fields.names.push(this.#span(key));
      this.#push(this.#fields.values, fields[key]);
    }
    if (!varbinds) return flags;
    for (const { oid, value, type, raw } of varbinds) {
      this.#varbinds.entries.push(entry);
      this.#varbinds.oids.push(this.#span(oid));
      this.#push(this.#varbinds.values, withoutBoolean(value), type);
      this.#varbinds.raws.push(raw ? this.#bytes.add(bytesToBinary(raw)) : 0n);
    }
    return flags | NEW_VARBINDS;
  }

  /** @param {string} text */
  #span(text) {
    let span = this.#spans.get(text);
    if (span === undefined) this.#spans.set(text, (span = this.#text.add(toBinary(text))));
    return span;
  }

  /**
   * @param {Column} target
   * @param {unknown} value
   * @param {Type} [wanted]
   */
  #push(target, value, wanted) {
    const type = value === null ? "null" : (wanted ?? typeOf(value));
    const bits = this.#bits(value, type);
    if (bits === undefined) throw new TypeError(`${String(value)} is not of the type ${type}`);
    target.types.push(CODES.get(type) ?? 0);
    target.bits.push(bits);
  }

  /**
   * @param {unknown} value
   * @param {Type} type
   */
  #bits(value, type) {
    switch (type) {
      case "float":
        if (typeof value !== "number" && typeof value !== "bigint") return undefined;
        FLOAT[0] = Number(value);
        return BITS[0];
      case "integer":
        return wholeBits(value, SIGNED);
      case "string":
      case "oid":
      case "ip":
        return typeof value === "string" ? this.#span(value) : undefined;
      case "boolean":
        return value ? 1n : 0n;
      case "counter32":
      case "counter64":
      case "gauge32":
      case "timeticks":
        return wholeBits(value, BITS);
      case "bytes":
        return value instanceof Uint8Array ? this.#bytes.add(bytesToBinary(value)) : undefined;
      case "null":
        return 0n;
      default:
        throw new TypeError(`the type ${type} is none of ${TYPES.join(", ")}`);
    }
  }
}

/**
 * @param {any} value
 * @param {BigInt64Array | BigUint64Array} view
 */
function wholeBits(value, view) {
  if (typeof value !== "bigint" && !Number.isInteger(value)) return undefined;
  const whole = (view[0] = BigInt(value));
  return view[0] === whole ? BITS[0] : undefined;
}

/**
 * @param {object} columns
 * @param {number} length
 */
function shorten(columns, length) {
  for (const part of Object.values(columns)) {
    if (Array.isArray(part)) part.length = length;
    else shorten(part, length);
  }
}

/** @param {unknown} value */
function withoutBoolean(value) {
  return typeof value === "boolean" ? BigInt(value) : value;
}

/**
 * @param {unknown} value
 * @returns {Type}
 */
function typeOf(value) {
  switch (typeof value) {
    case "number":
      return Number.isSafeInteger(value) ? "integer" : "float";
    case "bigint":
      return value < 0x8000000000000000n ? "integer" : "counter64";
    case "string":
      return "string";
    case "boolean":
      return "boolean";
    default:
      if (value instanceof Uint8Array) return "bytes";
      throw new TypeError("a value is a number, a bigint, a string, a boolean, bytes or null");
  }
}
