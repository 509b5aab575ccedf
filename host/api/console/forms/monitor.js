// The forms of monitors and trap monitors.

import { advanced, enabledField, group } from "./group.js";
import { choice, flag, json, number, shorthand, template, text } from "./inputs.js";
import { pairs, rows, words } from "./lists.js";
import { READ } from "./read-rules.js";
import { parametersInput } from "./schema.js";
import { listEvents, listModules, oidOptions, suggestAgents } from "./suggestions.js";
import { ROW_FIELDS, labelColumn } from "./table-rows.js";

/**
 * @import { Module } from "../lib/types.js"
 * @import { Field } from "./group.js"
 * @import { Input, Option } from "./inputs.js"
 */

/** @param {Module} module @returns {Option} */
export const moduleOption = ({ name, description }) => [
  name,
  description?.about ? `${name} – ${description.about}` : name,
];

/** The field `params`, for the module that another field names. @param {Module[]} modules @param {string} key @param {string} [byDefault] @returns {Field} */
export function parametersField(modules, key, byDefault) {
  const input = (name = byDefault) =>
    parametersInput(modules.find((module) => module.name === name)?.description?.params_schema);
  return { key: "params", label: "Parameters", input: json, wide: true, follows: { key, input } };
}

/** @param {Module[]} modules @param {"Filter" | "Transform"} label @param {string} usual comes first */
function stageList(modules, label, usual) {
  const sorted = modules.toSorted(
    (left, right) => Number(right.name === usual) - Number(left.name === usual),
  );
  const stage = group(
    [
      { key: "use", label, input: choice(sorted.map(moduleOption)), wide: true },
      parametersField(modules, "use"),
      {
        key: "event",
        label: "Event to raise",
        input: text(),
        advanced: true,
        help: "When a value passes. Other monitors can run on it.",
      },
      {
        key: "scope",
        label: "Who hears the event",
        input: choice([
          ["", "This agent"],
          ["group", "Its whole group"],
        ]),
        advanced: true,
      },
      {
        key: "on-error",
        label: "If the filter fails",
        input: choice([
          ["", "Pass the values"],
          ["drop", "Drop the values"],
        ]),
        advanced: true,
      },
    ].filter(({ key }) => label === "Filter" || key !== "on-error"),
  );
  return rows(shorthand(stage, "use"), label.toLowerCase());
}

/** @param {Module[]} modules @returns {Field} */
function filtersField(modules) {
  return {
    key: "filters",
    label: "Filters",
    input: stageList(modules, "Filter", "state-change"),
    wide: true,
    help: "With none, everything is recorded. Several run side by side, on the same input.",
  };
}

/** @param {string} everyone @returns {Field[]} */
export const audience = (everyone) => [
  {
    key: "agents",
    label: "Agents by name",
    input: words({ placeholder: everyone, suggest: suggestAgents }),
  },
  {
    key: "select",
    label: "Or agents with these labels",
    input: pairs("label", { placeholder: "key" }, text({ placeholder: "value" })),
  },
];

/** @type {Field} */
const PRIORITY = {
  key: "priority",
  label: "Priority",
  input: number(5),
  help: "0 to 9. When an output is full, the lowest is dropped first.",
};

/** @type {Field[]} */
const ADVANCED = [
  {
    key: "timeout",
    label: "Timeout",
    input: text({ placeholder: "2s" }),
    help: "For each attempt.",
  },
  { key: "retries", label: "Retries", input: number(2) },
  PRIORITY,
  {
    key: "refresh",
    label: "Keep labels for",
    input: text({ placeholder: "10m" }),
    help: "Also how long a device's match holds.",
  },
  {
    key: "match",
    label: "Only devices that match",
    wide: true,
    input: group([
      {
        key: "sys-object-id",
        label: "sysObjectID begins with",
        input: words(oidOptions("such as enterprises.9")),
      },
      {
        key: "sys-descr",
        label: "sysDescr holds",
        input: text({ placeholder: "such as (?i)catalyst", mono: true }),
        help: "A regular expression.",
      },
      { key: "has", label: "Has values below", input: words(oidOptions("")), wide: true },
    ]),
  },
  ...ROW_FIELDS,
  READ,
  { key: "max-values", label: "Most values of a walk", input: number("1000000") },
  { key: "max-time", label: "Longest time of a walk", input: text({ placeholder: "10m" }) },
  { key: "context", label: "v3 context", input: text({ placeholder: "that of the agent" }) },
  {
    key: "community-suffix",
    label: "Community suffix",
    input: text(),
    help: "Put after the community, such as @20 for a VLAN.",
  },
];

/** @param {() => Promise<string | undefined>} newSchedule gives its event @returns {Promise<Input>} */
export async function monitorForm(newSchedule) {
  const [modules, events] = await Promise.all([listModules("filter"), listEvents()]);
  return group([
    {
      key: "get",
      label: "Single values to get",
      input: words(oidOptions("such as sysUpTime")),
      wide: true,
      help: "Type a name or an OID, and press Enter.",
    },
    {
      key: "walk",
      label: "Columns and tables to walk",
      input: words(oidOptions("such as IF-MIB::ifOperStatus")),
      wide: true,
    },
    {
      key: "profiles",
      label: "Or libraries of profiles",
      input: words({ placeholder: "such as standard" }),
      wide: true,
      help: "Each device gets the profile that fits it best, or all get LIBRARY/PROFILE.",
    },
    {
      key: "on",
      label: "Runs on",
      wide: true,
      help: "Schedules, and events that filters raise. “start” polls once, right away.",
      input: words({ suggest: events, create: { label: "New schedule…", action: newSchedule } }),
    },
    ...audience("all agents"),
    {
      key: "label-with",
      label: "Label rows with",
      input: rows(labelColumn, "column"),
      wide: true,
      help: "Such as the name of a port, for each of its values.",
    },
    {
      key: "transforms",
      label: "Transforms",
      input: stageList(modules, "Transform", "rate"),
      wide: true,
      help: "They compute values, such as rates. Each works on what the one before passes.",
    },
    filtersField(modules),
    enabledField("It polls nothing while this is off."),
    ...advanced(ADVANCED),
  ]);
}

/** @returns {Promise<Input>} */
export async function trapMonitorForm() {
  const modules = await listModules("filter");
  return group([
    {
      key: "trap",
      label: "Trap",
      input: text(oidOptions("every trap")),
      wide: true,
      help: "A name such as IF-MIB::linkDown, or the beginning of an OID.",
    },
    { key: "otherwise", label: "Only traps that no other monitor takes", input: flag(false) },
    ...audience("every sender"),
    {
      key: "severity",
      label: "Severity",
      input: choice([["", "None"], "critical", "major", "minor", "warning", "info"]),
    },
    {
      key: "message",
      label: "Message",
      input: template("its name and varbinds"),
      wide: true,
      help: "With varbinds and labels in braces, such as {ifName} is down.",
    },
    {
      key: "label-with",
      label: "Label with",
      input: rows(labelColumn, "column"),
      wide: true,
      help: "Columns that a monitor labels its own rows with, such as ifName.",
    },
    filtersField(modules.filter((module) => !module.description?.traits.includes("values-only"))),
    enabledField("It takes no traps while this is off."),
    {
      key: "key",
      label: "The varbind that names the row",
      input: text(oidOptions("such as IF-MIB::ifIndex")),
      advanced: true,
    },
    { ...PRIORITY, advanced: true },
    { ...READ, advanced: true },
  ]);
}
