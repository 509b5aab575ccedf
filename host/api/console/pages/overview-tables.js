// The overview's outputs, alerts, cluster and ledger.

import { h } from "../lib/dom.js";
import { bytes, count, plural, span, sum } from "../lib/format.js";
import { droppedAt } from "../lib/status.js";
import { table } from "../ui/table.js";
import {
  aside,
  badge,
  card,
  empty,
  link,
  mono,
  muted,
  notice,
  padded,
  since,
} from "../ui/widgets.js";

/** @import { Alert, Backlog, Cluster, Orphan, Stage } from "../lib/types.js" */

const MOST_STAGES = 300;
/** A record that has waited less than this is only on its way. */
const BEHIND_SECONDS = 5;

/** @type {Record<string, string>} */
const STAGES = {
  traps: "Traps received",
  forwarding: "Traps for other nodes",
  forwarded: "Traps from other nodes",
  "trap-monitors": "Trap monitors",
  replies: "Replies to polls",
  transform: "Transform",
  filter: "Filter",
  routing: "Routing",
  output: "Output",
  orphan: "Orphaned backlog",
  rejected: "Rejected records",
  readers: "Stream readers",
};

/** @param {Backlog} output */
export function outputHealth(output) {
  if (output.error) return badge("Failing", "bad");
  if (output.spool_error) return badge("Not spooling", "warn");
  if (output.rejected_records > 0) return badge("Has rejected records", "warn");
  return (output.oldest_seconds ?? 0) > BEHIND_SECONDS
    ? badge("Behind", "warn")
    : badge("Keeping up", "good");
}

/** @param {Backlog} output */
export function waitingIn({ queued_records: records, queued_bytes: size, limit_bytes: limit }) {
  return `${count(records)} waiting, ${bytes(size)} of ${bytes(limit)}`;
}

/** @param {Backlog} output */
export function outlookOf(output) {
  const dropped = sum(output.dropped.map((drop) => drop.count));
  const outlook = [
    `${count(output.written_records)} delivered`,
    dropped > 0 && `${count(dropped)} dropped`,
    output.rejected_records > 0 && `${count(output.rejected_records)} can be sent again`,
    waitingIn(output),
    (output.oldest_seconds ?? 0) > BEHIND_SECONDS && `oldest ${span(output.oldest_seconds ?? 0)}`,
    output.seconds_until_full !== undefined && `full in ${span(output.seconds_until_full)}`,
    output.seconds_until_caught_up && `caught up in ${span(output.seconds_until_caught_up)}`,
  ];
  return h(
    "div",
    { class: "outlook muted small" },
    outlook.filter(Boolean).map((part) => h("span", {}, part)),
  );
}

/** @param {Backlog} output */
function backlog(output) {
  const error = output.error ?? output.spool_error;
  return h(
    "li",
    { "data-key": output.name },
    h("div", { class: "spread" }, h("strong", {}, output.name), outputHealth(output)),
    h("progress", {
      max: Math.max(1, output.limit_bytes),
      value: output.queued_bytes,
      "aria-label": `Backlog of ${output.name}`,
    }),
    outlookOf(output),
    error && h("div", { class: "small bad" }, error),
  );
}

/** @param {Orphan} orphan */
function orphanedBacklog({ name, queued_records: queued, rejected_records: rejected }) {
  return h(
    "li",
    { "data-key": name },
    h("div", { class: "spread" }, h("strong", {}, name), badge("Orphaned", "warn")),
    h(
      "div",
      { class: "muted small" },
      `${plural(queued + rejected, "record")} kept. Add an output of this name, or see `,
      link("its backlog", "backlogs"),
    ),
  );
}

/** @param {Backlog[]} outputs @param {Orphan[]} orphans */
export function backlogCard(outputs, orphans) {
  const list = h(
    "ul",
    { class: "feed", tabindex: 0, "aria-label": "Outputs" },
    outputs.map(backlog),
    orphans.map(orphanedBacklog),
  );
  return card(
    "Outputs",
    outputs.length + orphans.length > 0
      ? list
      : empty("No outputs yet", "Each output that you add shows here how well it keeps up."),
    link("Manage", "outputs"),
  );
}

/** @param {Alert[]} alerts */
export function alertsCard(alerts) {
  // A lasting trouble is told again every ten seconds, which would bury the others.
  const troubles = Map.groupBy(
    alerts,
    ({ reason, message }) => `${reason} ${message.replace(/ \d+ /g, " ")}`,
  );
  const items = [...troubles.values()].map(
    ([alert, ...earlier]) =>
      alert &&
      h(
        "li",
        {},
        h(
          "div",
          { class: "spread" },
          badge(alert.reason, alert.reason.endsWith("-recovered") ? "good" : "warn"),
          aside([
            since(alert.time),
            earlier.length > 0 && `, and ${plural(earlier.length, "time")} before`,
          ]),
        ),
        h("div", {}, alert.message),
      ),
  );
  const list = h("ul", { class: "feed", tabindex: 0, "aria-label": "Alerts" }, items);
  return card(
    "Alerts",
    alerts.length > 0
      ? list
      : empty("All quiet", "Dropped records, failing outputs and faulty modules would show here."),
  );
}

/** @param {Cluster} cluster */
export function clusterCard({ clustered, node, error, members, unowned }) {
  if (!clustered) return undefined;
  const orphans = sum(Object.values(unowned));
  const warnings = [
    error && notice("bad", error),
    orphans > 0 && notice("warn", `No node polls ${plural(orphans, "agent")}.`),
  ].filter(Boolean);
  return card("Cluster", [
    warnings.length > 0 && padded(warnings),
    table(
      members,
      [
        {
          title: "Node",
          cell: ({ name }) => [h("strong", {}, name), name === node && muted(" (this one)")],
        },
        {
          title: "State",
          cell: ({ leaving, link_error: fault }) =>
            fault
              ? [badge("No link", "bad"), aside(fault)]
              : badge(leaving ? "Leaving" : "Member", leaving ? "warn" : "good"),
        },
        { title: "Address", cell: ({ peer }) => mono(peer) },
        { title: "Zones", cell: ({ zones }) => zones.join(", ") || muted("–") },
        { title: "Version", cell: ({ version }) => version },
        { title: "Revision", style: "number", cell: ({ revision }) => revision },
        { title: "Agents", style: "number", cell: ({ agents }) => count(agents) },
      ],
      ({ name }) => name,
    ),
  ]);
}

/** @param {number} number */
const amount = (number) => (number ? count(number) : muted("0"));

/** @param {Stage} stage */
function drops(stage) {
  if (droppedAt(stage) === 0) return muted("0");
  const reasons = Object.entries(stage.dropped).filter(([, number]) => number > 0);
  return reasons.map(([reason, number]) =>
    h("div", {}, muted(`${reason} `), h("strong", { class: "bad" }, count(number))),
  );
}

/** @param {Stage[]} ledger */
export function ledgerCard(ledger) {
  // Of a long ledger, the stages that lose records are never the ones left out.
  const shown =
    ledger.length > MOST_STAGES
      ? ledger.toSorted((left, right) => droppedAt(right) - droppedAt(left)).slice(0, MOST_STAGES)
      : ledger;
  return card(
    "Ledger",
    [
      table(shown, [
        {
          title: "Stage",
          cell: ({ stage, name }) => [STAGES[stage] ?? stage, name && muted(` ${name}`)],
        },
        { title: "In", style: "number", cell: (stage) => amount(stage.in) },
        { title: "Out", style: "number", cell: (stage) => amount(stage.out) },
        { title: "Filtered", style: "number", cell: (stage) => amount(stage.filtered) },
        { title: "Dropped", style: "number", cell: drops },
        { title: "Queued", style: "number", cell: (stage) => amount(stage.queued) },
      ]),
      shown.length < ledger.length &&
        padded(muted(`and ${count(ledger.length - shown.length)} more stages`)),
    ],
    aside("All that comes in goes out, is filtered, is dropped or is queued."),
  );
}
