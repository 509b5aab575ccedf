// What the collector knows that a field may name. Large sets are searched, never loaded whole.

import { get } from "../lib/api.js";

/**
 * @import { Fleet, Keys, Kind, MibNode, Module } from "../lib/types.js"
 * @import { Option, TextOptions } from "./inputs.js"
 */

const MOST_SUGGESTED = 20;
const MOST_LISTED = 500;

/** The first entries of a kind. @param {Kind} kind @returns {Promise<{ items: Keys[], next?: string }>} */
export const listEntries = (kind) => get(`/v1/${kind}`, { limit: MOST_LISTED });

/** @param {string} world @returns {Promise<Module[]>} */
export async function listModules(world) {
  /** @type {{ items: Module[] }} */
  const { items } = await get("/v1/modules");
  return items.filter((module) => module.world === world);
}

/** @param {string} typed @returns {Promise<Option[]>} */
export async function suggestAgents(typed) {
  /** @type {Fleet} */
  const { items } = await get("/v1/fleet", { q: typed, limit: MOST_SUGGESTED });
  return items.map(({ name, address }) => [name, address]);
}

/** @param {MibNode} node */
export const qualifiedName = ({ module, name }) => (module ? `${module}::${name}` : name);

/** @param {string} placeholder @returns {TextOptions} */
export function oidOptions(placeholder) {
  /** @param {string} typed @returns {Promise<Option[]>} */
  async function suggest(typed) {
    const q = typed.split("::").at(-1) ?? "";
    if (q.length < 2) return [];
    /** @type {{ items: MibNode[] }} */
    const { items } = await get("/v1/mib-tree", { q, limit: MOST_SUGGESTED });
    return items.map((node) => [qualifiedName(node), `${node.kind} ${node.oid}`]);
  }
  return { placeholder, suggest, mono: true };
}

/** @param {Keys} schedule */
export const eventOf = (schedule) => String(schedule.event ?? schedule.name);

/** @param {Keys} schedule */
export const rhythmOf = (schedule) =>
  schedule.every ? `every ${schedule.every}` : `cron ${schedule.cron}`;

/** @returns {Promise<Option[]>} */
export async function listEvents() {
  const [schedules, ...monitors] = await Promise.all([
    listEntries("schedules"),
    listEntries("monitors"),
    listEntries("trap-monitors"),
  ]);
  const events = new Map([["start", "once, when the monitor begins"]]);
  for (const schedule of schedules.items) events.set(eventOf(schedule), rhythmOf(schedule));
  for (const monitor of monitors.flatMap(({ items }) => items)) {
    for (const { event } of monitor.filters ?? [])
      if (event) events.set(event, `raised by ${monitor.name}`);
  }
  return [...events];
}
