// Puts two people's edits of one entry together.

import { isObject, same } from "./json.js";

/** @param {unknown} value @returns {value is unknown[] | undefined} */
const isWordList = (value) =>
  value === undefined || (Array.isArray(value) && !value.some(isObject));

/** Lists whose order has a meaning, so that two edits of one cannot both stand. */
const ORDERED = ["via", "parts", "by", "index-labels", "profiles", "message", "columns"];

/**
 * Where both have changed one setting, mine stands, and its path is among the `conflicts`.
 * @param {unknown} base @param {unknown} mine @param {unknown} theirs @param {string[]} [path]
 * @returns {{ value: any, conflicts: string[][] }}
 */
export function merge(base, mine, theirs, path = []) {
  if (same(mine, base)) return { value: theirs, conflicts: [] };
  if (same(theirs, base) || same(theirs, mine)) return { value: mine, conflicts: [] };
  const [old, ours, others] = [base ?? {}, mine ?? {}, theirs ?? {}];
  if (isObject(old) && isObject(ours) && isObject(others)) {
    const parts = Object.keys({ ...others, ...ours }).map((key) => ({
      key,
      ...merge(old[key], ours[key], others[key], [...path, key]),
    }));
    const kept = parts.filter(({ value }) => value !== undefined);
    return {
      value: Object.fromEntries(kept.map(({ key, value }) => [key, value])),
      conflicts: parts.flatMap(({ conflicts }) => conflicts),
    };
  }
  if (
    isWordList(base) &&
    isWordList(mine) &&
    isWordList(theirs) &&
    !ORDERED.includes(path.at(-1) ?? "")
  ) {
    const removed = (base ?? []).filter((one) => !mine?.includes(one) || !theirs?.includes(one));
    const all = new Set([...(theirs ?? []), ...(mine ?? [])]);
    return { value: [...all].filter((one) => !removed.includes(one)), conflicts: [] };
  }
  if (Array.isArray(base) && Array.isArray(mine) && Array.isArray(theirs)) {
    // By position only if each has edited items in place, and not the same ones.
    const isInPlace =
      mine.length === base.length &&
      theirs.length === base.length &&
      base.every((one, at) => same(one, mine[at]) || same(one, theirs[at]));
    if (isInPlace)
      return {
        value: base.map((one, at) => (same(one, mine[at]) ? theirs[at] : mine[at])),
        conflicts: [],
      };
  }
  return { value: mine, conflicts: [path] };
}
