// Where a filter says what goes on.

import { Row, steadyMicros } from "./row.js";
import { EVENT, NEW_RECORD, NO_RECORD, Verdict } from "./verdict.js";

/** @import { Batch, Value } from "./row.js" */
/** @import { Timers } from "./timers.js" */
/** @import { Type } from "./values.js" */

/**
 * What to change in a record on its way out.
 * @typedef {object} Changes
 * @property {Value} [value] Replaces the value. A number is a float, and a bigint an integer.
 * @property {Type} [type] Another type for that value, such as `gauge32`.
 * @property {string} [name] Of that value: up to 128 ASCII letters, digits and `_-.:`.
 * @property {string} [unit] Of that value, in UCUM, such as `By/s` or `%`.
 * @property {Record<string, Value | undefined>} [fields] To add, with names like `my_field`.
 * @property {{oid: string, value: Value, type?: Type, raw?: Uint8Array | null}[]} [varbinds]
 *   Replaces those of a trap.
 * @property {boolean} [hadPrevious] Whether the series had a value before this one.
 * @property {boolean} [event] Whether to raise the filter's event, as it does by default.
 */

/** About a century, which keeps a deadline's microseconds exact. */
const LONGEST_TIMER = 3e9;

export class Output {
  _verdict = new Verdict();
  /** The series at hand; -1 in `poll`. */
  _series = -1;
  /** @type {Row | null} The row at hand; null in a timer. */
  _row = null;
  #timers;
  #now;
  #batch;

  /**
   * @param {Timers} timers
   * @param {bigint} now
   * @param {Batch | null} batch
   * @param {boolean} isEnding
   */
  constructor(timers, now, batch, isEnding) {
    this.#timers = timers;
    this.#now = Number(now);
    this.#batch = batch;
    /** Whether this is the series' last call. Its timer may then be early, and cannot be set again. */
    this.isEnding = isEnding;
  }

  /** The present, on the clock of `row.steadyTime`. */
  get now() {
    return this.#now / 1e6;
  }

  /**
   * Passes a row, and raises the filter's event. One row may be passed up to 16 times.
   * @param {Row} row
   * @param {Changes} [changes]
   */
  passRow(row, changes) {
    if (!(row instanceof Row) || row._batch !== this.#batch) {
      throw new TypeError("passRow takes a row of this call; to give a record later, use add");
    }
    this._verdict.add(row._at, EVENT, changes);
  }

  /**
   * Adds a record to the series, at the present time, and raises the filter's event. It has the
   * series' agent, OID and labels, and only the value, varbinds and fields that it is given.
   * @param {Changes} [changes]
   */
  add(changes) {
    this._verdict.add(this.#series(), NEW_RECORD | EVENT, changes);
  }

  /** Raises the filter's event, and gives no record. */
  raiseEvent() {
    if (this._row) this._verdict.add(this._row._at, EVENT | NO_RECORD);
    else this._verdict.add(this.#series(), NEW_RECORD | EVENT | NO_RECORD);
  }

  /**
   * Has `timer` called once, so long after the row arrived or, in a timer, after now. A series has
   * one timer, so this replaces any that is set.
   * @param {number} seconds
   */
  setTimer(seconds) {
    if (typeof seconds !== "number" || !(seconds >= 0)) {
      throw new TypeError(`a timer takes a number of seconds, not ${seconds}`);
    }
    if (this.isEnding) return;
    const start = this._row ? steadyMicros(this._row) : this.#now;
    this.#timers.set(this.#series(), start + Math.round(Math.min(seconds, LONGEST_TIMER) * 1e6));
  }

  cancelTimer() {
    this.#timers.cancel(this.#series());
  }

  #series() {
    if (this._series < 0) throw new TypeError("a poll has many series; use passRow there");
    return this._series;
  }
}
