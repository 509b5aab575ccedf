// An agent's latest values, fetched again for each monitor that has polled.

import { getLarge, pathOf } from "./api.js";

/**
 * @import { AgentMonitor, MonitorValues, Reading } from "./types.js"
 * @typedef {{ index?: string, index_display?: string, suffix: string, labels?: Record<string, string> }} Row
 * @typedef {{ oid: string, name?: string, type: string, unit?: string, rows: number[],
 *   values: string[], displays: (string | null)[], rates: (number | null)[] }} Column
 * @typedef {{ name: string, time: string, omitted: number, rows: Row[], columns: Column[] }} Columns
 * @typedef {{ time: string, values: Reading[] }} Series All that one monitor has of one name.
 */

/** With more monitors to fetch than this, one request for all is cheaper. */
const MOST_REQUESTS = 6;

/** The values of a row share its labels. @param {Columns} monitor @returns {MonitorValues} */
function unpack({ rows, columns, ...monitor }) {
  /** @type {Reading[]} */
  const values = [];
  for (const { oid, name, type, unit, ...lists } of columns) {
    lists.rows.forEach((position, at) => {
      const row = rows[position];
      values.push({
        oid: oid + row?.suffix,
        name,
        index: row?.index,
        index_display: row?.index_display,
        type,
        value: lists.values[at] ?? "",
        display: lists.displays[at] ?? undefined,
        unit,
        labels: row?.labels,
        rate: lists.rates[at] ?? undefined,
      });
    });
  }
  return { ...monitor, values };
}

/** @param {Reading | undefined} reading */
export function numberOf(reading) {
  const number =
    reading && reading.type !== "null" && reading.value !== "" ? Number(reading.value) : NaN;
  return Number.isFinite(number) ? number : undefined;
}

export class Readings {
  /** @type {Map<string, MonitorValues>} */
  monitors = new Map();
  /** @type {Map<string, Series[]>} */
  #named = new Map();

  /** @param {string} agent */
  constructor(agent) {
    this.path = `${pathOf("agents", agent)}/columns`;
  }

  /** Gives whether anything has changed. @param {AgentMonitor[]} statuses */
  async follow(statuses) {
    const known = this.monitors;
    const stale = statuses.filter(
      ({ name, time }) => !known.has(name) || known.get(name)?.time !== time,
    );
    if (stale.length === 0 && known.size === statuses.length) return false;
    const kept = stale.filter(({ time }) => time);
    const queries =
      kept.length > MOST_REQUESTS ? [{}] : kept.map(({ name }) => ({ monitor: name }));
    /** @type {{ monitors: Columns[] }[]} */
    const replies = await Promise.all(queries.map((query) => getLarge(this.path, query)));
    const fresh = new Map(
      replies.flatMap(({ monitors }) => monitors).map((one) => [one.name, unpack(one)]),
    );
    this.monitors = new Map(
      statuses.map(({ name, time }) => [
        name,
        fresh.get(name) ?? (time ? known.get(name) : undefined) ?? { name, values: [] },
      ]),
    );
    this.#named.clear();
    for (const { time = "", values } of this.monitors.values()) {
      for (const [name, found] of Map.groupBy(values, ({ name = "" }) => name))
        this.#named.set(name, [...this.all(name), { time, values: found }]);
    }
    for (const series of this.#named.values())
      series.sort((left, right) => left.time.localeCompare(right.time));
    return true;
  }

  /** Of each monitor that reads it, the latest last. @param {string} name */
  all(name) {
    return this.#named.get(name) ?? [];
  }

  /** Of the monitor that has read the most of it. @param {string} name @returns {Series} */
  of(name) {
    return this.all(name).reduce(
      (best, one) => (one.values.length > best.values.length ? one : best),
      { time: "", values: [] },
    );
  }

  /** @param {string} name @returns {Reading | undefined} */
  first(name) {
    return this.of(name).values[0];
  }
}
