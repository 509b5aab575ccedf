// An agent's latest values, fetched again for each monitor that has polled.

import { getLarge, pathOf } from "./api.js";

/**
 * @import { AgentMonitor, MonitorValues, Reading } from "./types.js"
 * @typedef {{ time: string, values: Reading[] }} Series All that one monitor has of one name.
 */

/** With more monitors to fetch than this, one request for all is cheaper. */
const MOST_REQUESTS = 4;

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
    this.path = `${pathOf("agents", agent)}/values`;
  }

  /** Gives whether anything has changed. @param {AgentMonitor[]} statuses */
  async follow(statuses) {
    const known = this.monitors;
    const stale = statuses.filter(
      ({ name, time }) => !known.has(name) || known.get(name)?.time !== time,
    );
    if (stale.length === 0 && known.size === statuses.length) return false;
    const queries =
      stale.length > MOST_REQUESTS ? [{}] : stale.map(({ name }) => ({ monitor: name }));
    /** @type {{ monitors: MonitorValues[] }[]} */
    const replies = await Promise.all(queries.map((query) => getLarge(this.path, query)));
    const fresh = new Map(
      replies.flatMap(({ monitors }) => monitors).map((one) => [one.name, one]),
    );
    this.monitors = new Map(
      statuses.map(({ name }) => [
        name,
        fresh.get(name) ?? known.get(name) ?? { name, values: [] },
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
