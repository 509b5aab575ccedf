// The SDK for modules in JavaScript. src/index.js exports a `filter(...)` or a `formatter(...)`.

/** @typedef {import("./row.js").Row} Row */
/** @typedef {import("./row.js").Value} Value */
/** @typedef {import("./output.js").Output} Output */

/**
 * What is kept for one series: one variable of one agent, one trap OID of one sender, or the polls
 * of one agent as a whole. It starts empty, and is freed when the series ends.
 * @typedef {Record<string, any>} State
 */

/**
 * The values of one poll of one agent, each under its name.
 * @typedef {object} Poll
 * @property {Record<string, Row>} scalars Those that are in no table.
 * @property {Record<string, Row>[]} tableRows The others, by their index.
 */

/**
 * @typedef {object} Module
 * @property {string} [about] One sentence for people.
 * @property {Record<string, Record<string, unknown>>} [parameters] The JSON Schema of each. One with
 *   no `default` is required. The type `duration` takes text such as "5m", and gives seconds.
 * @property {() => void} [start] Called once, when `this.params` is set. Throw to refuse them.
 */

/**
 * @typedef {object} FilterParts
 * @property {number} [stateVersion] With it, states and timers go on in the next version that has
 *   the same number. They may hold plain objects, arrays, Map, Set, Date, Uint8Array and bigint.
 * @property {"all" | "values" | "traps"} [accepts] The monitors that may use it.
 * @property {boolean} [needsUptime] Has sysUpTime read with each poll, for `row.restarted`.
 * @property {boolean} [computesValues] When it fails, raw values are dropped, and not passed.
 * @property {boolean} [holdsOnlyWithTimer] It holds nothing back while no timer is set, so the
 *   collector need not keep the informs that it drops.
 * @property {Hook} [sample] A polled value. By default it passes.
 * @property {Hook} [trap] A trap or an inform. By default it passes.
 * @property {Hook} [failure] A failed poll or variable, with the field `reason`. By default it is
 *   dropped; if passed, it becomes an `unreachable` record.
 * @property {Hook} [recovery] A copy of the first value after a failed poll, in that poll's series.
 *   By default it is dropped.
 * @property {(state: State, out: Output) => void} [timer] The series' timer is due, or the series
 *   is ending with its timer set.
 * @property {(poll: Poll, out: Output) => void} [poll] A whole poll, after each value has been
 *   through `sample`.
 * @property {(names: string[]) => string[] | null} [namesAfter] The names of the values that leave,
 *   given those that come in. Throw to refuse the configuration.
 */

/**
 * @typedef {object} FormatterParts
 * @property {(record: Row, id: string) => string | Uint8Array | null} format Gives a record's
 *   bytes, which must depend on it alone, or null to skip it. Throw `Rejected` if it cannot be held.
 * @property {string} [contentType] By default, plain text.
 * @property {string | Uint8Array} [header] What comes before the first record of a body.
 * @property {string | Uint8Array} [footer] What comes after the last.
 * @property {Record<string, string>} [httpHeaders] Further headers of an HTTP request.
 * @property {string} [contentEncoding] With it, each whole body goes through `encode`.
 * @property {(body: Uint8Array) => Uint8Array} [encode]
 * @property {boolean} [metrics] It writes time series, so its output takes every value by default.
 */

/** @typedef {(state: State, row: Row, out: Output) => void} Hook */
/** @typedef {{params: Record<string, any>}} Configured */
/** @typedef {Module & FilterParts} Filter */
/** @typedef {Module & FormatterParts} Formatter */

const OF_A_MODULE = "about parameters start";
const OF_A_FILTER = `${OF_A_MODULE} stateVersion accepts needsUptime computesValues \
holdsOnlyWithTimer sample trap failure recovery timer poll namesAfter`;
const OF_A_FORMATTER = `${OF_A_MODULE} format contentType header footer httpHeaders \
contentEncoding encode metrics`;

/**
 * Decides which rows are news. A row that it does not pass is dropped.
 * @param {Filter & ThisType<Filter & Configured>} parts
 * @returns {Filter & Configured}
 */
export function filter(parts) {
  if (![undefined, "all", "values", "traps"].includes(parts.accepts)) {
    throw new TypeError('accepts must be "all", "values" or "traps"');
  }
  return checked("filter", parts, OF_A_FILTER.split(" "));
}

/**
 * Turns records into bytes.
 * @param {Formatter & ThisType<Formatter & Configured>} parts
 * @returns {Formatter & Configured}
 */
export function formatter(parts) {
  return checked("formatter", parts, OF_A_FORMATTER.split(" "));
}

/** Thrown by `format` for a record that the format cannot hold. The other records go on. */
export class Rejected extends Error {}

/**
 * A misspelt hook would never be called, and an async one would never finish.
 * @template {object} T
 * @param {string} kind
 * @param {T} parts
 * @param {string[]} known
 */
function checked(kind, parts, known) {
  for (const [key, part] of Object.entries(parts)) {
    if (!known.includes(key)) {
      throw new TypeError(`a ${kind} has no \`${key}\`; it may have ${known.join(", ")}`);
    }
    if (part?.constructor?.name === "AsyncFunction") {
      throw new TypeError(`\`${key}\` cannot be async, since a module has nothing to wait for`);
    }
  }
  return { ...parts, kind, params: {} };
}
