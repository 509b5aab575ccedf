// The form of an alarm's rule.

import { group } from "./group.js";
import { choice, json, number, reshaped, template, text } from "./inputs.js";
import { rows, words } from "./lists.js";
import { audience } from "./monitor.js";
import { listEntries, oidOptions } from "./suggestions.js";

/**
 * @import { Keys } from "../lib/types.js"
 * @import { Field } from "./group.js"
 * @import { Input } from "./inputs.js"
 */

/** One alone is stored with no list around it. @param {Input} input @param {string} noun */
const oneOrMore = (input, noun) =>
  reshaped(
    rows(input, noun),
    (stored) => [stored].flat(),
    (items) => (items.length === 1 ? items[0] : items),
  );

/** @param {string} name its label @returns {Field[]} */
const valueTest = (name) => [
  { key: "name", label: name, input: text({ mono: true, placeholder: "such as ifOperStatus" }) },
  { key: "is", label: "Is one of", input: words({ placeholder: "such as down" }) },
  { key: "is-not", label: "Or is none of", input: words() },
  { key: "above", label: "Or is above", input: number() },
  { key: "below", label: "Or is below", input: number() },
];

/** @param {string} key @param {string} label @returns {Field} */
const triggers = (key, label) => ({
  key,
  label,
  wide: true,
  input: oneOrMore(
    group([
      { key: "trap", label: "Trap", input: text(oidOptions("such as linkDown")), wide: true },
      ...valueTest("Only if the varbind").map((field) => ({ ...field, advanced: true })),
    ]),
    "trap",
  ),
});

/** @param {string[]} monitors @returns {Input} */
function watch(monitors) {
  /** @type {Field[]} */
  const ofValues = [
    { key: "monitor", label: "Monitor", input: choice([["", "None"], ...monitors]) },
    ...valueTest("Value"),
    { key: "margin", label: "Margin to clear", input: number(0), advanced: true },
    { key: "percent-of", label: "As a percentage of", input: text({ mono: true }), advanced: true },
    { key: "has-been", label: "Only rows that have been", input: words(), advanced: true },
  ];
  return group([
    {
      key: "agent",
      label: "Watch",
      input: choice([
        ["", "A monitor's value"],
        ["down", "Whether the agent is down"],
      ]),
    },
    ...ofValues.map((field) => ({ ...field, when: (/** @type {Keys} */ { agent }) => !agent })),
  ]);
}

/** @returns {Promise<Input>} */
export async function alarmForm() {
  const monitors = (await listEntries("monitors")).items.map(({ name }) => name);
  /** @type {Field[]} */
  const advanced = [
    {
      key: "unless",
      label: "Unless",
      input: oneOrMore(group(valueTest("Value")), "exception"),
      wide: true,
    },
    { key: "expire", label: "Expires after", input: text({ placeholder: "never" }) },
    {
      key: "damping",
      label: "Damping",
      input: json,
      wide: true,
      help: 'Such as { "raises": 5, "within": "5m", "hold": "1m" }.',
    },
  ];
  return group([
    {
      key: "severity",
      label: "Severity",
      input: choice([["", "By default, major"], "critical", "major", "minor", "warning", "info"]),
    },
    { key: "for", label: "Only after", input: text({ placeholder: "0s" }) },
    {
      key: "message",
      label: "Message",
      input: template("its name and labels"),
      wide: true,
      help: "With labels and values in braces, such as {ifName} is down.",
    },
    { key: "while", label: "While polls show", input: watch(monitors), wide: true },
    triggers("raise", "Raised by"),
    triggers("clear", "Cleared by"),
    {
      key: "key",
      label: "Key",
      input: text(oidOptions("one alarm for each agent")),
      wide: true,
      help: "The varbind that says which row a trap is about, such as ifIndex.",
    },
    ...audience("all agents"),
    ...advanced.map((field) => ({ ...field, advanced: true })),
  ]);
}
