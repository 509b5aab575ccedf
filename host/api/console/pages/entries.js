// The lists of monitors, trap monitors, schedules, credentials and outputs.

import { createEntry, deleteEntry, editEntry } from "../forms/entries.js";
import { OUTPUT_TYPES } from "../forms/output.js";
import { eventOf, rhythmOf } from "../forms/suggestions.js";
import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { nounOf, plural, sentenceCase, some } from "../lib/format.js";
import { latestStatus } from "../lib/status.js";
import { icon } from "../ui/icons.js";
import { live } from "../ui/live.js";
import { Cursors, table } from "../ui/table.js";
import {
  aside,
  badge,
  button,
  card,
  empty,
  heading,
  labelList,
  link,
  mono,
  muted,
  rowButton,
  stack,
  tabs,
  writeButton,
} from "../ui/widgets.js";
import { severityBadge } from "./alarms.js";
import { OUTPUT_TABS } from "./backlogs.js";
import { outputHealth, waitingIn } from "./overview-tables.js";
import { enableSets } from "./ready-sets.js";
import { SOURCE_COLUMNS, sourceActions } from "./sources.js";

/**
 * @import { Keys, Kind, Page } from "../lib/types.js"
 * @import { Column } from "../ui/table.js"
 */

const PAGE_SIZE = 100;
const FIXED_FORMATS = {
  flight: "Arrow",
  scrape: "Prometheus text",
  alertmanager: "Alerts",
  syslog: "RFC 5424",
  trap: "SNMP",
};

/** Lines break between the names, and not at their hyphens. @param {string[]} names */
const listOf = (names) =>
  some(names)
    .split(/((?<=,) | (?=and ))/)
    .map((part) => (part === " " ? part : h("span", { class: "whole" }, part)));

/** @param {string} everyone @returns {Column<Keys>} */
const audience = (everyone) => ({
  title: "Agents",
  cell: ({ select, agents }) =>
    select ? labelList(select) : agents ? listOf(agents) : muted(everyone),
});

/** @param {Keys[]} stages */
const moduleNames = (stages = []) =>
  stages.length > 0 ? listOf(stages.map(({ use }) => use)) : muted("none");

/** @type {Column<Keys>} */
const FILTERS = {
  title: "Filters",
  cell: ({ transforms, filters }) => [
    moduleNames(filters),
    aside(transforms && ["after ", moduleNames(transforms)]),
  ],
};

/** @param {Keys} output */
function delivery({ name, type }) {
  if (type === "scrape") return mono(`/v1/scrape/${name}`);
  const status = latestStatus();
  const backlogs = status?.outputs.filter((output) => output.name.split("+")[0] === name) ?? [];
  const readers = status?.streams.find((stream) => stream.name === name)?.readers;
  return [
    backlogs.map((output) => [
      outputHealth(output),
      aside(waitingIn(output)),
      aside(output.error ?? output.spool_error),
    ]),
    aside(readers !== undefined && plural(readers, "reader")),
  ];
}

/** @type {Record<Exclude<Kind, "agents">, { about: string, advice: string, columns: Column<Keys>[] }>} */
const LISTS = {
  monitors: {
    about: "What to read from which agents, and when.",
    advice: "The easiest way to make one is to tick objects in the MIB browser.",
    columns: [
      {
        title: "Reads",
        style: "prose",
        cell: ({ get = [], walk = [], profiles = [] }) =>
          mono(some([...get, ...walk, ...profiles].map((oid) => oid.split("::").at(-1)))),
      },
      audience("all"),
      { title: "Runs on", cell: ({ on }) => listOf(on) },
      FILTERS,
    ],
  },
  "trap-monitors": {
    about: "Which traps become records.",
    advice:
      "A trap that no trap monitor wants is counted, but not recorded. One with no settings takes them all.",
    columns: [
      {
        title: "Trap",
        cell: ({ trap }) => (trap ? mono(trap.split("::").at(-1)) : muted("every trap")),
      },
      audience("every sender"),
      FILTERS,
    ],
  },
  sources: {
    about: "Scans and inventories that add agents, and keep them up to date.",
    advice: "A source scans your networks on an interval, or follows NetBox or a list of targets.",
    columns: SOURCE_COLUMNS,
  },
  alarms: {
    about: "When an alarm is raised, and when it clears.",
    advice: "The ready set alarms has rules for devices, ports, power and more.",
    columns: [
      { title: "Severity", cell: ({ severity = "major" }) => severityBadge(severity) },
      {
        title: "Raised by",
        style: "prose",
        cell: ({ raise = [], while: watch }) =>
          mono(
            some(
              [
                watch?.agent ? "no answer" : (watch?.name ?? []),
                [raise].flat().map(({ trap }) => trap),
              ].flat(),
            ),
          ),
      },
      audience("all"),
    ],
  },
  schedules: {
    about: "When monitors run.",
    advice: "A schedule fires at an interval or at set times, and runs the monitors that name it.",
    columns: [
      { title: "Fires", cell: rhythmOf },
      {
        title: "Only during",
        cell: ({ window }) =>
          window
            ? [
                window.days,
                (window.from ?? window.to) && ` ${window.from ?? "00:00"}–${window.to ?? "24:00"}`,
              ]
            : muted("always"),
      },
      { title: "Time zone", cell: ({ timezone }) => timezone ?? muted("UTC") },
      { title: "Event", cell: eventOf },
    ],
  },
  credentials: {
    about:
      "The communities and SNMPv3 users that agents are polled with, and that traps must match.",
    advice: "Every agent needs one. Secrets are stored encrypted, and are never shown again.",
    columns: [
      { title: "Version", cell: ({ version }) => badge(`v${version}`) },
      { title: "User", cell: ({ user }) => user ?? muted("–") },
      {
        title: "Authentication",
        cell: ({ auth, community }) => auth?.protocol ?? muted(community ? "community" : "none"),
      },
      { title: "Encryption", cell: ({ privacy }) => privacy?.protocol ?? muted("none") },
    ],
  },
  outputs: {
    about: "Where records go. Each output has its own backlog, so a slow one delays no other.",
    advice:
      "Records are kept only if an output takes them: a file, a web service, syslog, a queue or a stream.",
    columns: [
      {
        title: "Sends to",
        cell: ({ type, path, url, address, topic }) => [
          Reflect.get(OUTPUT_TYPES, type) ?? type,
          aside(
            (path ?? url ?? address ?? topic) &&
              h("span", { class: "mono place" }, path ?? url ?? address ?? topic),
          ),
        ],
      },
      {
        title: "Format",
        cell: ({ type, format }) => Reflect.get(FIXED_FORMATS, type) ?? format ?? "json",
      },
      { title: "Monitors", cell: ({ monitors }) => (monitors ? listOf(monitors) : muted("all")) },
      { title: "Delivery", style: "prose", cell: delivery },
    ],
  },
};

/** @param {keyof typeof LISTS} kind @returns {Page} */
export const entriesPage =
  (kind) =>
  ({ signal }) => {
    const { about, advice, columns } = LISTS[kind];
    // The API has the alarms that stand under their kind.
    const listed = kind === "alarms" ? "alarm-rules" : kind;
    const noun = nounOf(listed);
    const cursors = new Cursors();
    const list = live(
      signal,
      () => get(`/v1/${listed}`, { limit: PAGE_SIZE, after: cursors.current }),
      render,
    );

    /** @param {{ items: Keys[], total: number, next?: string }} page @returns {HTMLElement} */
    function render({ items, total, next }) {
      if (total === 0) return card("", empty(`No ${noun}s yet`, advice));
      return card("", [
        table(
          items,
          [
            {
              title: "Name",
              style: "tight",
              cell: ({ name, enabled }) => [
                button(name, () => editEntry(kind, name), { class: "name" }),
                enabled === false && [" ", badge("Paused")],
              ],
            },
            ...columns,
            {
              title: "Actions",
              style: "actions",
              cell: ({ name }) => [
                kind === "sources" && sourceActions(name),
                kind.endsWith("monitors") &&
                  link(
                    "Tail",
                    "tail",
                    { monitor: name },
                    { class: "button small", "aria-label": `Tail ${name}` },
                  ),
                rowButton("Edit", name, () => editEntry(kind, name)),
                rowButton("Delete", name, () => deleteEntry(kind, name)),
              ],
            },
          ],
          ({ name }) => name,
        ),
        cursors.pager(plural(total, noun), next, list.refresh),
      ]);
    }

    return stack(
      heading(
        sentenceCase(listed),
        about,
        (kind.endsWith("monitors") || kind === "alarms") && writeButton("Ready sets", enableSets),
        kind === "monitors" && link("Pick in the MIB browser", "mibs", {}, { class: "button" }),
        writeButton([icon("plus"), `Add ${noun}`], () => createEntry(kind), { class: "primary" }),
      ),
      kind === "outputs" && tabs(OUTPUT_TABS, kind),
      list.node,
    );
  };
