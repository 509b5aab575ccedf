// The fields that choose and label the rows of a table.

import { parseJson } from "../lib/json.js";
import { advanced, group } from "./group.js";
import { flag, json, shorthand, template, text, toNumber } from "./inputs.js";
import { pairs, rows, words } from "./lists.js";
import { readRule } from "./read-rules.js";
import { oidOptions } from "./suggestions.js";

/**
 * @import { Field } from "./group.js"
 * @import { Input } from "./inputs.js"
 */

/** An empty rule differs from none: it asks for the raw value. @type {Input} */
function ownRule(initial) {
  const control = readRule(initial);
  const isEmpty = initial !== undefined && Object.keys(initial).length === 0;
  return { ...control, read: () => control.read() ?? (isEmpty ? initial : undefined) };
}

/** The way from a row to a cell of another column. @type {Field[]} */
const WAY = [
  {
    key: "via",
    label: "By way of these columns",
    input: words(oidOptions("")),
    help: "Each one's value is the index into the next.",
  },
  {
    key: "parts",
    label: "Parts of the index to join by",
    input: words({ parse: toNumber, placeholder: "all" }),
  },
  { key: "by", label: "Or index labels to join by", input: words() },
  { key: "index", label: "Or one fixed row", input: text({ placeholder: "such as 1" }) },
  { key: "read", label: "How to read the cell", input: ownRule, wide: true },
];

export const labelColumn = shorthand(
  group([
    { key: "oid", label: "Column", input: text(oidOptions("such as IF-MIB::ifName")) },
    { key: "as", label: "Label", input: text({ placeholder: "the column's name" }) },
    ...advanced([
      ...WAY,
      {
        key: "first",
        label: "Begin at the first row where",
        input: json,
        help: "Columns with their values; {} is any row.",
      },
      { key: "live", label: "Read it with every poll", input: flag() },
    ]),
  ]),
  "oid",
);

const PATTERNS = words({ placeholder: "* and ? are wildcards" });

const condition = shorthand(
  group([
    { key: "is", label: "Has one of these values", input: PATTERNS },
    { key: "not", label: "Has none of these", input: PATTERNS },
    ...advanced([
      { key: "matches", label: "Holds one of these regular expressions", input: words() },
      ...WAY,
    ]),
  ]),
  "is",
);

const conditions = pairs("condition", oidOptions("such as IF-MIB::ifType"), condition, []);

/** What is no JSON stays text, for the collector to refuse in its own words. @param {string} typed */
function wordOrTable(typed) {
  try {
    return typed.startsWith("{") ? parseJson(typed) : typed;
  } catch {
    return typed;
  }
}

/** @type {Field[]} */
export const ROW_FIELDS = [
  { key: "where", label: "Only rows where", wide: true, input: conditions },
  {
    key: "where-any",
    label: "Only rows that meet one of these",
    wide: true,
    input: rows(conditions, "alternative"),
  },
  { key: "except", label: "Except rows where", wide: true, input: rows(conditions, "exception") },
  {
    key: "labels",
    label: "More labels",
    wide: true,
    input: pairs("template", { placeholder: "key" }, template("such as CPU {index}")),
    help: "Constants, or made of the row's other labels in braces.",
  },
  {
    key: "index-labels",
    label: "Labels from the index",
    input: words({ placeholder: "vlan, then peer:ip", parse: wordOrTable }),
    help: "One for each part, as LABEL, LABEL:TYPE or a table in JSON; _ skips a part.",
  },
  {
    key: "ignore-index",
    label: "Parts of the index to ignore",
    input: words({ parse: toNumber }),
    help: "Counted from 1.",
  },
  { key: "pad-index", label: "Fill a short index with zeros", input: flag(), wide: true },
];
