// A table that sorts by any column, and draws one page of however many rows.

import { h, patch } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { pager, table } from "./table.js";
import { muted, padded } from "./widgets.js";

/** @import { Column, Order } from "./table.js" */

const { compare } = new Intl.Collator("en", { numeric: true });

/** Rows with no value come last either way. @template T @param {T[]} items @param {Column<T>["sortBy"]} by @param {boolean} descending */
function sorted(items, by, descending) {
  if (!by) return items;
  const keyed = items.map((item) => ({ item, key: by(item) }));
  keyed.sort(({ key: left }, { key: right }) => {
    if (left === undefined || right === undefined)
      return Number(left === undefined) - Number(right === undefined);
    const order =
      typeof left === "number" && typeof right === "number"
        ? left - right
        : compare(String(left), String(right));
    return descending ? -order : order;
  });
  return keyed.map(({ item }) => item);
}

/** @template T */
export class Grid {
  node = h("div", { class: "grid-table" });
  /** @type {Order | undefined} */
  #order;
  #offset = 0;
  #draw = () => {};

  /** @param {string} none is said when there is no row @param {number} pageSize */
  constructor(none, pageSize) {
    this.none = none;
    this.pageSize = pageSize;
  }

  /** For a new filter, which the next `show` applies. */
  rewind() {
    this.#offset = 0;
  }

  /** @param {T[]} items @param {Column<T>[]} columns @param {(item: T) => string | number} [key] */
  show(items, columns, key) {
    /** @param {number} offset */
    const turnTo = (offset) => () => {
      this.#offset = offset;
      this.#draw();
    };
    /** @param {Order} order */
    const onSort = (order) => {
      this.#order = order;
      turnTo(0)();
    };
    this.#draw = () => {
      if (items.length === 0) return patch(this.node, padded(muted(this.none)));
      if (this.#offset >= items.length) this.#offset = 0;
      const [order, from] = [this.#order, this.#offset];
      const by = columns.find(({ title }) => title === order?.title)?.sortBy;
      const page = sorted(items, by, order?.descending ?? false).slice(from, from + this.pageSize);
      const end = from + page.length;
      patch(
        this.node,
        table(page, columns, key, { order, onSort }),
        items.length > this.pageSize &&
          pager(
            `${count(from + 1)}–${count(end)} of ${count(items.length)}`,
            from > 0 && turnTo(from - this.pageSize),
            end < items.length && turnTo(end),
          ),
      );
    };
    this.#draw();
  }
}
