// One row of a batch. Nothing is read until it is asked for.

import { fromBinary, toBinary } from "./utf8.js";
import { BITS, FLOAT, HALVES, SIGNED, TYPES } from "./values.js";

/**
 * A counter64 is always a bigint. Other whole numbers are one only beyond 2^53.
 * @typedef {number | bigint | string | Uint8Array | boolean | null} Value
 */

/**
 * @typedef {object} Varbind
 * @property {string} oid
 * @property {string | null} name
 * @property {string | null} index
 * @property {import("./values.js").Type} type
 * @property {Value} value
 * @property {string | null} display
 * @property {Uint8Array | null} raw A string as the device sent it, where that was not UTF-8.
 */

const KINDS = /** @type {const} */ (["value", "trap", "unreachable", "alert", "value", "alarm"]);
const [HAS_PREVIOUS_FLAG, HAD_PREVIOUS, RESTARTED, ENDED, COUNTER] = [1, 2, 4, 8, 16];

export class Batch {
  /** @type {string | undefined} */
  #binary;
  /** @type {Readonly<Record<string, string>>[]} */
  #labels = [];

  /**
   * @param {Wit.Batch} columns
   * @param {bigint} clockOffset
   */
  constructor(columns, clockOffset) {
    this.columns = columns;
    this.clockOffset = Number(clockOffset);
  }

  /** @param {bigint} span */
  text(span) {
    const { text } = this.columns;
    // Spans count bytes.
    const binary = (this.#binary ??= toBinary(text));
    BITS[0] = span;
    const piece = binary.slice(HALVES[1], HALVES[1] + HALVES[0]);
    return binary.length === text.length ? piece : fromBinary(piece);
  }

  /** @param {bigint} span */
  bytes(span) {
    BITS[0] = span;
    return this.columns.bytes.slice(HALVES[1], HALVES[1] + HALVES[0]);
  }

  /**
   * @param {Wit.Values} column
   * @param {number} at
   * @returns {Value}
   */
  value(column, at) {
    const bits = column.bits[at];
    switch (TYPES[column.types[at]]) {
      case "counter64":
        return bits;
      case "integer":
        BITS[0] = bits;
        return exact(SIGNED[0]);
      case "counter32":
      case "gauge32":
      case "timeticks":
        return exact(bits);
      case "float":
        BITS[0] = bits;
        return FLOAT[0];
      case "string":
      case "oid":
      case "ip":
        return this.text(bits);
      case "bytes":
        return this.bytes(bits);
      case "boolean":
        return bits !== 0n;
      default:
        return null;
    }
  }

  /** @param {number} subject */
  labels(subject) {
    if (this.#labels[subject]) return this.#labels[subject];
    const { labelEnds, labelKeys, labelValues } = this.columns.subjects;
    /** @type {Record<string, string>} */
    const labels = Object.create(null);
    for (let at = labelEnds[subject - 1] ?? 0; at < labelEnds[subject]; at++) {
      labels[this.text(labelKeys[at])] = this.text(labelValues[at]);
    }
    return (this.#labels[subject] = Object.freeze(labels));
  }
}

/** @param {bigint} whole */
function exact(whole) {
  const number = Number(whole);
  return Number.isSafeInteger(number) ? number : whole;
}

/** A value, trap or failure; for a formatter, also an alert or an alarm. What it lacks is null. */
export class Row {
  /**
   * @param {Batch} batch
   * @param {number} at
   */
  constructor(batch, at) {
    this._batch = batch;
    this._at = at;
  }

  get kind() {
    return KINDS[this._batch.columns.kinds[this._at]] ?? "alert";
  }

  /** Seconds since 1970, by the wall clock. */
  get time() {
    return Number(this._batch.columns.times[this._at]) / 1e6;
  }

  /** That time as records have it, such as `2026-01-01T10:00:00.000000Z`. */
  get timestamp() {
    const micros = Number(this._batch.columns.times[this._at]);
    const millis = Math.floor(micros / 1000);
    const rest = String(micros - millis * 1000).padStart(3, "0");
    return `${new Date(millis).toISOString().slice(0, -1)}${rest}Z`;
  }

  /** Seconds on a clock that never jumps. Use this to measure intervals. */
  get steadyTime() {
    return steadyMicros(this) / 1e6;
  }

  get monitor() {
    return this._batch.columns.monitor || null;
  }

  /** The filter that gave it. */
  get filter() {
    return this._batch.columns.filter || null;
  }

  get agent() {
    const { subjects, rowSubjects } = this._batch.columns;
    return this._batch.text(subjects.agents[rowSubjects[this._at]]) || null;
  }

  /** Those of the agent and of the table row. */
  get labels() {
    return this._batch.labels(this._batch.columns.rowSubjects[this._at]);
  }

  /** Of the variable or the trap. A poll that failed as a whole has none. */
  get oid() {
    const { objects, rowObjects } = this._batch.columns;
    return this._batch.text(objects.oids[rowObjects[this._at]]) || null;
  }

  /** Such as `ifOperStatus`. */
  get name() {
    const { objects, rowObjects } = this._batch.columns;
    return this._batch.text(objects.names[rowObjects[this._at]]) || null;
  }

  /** What follows the name in the OID, such as `3`. */
  get index() {
    const { objects, rowObjects } = this._batch.columns;
    return this._batch.text(objects.indexes[rowObjects[this._at]]) || null;
  }

  get type() {
    return TYPES[this._batch.columns.values.types[this._at]] ?? "null";
  }

  /** Exact. It is null where there was no reading. */
  get value() {
    return this._batch.value(this._batch.columns.values, this._at);
  }

  /** The value as a plain number, if it is of any numeric type. Beyond 2^53 it is rounded. */
  get number() {
    const { value } = this;
    return typeof value === "number" || typeof value === "bigint" ? Number(value) : null;
  }

  /** The value in words, from a MIB's enumeration or display hint. */
  get display() {
    return this._batch.text(this._batch.columns.displays[this._at]) || null;
  }

  /** Such as `reason`, `source` and `unit`. */
  get fields() {
    const { ends, names, values } = this._batch.columns.fields;
    /** @type {Record<string, Value>} */
    const fields = Object.create(null);
    for (let at = ends[this._at - 1] ?? 0; at < ends[this._at]; at++) {
      fields[this._batch.text(names[at])] = this._batch.value(values, at);
    }
    return fields;
  }

  /** A trap's variables, without sysUpTime and snmpTrapOID. */
  get varbinds() {
    const batch = this._batch;
    const { ends, objects, values, displays, raws } = batch.columns.varbinds;
    const { oids, names, indexes } = batch.columns.objects;
    /** @type {Varbind[]} */
    const varbinds = [];
    for (let at = ends[this._at - 1] ?? 0; at < ends[this._at]; at++) {
      varbinds.push({
        oid: batch.text(oids[objects[at]]),
        name: batch.text(names[objects[at]]) || null,
        index: batch.text(indexes[objects[at]]) || null,
        type: TYPES[values.types[at]] ?? "null",
        value: batch.value(values, at),
        display: batch.text(displays[at]) || null,
        raw: raws[at] & 0xffffffffn ? batch.bytes(raws[at]) : null,
      });
    }
    return varbinds;
  }

  /**
   * The value of the first varbind that has this name, or this OID or one below it.
   * @param {string} key
   */
  varbind(key) {
    const isIt = (/** @type {Varbind} */ { name, oid }) =>
      name === key || `${oid}.`.startsWith(`${key}.`);
    return this.varbinds.find(isIt)?.value ?? null;
  }

  /** Whether the series had a value before this one, if a filter has said. */
  get hadPrevious() {
    return hasFlag(this, HAS_PREVIOUS_FLAG) ? hasFlag(this, HAD_PREVIOUS) : null;
  }

  /** Whether the agent has restarted since the previous row of this series. See `needsUptime`. */
  get restarted() {
    return hasFlag(this, RESTARTED);
  }

  /** For a formatter of `metrics`: the series has ended, and this repeats its last value. */
  get ended() {
    return hasFlag(this, ENDED);
  }

  /** Whether the value only rises until it is reset. */
  get isCounter() {
    return hasFlag(this, COUNTER) || this.type.startsWith("counter");
  }

  /**
   * Whether it has this value. Unlike `===`, it compares bytes by their content.
   * @param {unknown} other
   */
  hasValue(other) {
    const { value } = this;
    if (value === other) return true;
    return value instanceof Uint8Array && other instanceof Uint8Array
      ? value.toHex() === other.toHex()
      : Object.is(value, other);
  }

  /** What `console.log` and `JSON.stringify` show. */
  toJSON() {
    const { timestamp: time, kind, monitor, agent, oid, name, index, type, value, display } = this;
    const { labels, fields, varbinds } = this;
    const head = { time, kind, monitor, agent, oid, name, index };
    return { ...head, type, value, display, labels, fields, varbinds };
  }
}

/** @param {Row} row */
export function steadyMicros({ _batch: batch, _at: at }) {
  return Number(batch.columns.times[at]) - batch.clockOffset;
}

/**
 * @param {Row} row
 * @param {number} flag
 */
function hasFlag(row, flag) {
  return (row._batch.columns.rowFlags[row._at] & flag) !== 0;
}
