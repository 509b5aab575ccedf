// The fields of a `read` rule.

import { advanced, group } from "./group.js";
import { choice, flag, number, shorthand, text } from "./inputs.js";
import { pairs, rows, words } from "./lists.js";
import { oidOptions } from "./suggestions.js";

/**
 * @import { Field } from "./group.js"
 * @import { Option } from "./inputs.js"
 */

/** @type {Option[]} */
const READINGS = [
  ["", "What the device says it is"],
  ["text", "Text"],
  ["bytes", "Bytes"],
  ["number", "The first number in a text"],
  ["unsigned", "Unsigned"],
  ["big-endian", "An integer in bytes, the highest first"],
  ["little-endian", "An integer in bytes, the lowest first"],
  ["plain", "Text or bytes, whatever the MIB says"],
  ["exact-text", "Text, with its padding"],
  ["hex", "Hex"],
  ["mac", "A MAC address"],
  ["upper-mac", "A MAC address in upper case"],
  ["ip", "An IP address"],
  ["ipv4", "An IPv4 address"],
  ["full-ipv6", "An IPv6 address in full"],
  ["full-ip", "An IP address in full"],
  ["lldp-port-id", "An LLDP port id"],
  ["date-and-time", "A DateAndTime, as seconds since 1970"],
  ["ntp-time", "An NTP time, as seconds since 1970"],
];

/** @type {Field[]} */
const EXTRACT = [
  {
    key: "extract",
    label: "Extract",
    input: text({ mono: true }),
    help: "A regular expression; its first group is the value.",
  },
  { key: "replace", label: "Replace with", input: text({ placeholder: "$1", mono: true }) },
];

/** @type {Field[]} */
const ADVANCED = [
  { key: "offset", label: "Then add", input: number(0) },
  {
    key: "map",
    label: "Map values",
    input: pairs("mapping", { placeholder: "value, or * for all others" }, number("becomes")),
    wide: true,
  },
  {
    key: "enum",
    label: "Words for numbers",
    input: pairs("word", { placeholder: "number" }, text({ placeholder: "word" })),
    wide: true,
  },
  ...EXTRACT,
  {
    key: "or-extract",
    label: "Or else extract",
    input: rows(group(EXTRACT), "pattern"),
    wide: true,
  },
  { key: "display-hint", label: "Display hint", input: text({ placeholder: "such as 1d.1d" }) },
  { key: "time-format", label: "Time format", input: text({ placeholder: "such as %b %d %Y" }) },
  { key: "number", label: "Text that is a number becomes one", input: flag() },
  {
    key: "metric",
    label: "Type of metric",
    input: choice([["", "By its type"], "counter", "gauge", "info", "state-set", "bits"]),
  },
  { key: "metric-label", label: "Label of the metric", input: text({ placeholder: "its name" }) },
  { key: "help", label: "Help of the metric", input: text() },
];

export const readRule = shorthand(
  group([
    { key: "as", label: "Read as", input: choice(READINGS) },
    { key: "missing", label: "Values that mean no reading", input: words() },
    {
      key: "name",
      label: "Name of the value",
      input: text({ placeholder: "that of the MIB" }),
      help: "Needed to scale or map it.",
    },
    { key: "scale", label: "Multiply by", input: number(1) },
    {
      key: "unit",
      label: "Unit",
      input: text({ suggest: ["%", "By", "Cel", "s", "V", "A", "W"] }),
    },
    ...advanced(ADVANCED),
  ]),
  "as",
);

/** @type {Field} */
export const READ = {
  key: "read",
  label: "How to read values",
  wide: true,
  help: "For the values at and below an OID.",
  input: pairs("rule", oidOptions("such as hrStorageSize"), readRule, {}),
};
