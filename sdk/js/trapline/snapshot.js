// States as JSON, for the next version of the module.

import { binaryToBytes, bytesToBinary, fromBinary, toBinary } from "./utf8.js";

// What JSON lacks is written as a list that begins with this, and then names its kind.
const TAG = "\u0000trapline";

/** @type {Record<string, (written: any) => unknown>} */
const READERS = {
  bigint: BigInt,
  number: Number,
  undefined: () => undefined,
  bytes: (text) => Uint8Array.fromBase64(text),
  date: (time) => new Date(time),
  map: (entries) => new Map(entries),
  set: (items) => new Set(items),
};

// A large state as one text would take several times its own memory.
const ITEMS_PER_LINE = 1024;
const NEWLINE = 10;

/**
 * After the mark, each line has the number of a list, and a piece of it.
 * @param {string} mark Says whose state it is.
 * @param {unknown[][]} lists
 */
export function save(mark, lists) {
  const lines = [binaryToBytes(`${mark}\n`)];
  for (const [number, list] of lists.entries()) {
    for (let at = 0; at < list.length; at += ITEMS_PER_LINE) {
      const json = JSON.stringify([number, list.slice(at, at + ITEMS_PER_LINE)], write);
      lines.push(binaryToBytes(toBinary(`${json}\n`)));
    }
  }
  const snapshot = new Uint8Array(lines.reduce((size, line) => size + line.length, 0));
  let end = 0;
  for (const line of lines) {
    snapshot.set(line, end);
    end += line.length;
  }
  return snapshot;
}

/**
 * @param {string} mark
 * @param {Uint8Array} snapshot
 * @param {unknown[][]} lists To fill.
 */
export function load(mark, snapshot, lists) {
  let start = mark.length + 1;
  if (bytesToBinary(snapshot.subarray(0, start)) !== `${mark}\n`) {
    throw new Error("it is the state of another filter, language or state version");
  }
  for (let end; (end = snapshot.indexOf(NEWLINE, start)) >= 0; start = end + 1) {
    const [number, items] = JSON.parse(fromBinary(bytesToBinary(snapshot.subarray(start, end))));
    lists[number].push(...read(items));
  }
}

/**
 * @this {any}
 * @param {string} key
 */
function write(key) {
  // The second argument has been through `toJSON`.
  const value = this[key];
  switch (typeof value) {
    case "number":
      return Number.isFinite(value) ? value : [TAG, "number", String(value)];
    case "string":
    case "boolean":
      return value;
    case "bigint":
      return [TAG, "bigint", String(value)];
    case "undefined":
      return [TAG, "undefined"];
  }
  switch (value && Object.getPrototypeOf(value)) {
    case Object.prototype:
    case Array.prototype:
    case null:
      return value;
    case Uint8Array.prototype:
      return [TAG, "bytes", value.toBase64()];
    case Date.prototype:
      return [TAG, "date", value.getTime()];
    case Map.prototype:
      return [TAG, "map", [...value]];
    case Set.prototype:
      return [TAG, "set", [...value]];
    default:
      throw new TypeError(`\`${key}\` is a ${value.constructor.name}, which is not plain data`);
  }
}

/**
 * @param {any} value
 * @returns {any}
 */
function read(value) {
  if (typeof value !== "object" || value === null) return value;
  if (value[0] === TAG && Object.hasOwn(READERS, value[1]))
    return READERS[value[1]](read(value[2]));
  for (const key in value) {
    if (typeof value[key] === "object") value[key] = read(value[key]);
  }
  return value;
}
