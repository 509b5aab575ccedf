// Arranges a monitor's values as the rows and columns that they are on the device.

/**
 * @import { Reading } from "./types.js"
 * @typedef {{ index: string, labels: Record<string, string>, cells: Map<string, Reading> }} Row
 * @typedef {{ columns: string[], labelKeys: string[], rows: Row[] }} Table
 * @typedef {{ entry: string, column: string, index: string, reading: Reading }} Cell
 */

/** A guess at a table with more columns than this is a wrong one. */
const MOST_COLUMNS = 64;

/** @param {string} oid */
const parentOf = (oid) => oid.slice(0, oid.lastIndexOf("."));

/** @param {Reading} reading */
const isScalar = ({ name, index, oid = "" }) =>
  index === "0" || (!index && (name || oid.endsWith(".0")));

/** @param {Reading} reading @returns {Cell} */
function cellOf(reading) {
  const { name, oid = "", index = "" } = reading;
  const columnOid = oid.endsWith(`.${index}`) ? oid.slice(0, -index.length - 1) : "";
  const column = name ?? columnOid;
  return { entry: columnOid ? parentOf(columnOid) : column, column, index, reading };
}

/**
 * With no MIB, the first number in which the OIDs differ is taken for the column, unless it is the
 * last. Nothing if that does not give a table.
 * @param {Reading[]} readings @returns {Cell[] | undefined}
 */
function guessCells(readings) {
  let entry = parentOf(readings[0]?.oid ?? "");
  for (const { oid = "" } of readings)
    while (entry.includes(".") && !oid.startsWith(`${entry}.`)) entry = parentOf(entry);
  const cells = readings.map((reading) => {
    const [first = "", ...rest] = (reading.oid ?? "").slice(entry.length + 1).split(".");
    return rest.length > 0
      ? { entry, column: `${entry}.${first}`, index: rest.join("."), reading }
      : { entry, column: entry, index: first, reading };
  });
  return new Set(cells.map(({ column }) => column)).size <= MOST_COLUMNS ? cells : undefined;
}

/** The cells of a row share their labels, so each is joined once. @type {WeakMap<object, string>} */
const labelTexts = new WeakMap();
/** @type {Record<string, string>} */
const NO_LABELS = {};

/** A profile may give one name for the same index of two tables. @param {string} index @param {Record<string, string>} labels */
function keyOf(index, labels) {
  if (!labelTexts.has(labels)) labelTexts.set(labels, Object.values(labels).join("\n"));
  return `${index} ${labelTexts.get(labels)}`;
}

/** @param {Cell[]} cells */
function rowsOf(cells) {
  /** @type {Map<string, Row>} */
  const rows = new Map();
  for (const { column, index, reading } of cells) {
    const { labels = NO_LABELS, index_display: words } = reading;
    const key = keyOf(index, labels);
    const row = rows.get(key) ?? { index: words ?? index, labels, cells: new Map() };
    rows.set(key, row);
    row.cells.set(column, reading);
  }
  return rows;
}

/** Tables with the same rows become one. @param {Reading[]} values */
export function arrange(values) {
  const {
    single = [],
    indexed = [],
    unknown = [],
  } = Object.groupBy(values, (one) =>
    isScalar(one) ? "single" : one.index ? "indexed" : "unknown",
  );
  const guessed = guessCells(unknown);
  const entries = Map.groupBy([...indexed.map(cellOf), ...(guessed ?? [])], ({ entry }) => entry);
  const alike = Map.groupBy(entries.values(), (cells) => [...rowsOf(cells).keys()].join());
  /** @type {Table[]} */
  const tables = [...alike.values()].map((parts) => {
    const cells = parts.flat();
    const rows = [...rowsOf(cells).values()];
    return {
      columns: [...new Set(cells.map(({ column }) => column))],
      labelKeys: [...new Set(rows.flatMap(({ labels }) => Object.keys(labels)))],
      rows,
    };
  });
  return { singles: guessed ? single : single.concat(unknown), tables };
}
