import { h } from "../lib/dom.js";
import { button, muted, row } from "./widgets.js";

/** @import { Child } from "../lib/dom.js" */

/**
 * @template T
 * @typedef {{ title: string, cell: (item: T) => Child,
 *   style?: "number" | "actions" | "tight" | "prose",
 *   sortBy?: (item: T) => string | number | undefined }} Column
 */

/**
 * @typedef {{ title: string, descending: boolean }} Order
 * @typedef {{ order?: Order, onSort: (order: Order) => void }} Sorting
 */

/** @template T @param {Column<T>} column @param {Sorting} [sorting] */
function columnHead({ title, style, sortBy }, sorting) {
  const attributes = { class: style, scope: "col" };
  if (style === "actions") return h("th", attributes, h("span", { class: "unseen" }, title));
  if (!sortBy || !sorting) return h("th", attributes, title);
  const current = sorting.order?.title === title ? sorting.order : undefined;
  // Of numbers, people look for the largest.
  const descending = current ? !current.descending : style === "number";
  return h(
    "th",
    { ...attributes, "aria-sort": current && (current.descending ? "descending" : "ascending") },
    button(title, () => sorting.onSort({ title, descending }), { class: "sort" }),
  );
}

/**
 * @template T
 * @param {T[]} items @param {Column<T>[]} columns
 * @param {(item: T) => string | number} [key] keeps a row's elements with it when the order changes
 * @param {Sorting} [sorting]
 */
export function table(items, columns, key, sorting) {
  const head = columns.map((column) => columnHead(column, sorting));
  const rows = items.map((item) =>
    h(
      "tr",
      { "data-key": key?.(item) },
      columns.map(({ cell, style, title }) =>
        h("td", { class: style, "data-title": title }, cell(item)),
      ),
    ),
  );
  return h(
    "div",
    { class: "table" },
    h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, rows)),
  );
}

/** @param {string} place @param {(() => void) | false} previous @param {(() => void) | false} next */
export function pager(place, previous, next) {
  /** @param {string} label @param {(() => void) | false} turn */
  const control = (label, turn) =>
    button(label, () => turn && turn(), { "aria-disabled": String(!turn) });
  return h(
    "footer",
    { class: "pager" },
    muted(place),
    (previous || next) && row(control("Previous", previous), control("Next", next)),
  );
}

/** Pages that the API reaches by a cursor, and that can be turned back. */
export class Cursors {
  /** @type {(string | number)[]} */
  #passed = [];

  get current() {
    return this.#passed.at(-1);
  }

  /** @param {string} place @param {string | number | undefined} next @param {() => unknown} load */
  pager(place, next, load) {
    const passed = this.#passed;
    /** @param {(string | number)[]} cursors */
    const turnTo = (cursors) => () => {
      this.#passed = cursors;
      load();
    };
    return pager(
      place,
      passed.length > 0 && turnTo(passed.slice(0, -1)),
      next !== undefined && turnTo([...passed, next]),
    );
  }
}
