// All that an agent's monitors have read, as rows and columns.

import { editEntry } from "../../forms/entries.js";
import { h, patch } from "../../lib/dom.js";
import { count, fraction, matcher, short, span, unitName } from "../../lib/format.js";
import { numberOf } from "../../lib/readings.js";
import { arrange } from "../../lib/tables.js";
import { Grid } from "../../ui/grid.js";
import {
  aside,
  badge,
  button,
  labelList,
  mono,
  muted,
  notice,
  padded,
  row,
  searchBox,
  since,
  stack,
} from "../../ui/widgets.js";
import { objectOf } from "../tail-row.js";

/**
 * @import { Readings } from "../../lib/readings.js"
 * @import { Row, Table } from "../../lib/tables.js"
 * @import { AgentMonitor, AgentStatus, MonitorValues, Reading } from "../../lib/types.js"
 * @import { Column } from "../../ui/table.js"
 */

const PAGE_SIZE = 20;
const NUMERIC = /^(integer|counter|gauge|float)/;

/** @param {Reading | undefined} reading */
function valueOf(reading) {
  if (!reading) return undefined;
  const { type, value, display, unit, rate } = reading;
  if (type === "null") return muted("no reading");
  const words = display ?? (type === "timeticks" && span(Number(value) / 100));
  if (words) return [words, NUMERIC.test(type) || !display ? muted(` (${value})`) : ""];
  return [
    type === "float" ? fraction(Number(value)) : value,
    unit && muted(` ${unitName(unit)}`),
    aside(rate ? `${short(rate)}/s` : ""),
  ];
}

/** @param {Reading} reading */
const textOf = (reading) =>
  `${objectOf(reading)} ${reading.oid ?? ""} ${reading.value} ${reading.display ?? ""}`;

/** @param {Record<string, string> | undefined} labels */
const labelText = (labels = {}) =>
  Object.entries(labels)
    .map((pair) => pair.join("="))
    .join(" ");

/** @param {Row} one */
const rowText = ({ index, labels, cells }) =>
  `${index} ${labelText(labels)} ${[...cells.values()].map(textOf).join(" ")}`;

/** @type {Column<Reading>[]} */
const SINGLE_COLUMNS = [
  {
    title: "Object",
    cell: (one) => h("span", { class: "mono", title: one.oid }, objectOf(one)),
    sortBy: objectOf,
  },
  { title: "Value", style: "prose", cell: (one) => [valueOf(one), " ", labelList(one.labels)] },
  { title: "Type", style: "tight", cell: ({ type }) => muted(type) },
];

/** @param {Table} table @returns {Column<Row>[]} */
function columnsOf({ columns, labelKeys, rows }) {
  /** @param {string} key @returns {Column<Row>} */
  const label = (key) => ({
    title: columns.includes(key) ? `${key} (label)` : key,
    cell: ({ labels }) => labels[key],
    sortBy: ({ labels }) => labels[key],
  });
  /** @param {string} title @returns {Column<Row>} */
  function value(title) {
    const { type = "", display } =
      rows.find(({ cells }) => cells.has(title))?.cells.get(title) ?? {};
    const isNumber = NUMERIC.test(type) && !display;
    return {
      title,
      style: isNumber ? "number" : undefined,
      cell: ({ cells }) => valueOf(cells.get(title)),
      sortBy({ cells }) {
        const cell = cells.get(title);
        return isNumber ? numberOf(cell) : (cell?.display ?? cell?.value);
      },
    };
  }
  return [
    {
      title: "Index",
      style: "tight",
      cell: ({ index }) => mono(index),
      sortBy: ({ index }) => index,
    },
    ...labelKeys.map(label),
    ...columns.map(value),
  ];
}

/** @param {AgentMonitor} monitor @param {MonitorValues | undefined} read @param {string} [agentError] is told above */
function remarks({ matches, error, pending, profiles = [] }, read, agentError) {
  const isEmpty = !read?.values.length;
  const all = [
    !matches && muted("This device does not meet the monitor's match, so it is not polled."),
    error &&
      (error.message === agentError
        ? muted("The last poll failed, as above.")
        : notice("warn", error.message)),
    profiles.map((one) => muted("Profile ", mono(one.name), `, since ${one.reason}.`)),
    matches &&
      !error &&
      isEmpty &&
      muted(
        pending
          ? "Polling…"
          : read?.time
            ? "Its last poll found no value."
            : "Its values will show here after the next poll.",
      ),
    Boolean(read?.omitted) &&
      notice(
        "warn",
        `${count(read?.omitted ?? 0)} more values are not kept, and not searched. The live tail has them all.`,
      ),
  ];
  return all.flat().some(Boolean) && padded(all);
}

class MonitorCard {
  #header = h("header");
  #remarks = h("div");
  #body = h("div");
  node = h("section", { class: "card values" }, this.#header, this.#remarks, this.#body);
  /** By their columns, so that each keeps its order and its page. @type {Map<string, Grid<any>>} */
  #grids = new Map();
  /** @type {{ read?: MonitorValues, search: string, arranged: ReturnType<typeof arrange> } | undefined} */
  #shown;

  /** @param {AgentMonitor} monitor @param {MonitorValues | undefined} read @param {string} search @param {string} [agentError] */
  show(monitor, read, search, agentError) {
    const { name, matches } = monitor;
    const settings = { class: "small", "aria-label": `Settings of ${name}` };
    patch(
      this.#header,
      h("h2", {}, name),
      row(
        !matches && badge("Left out"),
        aside(read?.time && ["read ", since(read.time)]),
        button("Settings", () => editEntry("monitors", name), settings),
      ),
    );
    patch(this.#remarks, remarks(monitor, read, agentError));
    const shown = this.#shown;
    if (shown && shown.read === read && shown.search === search) return;
    if (shown?.search !== search) this.#grids.forEach((grid) => grid.rewind());
    const arranged = shown && shown.read === read ? shown.arranged : arrange(read?.values ?? []);
    this.#shown = { read, search, arranged };
    this.#showValues(arranged, search);
    this.node.hidden = search !== "" && this.#grids.size === 0 && !read?.omitted;
  }

  /** @param {ReturnType<typeof arrange>} arranged @param {string} search */
  #showValues({ singles, tables }, search) {
    const has = matcher(search);
    const earlier = this.#grids;
    this.#grids = new Map();
    /** @template T @param {T[]} items @param {Column<T>[]} columns @param {(item: T) => string} text */
    const add = (items, columns, text) => {
      const found = search ? items.filter((item) => has(text(item))) : items;
      if (found.length === 0) return;
      let key = columns.map(({ title }) => title).join();
      while (this.#grids.has(key)) key += "+";
      const grid = earlier.get(key) ?? new Grid("", PAGE_SIZE);
      this.#grids.set(key, grid);
      grid.show(found, columns);
    };
    add(singles, SINGLE_COLUMNS, (one) => `${textOf(one)} ${labelText(one.labels)}`);
    for (const table of tables) add(table.rows, columnsOf(table), rowText);
    keepChildren(
      this.#body,
      [...this.#grids.values()].map(({ node }) => node),
    );
  }
}

/** Moves nothing if nothing differs, since that would lose the focus. @param {Element} parent @param {Element[]} children */
function keepChildren(parent, children) {
  const isSame =
    children.length === parent.children.length &&
    children.every((child, at) => child === parent.children[at]);
  if (!isSame) parent.replaceChildren(...children);
}

/** @param {Readings} readings */
export function valuesView(readings) {
  /** @type {Map<string, MonitorCard>} */
  let cards = new Map();
  let search = "";
  let draw = () => {};
  const list = stack();
  const none = h("p", { class: "muted", hidden: true }, "No value matches.");
  const find = searchBox("Search its values", "", (text) => {
    search = text;
    draw();
  });
  /** @param {AgentStatus} agent */
  function show({ monitors, error }) {
    draw = () => {
      cards = new Map(monitors.map(({ name }) => [name, cards.get(name) ?? new MonitorCard()]));
      for (const monitor of monitors)
        cards
          .get(monitor.name)
          ?.show(monitor, readings.monitors.get(monitor.name), search, error?.message);
      const served = monitors.toSorted(
        (left, right) => Number(right.matches) - Number(left.matches),
      );
      const nodes = served.flatMap(({ name }) => cards.get(name)?.node ?? []);
      keepChildren(list, nodes);
      none.hidden = !search || nodes.some((node) => !node.hidden);
    };
    draw();
  }
  return { node: stack(h("div", { class: "toolbar" }, find), none, list), show };
}
