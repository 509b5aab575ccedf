// The alarms that stand.

import { get, pathOf, write } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { count, sentenceCase, sum } from "../lib/format.js";
import { confirmAction } from "../ui/dialog.js";
import { live } from "../ui/live.js";
import { pager, table } from "../ui/table.js";
import {
  badge,
  button,
  card,
  empty,
  heading,
  keepInAddress,
  labelList,
  link,
  mono,
  muted,
  notice,
  rowButton,
  searchBox,
  since,
  stack,
  toast,
} from "../ui/widgets.js";

/**
 * @import { Page, Tone } from "../lib/types.js"
 * @typedef {{ name: string, agent: string, index: string, labels: Record<string, string>,
 *   severity: string, message: string, since: string }} Alarm
 * @typedef {{ items: Alarm[], total: number, counts: Record<string, number>, node?: string }} Standing
 */

const PAGE_SIZE = 50;

/** The gravest first. @type {Record<string, Tone>} */
const TONES = { critical: "bad", major: "bad", minor: "warn", warning: "warn", info: "info" };

/** @param {string} severity */
export const severityBadge = (severity) => badge(sentenceCase(severity), TONES[severity]);

/** @param {Alarm} alarm @param {() => unknown} done */
function clear({ name, agent, index, message }, done) {
  confirmAction(
    `Clear ${name} on ${agent}?`,
    [h("strong", {}, message), " If a poll still shows the fault, it may be raised again."],
    {
      label: "Clear",
      async action() {
        await write("POST", `${pathOf("alarms", name)}/clear`, { query: { agent, index } });
        toast("Cleared the alarm.");
        done();
      },
    },
  );
}

/** @param {Alarm[]} alarms @param {() => unknown} refresh */
function alarmTable(alarms, refresh) {
  return table(
    alarms,
    [
      { title: "Severity", style: "tight", cell: ({ severity }) => severityBadge(severity) },
      {
        title: "Agent",
        style: "tight",
        cell: ({ agent }) => link(agent, "agents", { name: agent }),
      },
      {
        title: "What is wrong",
        style: "prose",
        cell: ({ message, labels }) => [h("div", {}, message), labelList(labels)],
      },
      { title: "Rule", style: "tight", cell: ({ name }) => mono(name) },
      { title: "Began", style: "tight", cell: (alarm) => since(alarm.since) },
      {
        title: "Actions",
        style: "actions",
        cell: (alarm) =>
          rowButton("Clear", `${alarm.agent}: ${alarm.message}`, () => clear(alarm, refresh)),
      },
    ],
    ({ name, agent, index, labels }) => JSON.stringify([name, agent, index, labels.component]),
  );
}

/** @type {Page} */
export function alarmsPage({ query, signal }) {
  const filter = {
    q: query.get("q") ?? "",
    severity: query.get("severity") ?? "",
    offset: Number(query.get("offset")) || 0,
  };
  const switches = h("div", { class: "segments", role: "group", "aria-label": "Severity" });
  const list = live(signal, () => get("/v1/alarms", { ...filter, limit: PAGE_SIZE }), render);

  /** @param {Partial<typeof filter>} change */
  function choose(change) {
    Object.assign(filter, { offset: 0 }, change);
    keepInAddress("alarms", { ...filter, offset: filter.offset || undefined });
    void list.refresh();
  }

  /** @param {Standing["counts"]} counts */
  function showSwitches({ critical = 0, major = 0, ...others }) {
    /** @type {[string, string, number][]} */
    const options = [
      ["", "All", critical + major + sum(Object.values(others))],
      ["major", "Major and critical", critical + major],
      ["critical", "Critical", critical],
    ];
    patch(
      switches,
      options.map(([severity, label, number]) =>
        button([label, muted(count(number))], () => choose({ severity }), {
          "aria-pressed": String(filter.severity === severity),
        }),
      ),
    );
  }

  /** @param {Standing} standing @returns {import("../lib/dom.js").Child} */
  function render({ items, total, counts, node }) {
    showSwitches(counts);
    const { q, severity, offset } = filter;
    if (items.length === 0 && offset > 0) choose({});
    const end = offset + items.length;
    const nothing =
      q || severity
        ? empty("No alarm matches", "The search looks in rules, agents, messages and labels.")
        : empty(
            "No alarm stands",
            "Rules say what is an alarm. Alarm rules has ready ones, under Ready sets.",
          );
    return [
      node && notice("info", `These are of the agents that ${node} polls. Each node has its own.`),
      card(
        "",
        items.length === 0
          ? nothing
          : [
              alarmTable(items, () => list.refresh()),
              pager(
                `${count(offset + 1)}–${count(end)} of ${count(total)}`,
                offset > 0 && (() => choose({ offset: Math.max(0, offset - PAGE_SIZE) })),
                end < total && (() => choose({ offset: end })),
              ),
            ],
      ),
    ];
  }

  return stack(
    heading(
      "Alarms",
      "What is wrong now. Each clears by itself once a trap or a poll shows that it is over.",
      link("Edit the rules", "alarm-rules", {}, { class: "button" }),
    ),
    h(
      "div",
      { class: "toolbar" },
      searchBox("Search by rule, agent, message or label", filter.q, (q) => choose({ q })),
      switches,
    ),
    list.node,
  );
}
