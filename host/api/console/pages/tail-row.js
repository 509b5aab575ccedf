// One record, in the live tail and among the recent ones.

import { h, visible } from "../lib/dom.js";
import { clock, count, fraction, unitName } from "../lib/format.js";
import { toJson } from "../lib/json.js";
import { Dialog } from "../ui/dialog.js";
import { badge, button, labelList, link, muted } from "../ui/widgets.js";

/** @import { Keys, Tone } from "../lib/types.js" */

const LONGEST_TEXT = 400;
const MOST_VARBINDS = 8;

/** @type {Record<string, Tone>} */
const TONES = {
  trap: "info",
  unreachable: "bad",
  alert: "warn",
  critical: "bad",
  major: "bad",
  minor: "warn",
  warning: "warn",
  raised: "bad",
  cleared: "good",
};

/** Those that have a place of their own in a row, or that only the whole record shows. */
const PLACED = new Set(
  "time kind monitor agent labels oid name index index_display type value display unit source uptime varbinds severity message reason alarm state since identity count id had_previous raw".split(
    " ",
  ),
);

/** @param {Keys} variable */
export function objectOf({ name, index, index_display: words, oid = "" }) {
  return name ? [name, words ?? index].filter(Boolean).join(".") : oid;
}

/** @param {Keys} variable */
export function valueOf({ type, value, display, unit, filter }, longest = LONGEST_TEXT) {
  if (value === null) return "no reading";
  const isFloat = type === "float" && typeof value === "number";
  const text = display ?? (isFloat ? fraction(value) : String(value));
  const cut = text.length > longest ? `${text.slice(0, longest)}…` : text;
  // As a filter, `rate` keeps the counter's name.
  return unit ? `${cut} ${unitName(unit)}` : isFloat && filter === "rate" ? `${cut} (rate)` : cut;
}

/** The words of a row, which are also what a search looks in. @param {Keys} record */
function partsOf(record) {
  const { kind, severity, state, reason, message, alarm } = record;
  /** @type {Keys[]} */
  const varbinds = record.varbinds ?? [];
  const listed = varbinds.map((one) => `${objectOf(one)} = ${valueOf(one)}`);
  const rest = listed.length - MOST_VARBINDS;
  const fields = Object.entries(record).filter(([key]) => !PLACED.has(key));
  return {
    badges: [kind !== "value" && kind, state, severity].filter(Boolean),
    object: alarm ?? objectOf(record),
    value: kind === "value" ? valueOf(record) : undefined,
    folded: record.count !== undefined && `count ${count(record.count)}`,
    words: [reason, message].filter(Boolean).join(": "),
    varbinds: [...listed.slice(0, MOST_VARBINDS), ...(rest > 0 ? [`and ${rest} more`] : [])].join(
      ", ",
    ),
    tags: { ...record.labels, ...Object.fromEntries(fields) },
  };
}

/** Whether its row or its JSON has the text. @param {Keys} record @param {string} text in lower case */
export function hasText(record, text) {
  const { badges, object, value, folded, words, varbinds, tags } = partsOf(record);
  const shown = [
    clock(record.time),
    ...badges,
    value === undefined ? object : `${object} = ${value}`,
    folded,
    words,
    varbinds,
    ...Object.entries(tags).map(([key, one]) => `${key}=${one}`),
  ];
  return visible(`${shown.filter(Boolean).join(" ")} ${toJson(record)}`)
    .toLowerCase()
    .includes(text);
}

/** @param {Keys} record */
export function recordContent(record) {
  const { badges, object, value, folded, words, varbinds, tags } = partsOf(record);
  return [
    badges.map((word) => [badge(word, TONES[word]), " "]),
    h("span", { class: "mono" }, object),
    value !== undefined && [muted(" = "), h("strong", {}, value)],
    folded && [" ", badge(folded, "warn")],
    words && ` ${words}`,
    varbinds && [" ", muted(varbinds)],
    " ",
    labelList(tags),
  ];
}

/** @param {Keys} record @param {string} label */
export function recordButton(record, label) {
  const inspect = () =>
    new Dialog("Record", "wide").show(h("pre", { tabindex: 0 }, toJson(record, 2)));
  return button(label, inspect, { class: "name mono", title: "Show the whole record" });
}

/** @param {Keys} record */
export const senderOf = ({ agent, source }) =>
  agent ? link(agent, "agents", { name: agent }) : muted(source ?? "–");

/** @param {Keys} record */
export const recordRow = (record) =>
  h(
    "tr",
    {},
    h("td", { class: "tight" }, recordButton(record, clock(record.time))),
    h("td", {}, senderOf(record)),
    h("td", {}, record.monitor ?? muted("–")),
    h("td", { class: "prose" }, recordContent(record)),
  );
