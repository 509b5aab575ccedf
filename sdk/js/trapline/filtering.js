// Drives a filter over batches: the exports of wit/filter.wit and wit/computing.wit.

import { checkKind, configure, describe, guarded, refusing } from "./host.js";
import { Output } from "./output.js";
import { Batch, Row, steadyMicros } from "./row.js";
import { load, save } from "./snapshot.js";
import { Timers } from "./timers.js";

/** @import { Configured, Filter, Hook, Poll, State } from "./index.js" */

// One call stays within the limit on time. Timers that are left over are already due, so the
// collector calls again at once.
const TIMERS_PER_WAKE = 512;
const SCALAR = 0xffffffff;

/** @type {Hook} */
const pass = (_state, row, out) => out.passRow(row);

class Runner {
  /** @type {(State | null)[]} By series. */
  states = [];
  timers = new Timers();

  /** @param {Filter} filter */
  constructor(filter) {
    this.filter = filter;
    const { sample = pass, trap = pass, failure, recovery } = filter;
    /** By the kind of row. */
    this.hooks = [sample, trap, failure, undefined, recovery];
  }

  /**
   * @param {Wit.Input} input
   * @param {Wit.Grouping} [grouping]
   */
  process({ now, clockOffset, series, rows }, grouping) {
    const { filter, hooks, states, timers } = this;
    const batch = new Batch(rows, clockOffset);
    const out = new Output(timers, now, batch, false);
    const { kinds } = rows;
    const hasTimers = Boolean(filter.timer);
    /** @type {Row[]} */
    let polled = [];
    for (let at = 0; at < series.length; at++) {
      const own = series[at];
      const row = new Row(batch, at);
      if (hasTimers && (timers.deadline(own) ?? Infinity) <= steadyMicros(row)) this.fire(own, out);
      out._series = own;
      out._row = row;
      /** @type {unknown} */
      const answer = hooks[kinds[at]]?.call(filter, states[own] ?? this.newState(own), row, out);
      if (answer === true)
        throw new TypeError("returning true passes nothing; call out.passRow(row)");
      if (!grouping) continue;
      if (kinds[at] === 0) polled.push(row);
      if (grouping.polls[at + 1] !== grouping.polls[at]) {
        out._series = -1;
        filter.poll?.(group(polled, grouping.tableRows), out);
        polled = [];
      }
    }
    return out._verdict.finish(timers.firstTime);
  }

  /**
   * @param {bigint} now
   * @param {boolean} closing
   */
  wake(now, closing) {
    const { timers } = this;
    const out = new Output(timers, now, null, closing);
    // All are taken first, so that a timer that sets itself again cannot keep this call going.
    const due = [];
    while (timers.firstTime !== undefined) {
      if (!closing && (timers.firstTime > now || due.length === TIMERS_PER_WAKE)) break;
      due.push(timers.firstSeries);
      timers.cancel(timers.firstSeries);
    }
    for (const series of due) this.callTimer(series, out);
    return out._verdict.finish(timers.firstTime);
  }

  /**
   * @param {bigint} now
   * @param {number[]} ended
   */
  retire(now, ended) {
    const out = new Output(this.timers, now, null, true);
    for (const series of ended) {
      this.fire(series, out);
      if (series < this.states.length) this.states[series] = null;
    }
    return out._verdict.finish(this.timers.firstTime);
  }

  /** @param {string} mark */
  snapshot(mark) {
    if (this.filter.stateVersion === undefined) return null;
    try {
      return save(mark, [this.states, ...this.timers.list()]);
    } catch (error) {
      console.warn(`the state cannot be carried over: ${error}`);
      return null;
    }
  }

  /**
   * @param {string} mark
   * @param {Uint8Array} snapshot
   */
  restore(mark, snapshot) {
    const [series, times] = /** @type {number[][]} */ ([[], []]);
    load(mark, snapshot, [(this.states = []), series, times]);
    for (let at = 0; at < series.length; at++) this.timers.set(series[at], times[at]);
  }

  /** @param {number} series */
  newState(series) {
    // An array with holes is several times slower.
    while (this.states.length < series) this.states.push(null);
    return (this.states[series] = {});
  }

  /**
   * Calls the series' timer, if it is set.
   * @param {number} series
   * @param {Output} out
   */
  fire(series, out) {
    if (this.timers.cancel(series)) this.callTimer(series, out);
  }

  /**
   * @param {number} series
   * @param {Output} out
   */
  callTimer(series, out) {
    out._series = series;
    out._row = null;
    this.filter.timer?.(this.states[series] ?? this.newState(series), out);
  }
}

/**
 * @param {Row[]} rows
 * @param {number[]} tableRows
 * @returns {Poll}
 */
function group(rows, tableRows) {
  /** @type {Map<number, Record<string, Row>>} */
  const groups = new Map();
  const scalars = Object.create(null);
  for (const row of rows) {
    // The engine gives the upper half of a u32 as negative numbers.
    const number = tableRows[row._at] >>> 0;
    let cells = number === SCALAR ? scalars : groups.get(number);
    if (!cells) groups.set(number, (cells = Object.create(null)));
    cells[row.name ?? row.oid ?? ""] ??= row;
  }
  return { scalars, tableRows: [...groups.values()] };
}

/**
 * @param {Filter & Configured} filter
 * @param {string} name
 * @param {string} version
 */
export function exportsOf(filter, name, version) {
  checkKind(filter, "filter");
  const runner = new Runner(filter);
  const mark = `js 1 ${name} ${filter.stateVersion}`;
  const traits = {
    "values-only": filter.accepts === "values",
    "traps-only": filter.accepts === "traps",
    "needs-uptime": filter.needsUptime,
    "computes-values": filter.computesValues,
    "holds-only-with-timer": filter.holdsOnlyWithTimer,
    "sees-table-rows": filter.poll,
  };
  const description = describe(filter, name, version, traits);
  const process = guarded(runner.process.bind(runner));
  return {
    filtering: {
      describe: () => description,
      configure: refusing(configure.bind(null, filter)),
      process,
      wake: guarded(runner.wake.bind(runner)),
      retire: guarded(runner.retire.bind(runner)),
      snapshot: guarded(runner.snapshot.bind(runner, mark)),
      restore: refusing(runner.restore.bind(runner, mark)),
    },
    computing: {
      namesAfter: refusing((/** @type {string[]} */ names) => filter.namesAfter?.(names) ?? null),
      processPolls: process,
    },
  };
}
