// An agent's ports, from whichever of its monitors read IF-MIB.

import { h, patch } from "../../lib/dom.js";
import { bitRate, count, matcher, short, sum } from "../../lib/format.js";
import { numberOf } from "../../lib/readings.js";
import { Grid } from "../../ui/grid.js";
import { Trends } from "../../ui/trend.js";
import { aside, badge, button, muted, row, searchBox } from "../../ui/widgets.js";

/**
 * @import { Readings } from "../../lib/readings.js"
 * @import { Reading, Tone } from "../../lib/types.js"
 * @import { Column } from "../../ui/table.js"
 * @typedef {{ index: string, name: string, description: string, alias: string, state?: string,
 *   speed?: number, in?: number, out?: number, time: string, errors?: number, newErrors: number,
 *   discards?: number }} Port
 */

const PAGE_SIZE = 50;
const OBJECTS = [
  ...["ifDescr", "ifName", "ifAlias", "ifAdminStatus", "ifOperStatus", "ifSpeed", "ifHighSpeed"],
  ...["ifInOctets", "ifOutOctets", "ifHCInOctets", "ifHCOutOctets"],
  ...["ifInErrors", "ifOutErrors", "ifInDiscards", "ifOutDiscards"],
];
/** By ifOperStatus. */
const STATES = [
  "",
  "Up",
  "Down",
  "Testing",
  "Unknown",
  "Dormant",
  "Not present",
  "Lower layer down",
];
const SHUT = "Disabled";
/** @type {Record<string, Tone>} */
const TONES = { Up: "good", Down: "bad", "Lower layer down": "bad", Testing: "warn" };

/** @type {Record<string, (port: Port) => boolean>} */
const KINDS = {
  All: () => true,
  Up: ({ state }) => state === "Up",
  Down: ({ state = "" }) => TONES[state] === "bad",
  [SHUT]: ({ state }) => state === SHUT,
  "With errors": ({ errors = 0 }) => errors > 0,
};

/** @param {(number | undefined)[]} numbers */
function total(...numbers) {
  const known = numbers.filter((number) => number !== undefined);
  return known.length > 0 ? sum(known) : undefined;
}

/** @param {string} index @param {Record<string, Reading>} cells @param {Record<string, string>[]} labels of each monitor @param {string} time @returns {Port} */
function portOf(index, cells, labels, time) {
  /** @param {string} name */
  const label = (name) => labels.findLast((own) => name in own)?.[name];
  /** @param {string} name */
  const text = (name) => cells[name]?.display ?? cells[name]?.value ?? label(name) ?? "";
  /** @param {string} name */
  const number = (name) => numberOf(cells[name]) ?? (label(name) ? Number(label(name)) : undefined);
  /** A 64-bit counter that stays at 0 is not kept by the device. @param {string} way */
  function traffic(way) {
    const [wide, narrow] = [cells[`ifHC${way}Octets`], cells[`if${way}Octets`]];
    const rate = (numberOf(wide) ? wide : (narrow ?? wide))?.rate;
    return rate === undefined ? undefined : rate * 8;
  }
  return {
    index,
    name: text("ifName") || text("ifDescr") || `Port ${index}`,
    description: text("ifDescr"),
    alias: text("ifAlias"),
    state: number("ifAdminStatus") === 2 ? SHUT : STATES[number("ifOperStatus") ?? -1],
    speed: (number("ifHighSpeed") ?? 0) * 1e6 || number("ifSpeed") || undefined,
    in: traffic("In"),
    out: traffic("Out"),
    time,
    errors: total(number("ifInErrors"), number("ifOutErrors")),
    newErrors: total(cells.ifInErrors?.rate, cells.ifOutErrors?.rate) ?? 0,
    discards: total(number("ifInDiscards"), number("ifOutDiscards")),
  };
}

/** In the order of ifIndex. @param {Readings} readings */
export function portsOf(readings) {
  /** @type {Map<string, { cells: Record<string, Reading>, labels: Record<string, string>[], time: string }>} */
  const rows = new Map();
  for (const name of OBJECTS) {
    const isTraffic = name.endsWith("InOctets");
    for (const { time, values } of readings.all(name)) {
      for (const reading of values) {
        const { index = "", labels } = reading;
        let found = rows.get(index);
        if (!found) rows.set(index, (found = { cells: {}, labels: [], time: "" }));
        found.cells[name] = reading;
        if (labels && labels !== found.labels.at(-1)) found.labels.push(labels);
        if (isTraffic) found.time = time;
      }
    }
  }
  const ports = [...rows].map(([index, { cells, labels, time }]) =>
    portOf(index, cells, labels, time),
  );
  return ports.sort((left, right) => Number(left.index) - Number(right.index));
}

/** @param {number | undefined} number */
const amount = (number) => (number ? count(number) : muted(number === 0 ? "0" : "–"));

/** @param {string} title @param {"in" | "out"} way @returns {Column<Port>} */
const trafficColumn = (title, way) => ({
  title,
  style: "number",
  sortBy: (port) => port[way],
  cell({ [way]: rate, speed }) {
    const share = rate && speed ? `${Math.round((100 * rate) / speed)}%` : "";
    const words = rate ? bitRate(rate) : muted(rate === 0 ? "0" : "–");
    return [words, h("span", { class: "share muted small" }, share)];
  },
});

/** @param {Trends} trends @returns {Column<Port>[]} */
const columnsOf = (trends) => [
  {
    title: "Port",
    style: "tight",
    sortBy: ({ name }) => name,
    cell: ({ name, description, index }) =>
      h("strong", { title: `${description} (ifIndex ${index})` }, name),
  },
  { title: "Alias", sortBy: ({ alias }) => alias || undefined, cell: ({ alias }) => alias },
  {
    title: "State",
    style: "tight",
    sortBy: ({ state }) => state,
    cell: ({ state }) => (state ? badge(state, TONES[state]) : muted("–")),
  },
  {
    title: "Speed",
    style: "number",
    sortBy: ({ speed }) => speed,
    cell: ({ speed }) => (speed ? bitRate(speed) : muted("–")),
  },
  trafficColumn("In", "in"),
  trafficColumn("Out", "out"),
  { title: "Trend", style: "tight", cell: ({ index }) => trends.line(index) },
  {
    title: "Errors",
    style: "number",
    sortBy: ({ errors }) => errors,
    cell: ({ errors, newErrors }) => [
      newErrors > 0 && [badge(`+${short(newErrors)}/s`, "bad"), " "],
      amount(errors),
    ],
  },
  {
    title: "Discards",
    style: "number",
    sortBy: ({ discards }) => discards,
    cell: ({ discards }) => amount(discards),
  },
];

export function portsCard() {
  /** @type {Port[]} */
  let ports = [];
  const filter = { search: "", kind: "All" };
  const trends = new Trends();
  /** @type {Grid<Port>} */
  const grid = new Grid("No port matches.", PAGE_SIZE);
  const kinds = h("div", { class: "segments", role: "group", "aria-label": "State of the ports" });
  const note = h("span");

  /** @param {Partial<typeof filter>} change */
  function choose(change) {
    Object.assign(filter, change);
    grid.rewind();
    draw();
  }
  function draw() {
    const has = matcher(filter.search);
    const found = ports.filter((port) => has(`${port.name} ${port.description} ${port.alias}`));
    patch(
      kinds,
      Object.entries(KINDS).map(([kind, holds]) =>
        button([kind, muted(count(found.filter(holds).length))], () => choose({ kind }), {
          class: "small",
          "aria-pressed": String(kind === filter.kind),
        }),
      ),
    );
    const isDue = ports.some(({ time }) => time) && ports.every((port) => port.in === undefined);
    patch(note, aside(isDue && "Traffic shows with the next poll."));
    grid.show(
      found.filter((port) => KINDS[filter.kind]?.(port)),
      columnsOf(trends),
      ({ index }) => index,
    );
  }
  const find = searchBox("Search ports", "", (search) => choose({ search }));
  const node = h(
    "section",
    { class: "card ports", "aria-label": "Ports", hidden: true },
    h("header", {}, row(h("h2", {}, "Ports"), note), row(kinds, find)),
    grid.node,
  );
  /** @param {Port[]} latest */
  function show(latest) {
    ports = latest;
    trends.take(ports.map((port) => [port.index, port.time, total(port.in, port.out)]));
    node.hidden = ports.length === 0;
    draw();
  }
  return { node, show };
}
