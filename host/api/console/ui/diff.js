// Shows what a change does to the configuration.

import { fill, h } from "../lib/dom.js";
import { count, nounOf } from "../lib/format.js";
import { isObject, toJson } from "../lib/json.js";
import { badge, button, muted, notice, row, stack } from "./widgets.js";

/** @import { Applied, Change, Tone } from "../lib/types.js" */

const MOST_SHOWN = 100;

/** @type {Record<Change["action"], [string, Tone]>} */
const ACTIONS = {
  create: ["New", "good"],
  update: ["Changed", "info"],
  delete: ["Deleted", "bad"],
};

/** @param {unknown} value */
const words = (value) => (typeof value === "string" ? value : toJson(value));

/** One line for each setting, under its path. @param {unknown} value @param {string} path @returns {[string, string][]} */
function flatten(value, path) {
  if (isObject(value)) {
    return Object.entries(value).flatMap(([key, inner]) =>
      flatten(inner, path ? `${path}.${key}` : key),
    );
  }
  if (!Array.isArray(value)) return [[path, words(value)]];
  if (value.some(isObject))
    return value.flatMap((inner, index) => flatten(inner, `${path}[${index}]`));
  return [[path, value.map(words).join(", ") || "(none)"]];
}

/** @param {Change} change */
function lines({ before, after, keys = [], secrets = [] }) {
  const old = new Map(flatten(before ?? {}, ""));
  const now = new Map(flatten(after ?? {}, ""));
  const paths = [...new Set([...old.keys(), ...now.keys()])].filter(
    (path) => old.get(path) !== now.get(path),
  );
  // A secret is masked on both sides, so only the collector's list tells that it differs.
  const masked = secrets.filter((path) => old.has(path) === now.has(path));
  /** @param {string} key */
  const isTold = (key) => [...paths, ...masked].some((path) => path.split(/[.[]/)[0] === key);
  const unseen = [...masked, ...keys.filter((key) => !isTold(key))];
  return [
    ...paths.map((path) =>
      h(
        "div",
        {},
        h("dt", {}, path),
        h(
          "dd",
          {},
          old.has(path) && h("del", {}, old.get(path)),
          now.has(path) && h("ins", {}, now.get(path)),
        ),
      ),
    ),
    ...unseen.map((key) =>
      h(
        "div",
        {},
        h("dt", {}, key),
        h("dd", {}, muted(before ? "changed; secrets are not shown" : "changed")),
      ),
    ),
  ];
}

/** @param {Change} change */
export function changeView(change) {
  const { kind, name, action } = change;
  const settings = lines(change);
  return h(
    "div",
    { class: "change" },
    h("header", {}, badge(...ACTIONS[action]), muted(nounOf(kind)), h("strong", {}, name)),
    settings.length > 0 && h("dl", {}, settings),
  );
}

/** Such as `2 new, 1 changed`. @param {{ created: number, updated: number, deleted: number }} counts */
export function changeCounts({ created, updated, deleted }) {
  return h(
    "span",
    { class: "labels" },
    created > 0 && badge(`${count(created)} new`, "good"),
    updated > 0 && badge(`${count(updated)} changed`, "info"),
    deleted > 0 && badge(`${count(deleted)} deleted`, "bad"),
  );
}

/** @param {Change[]} diff */
export function countsOf(diff) {
  /** @param {Change["action"]} action */
  const of = (action) => diff.filter((change) => change.action === action).length;
  return { created: of("create"), updated: of("update"), deleted: of("delete") };
}

/** @param {Applied} preview */
export const warningsOf = ({ warnings = [] }) =>
  warnings.map(({ path, message }) => notice("warn", h("strong", {}, `${path}: `), message));

/** A long one is shown a part at a time, and says so above and below. @param {Change[]} diff */
export function diffView(diff) {
  if (diff.length <= MOST_SHOWN) return stack(diff.map(changeView));
  const changes = stack();
  const [above, below] = [muted(), muted()];
  const more = button("Show more", showMore, { class: "small" });
  function showMore() {
    const from = changes.children.length;
    changes.append(...diff.slice(from, from + MOST_SHOWN).map(changeView));
    const shown = changes.children.length;
    for (const place of [above, below])
      fill(place, `${count(shown)} of ${count(diff.length)} changes are shown.`);
    more.ariaDisabled = String(shown === diff.length);
  }
  showMore();
  return stack(above, changes, row(below, more));
}
