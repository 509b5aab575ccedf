// The records that outputs have not delivered, and what can be done with them.

import { labelled } from "../forms/group.js";
import { choice } from "../forms/inputs.js";
import { get, pathOf, write } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, count, plural } from "../lib/format.js";
import { latestStatus } from "../lib/status.js";
import { Dialog, confirmAction } from "../ui/dialog.js";
import { live } from "../ui/live.js";
import { table } from "../ui/table.js";
import {
  aside,
  badge,
  card,
  empty,
  heading,
  rowButton,
  stack,
  tabs,
  toast,
} from "../ui/widgets.js";
import { outlookOf, outputHealth } from "./overview-tables.js";

/**
 * @import { Page } from "../lib/types.js"
 * @typedef {{ name: string, orphaned: boolean, queued_records: number, rejected_records: number,
 *   spool_bytes: number }} Kept
 * @typedef {{ queued_records: number, rejected_records: number, remaining_records: number }} Affected
 */

export const OUTPUT_TABS = { outputs: "Outputs", backlogs: "Backlogs" };

/** @param {string} verb @param {Affected} affected */
function report(verb, { queued_records, rejected_records, remaining_records: remaining }) {
  const done = `${verb} ${plural(queued_records + rejected_records, "record")}.`;
  if (remaining === 0) toast(done);
  else toast(`${done} ${count(remaining)} did not fit, and stay where they were.`, "warn");
}

/** @param {string} name */
const retry = async (name) =>
  report("Queued", await write("POST", `${pathOf("backlogs", name)}/retry`));

/** @param {string} name @param {string[]} outputs */
function move(name, outputs) {
  const dialog = new Dialog(`Move the backlog of ${name}`);
  if (outputs.length === 0) return dialog.show(h("p", {}, "Add an output to move it to first."));
  const to = choice(outputs)(undefined);
  async function action() {
    const query = { to: to.read() };
    report("Moved", await write("POST", `${pathOf("backlogs", name)}/move`, { query }));
    dialog.close();
  }
  const help = "They keep their ids, and go ahead of the records that wait there.";
  dialog.show(labelled({ label: "To the output", help }, to), { label: "Move", action });
}

/** @param {Kept} backlog @param {boolean} rejected only those */
function discard({ name, queued_records: waiting, rejected_records: refused }, rejected) {
  const action = async () =>
    report("Discarded", await write("DELETE", pathOf("backlogs", name), { query: { rejected } }));
  confirmAction(
    `Discard the ${rejected ? "rejected records" : "backlog"} of ${name}?`,
    `This deletes ${plural(rejected ? refused : refused + waiting, "record")}, and any that have come since. It cannot be undone.`,
    { label: "Discard", danger: true, action },
  );
}

/** @param {Kept} backlog */
function state({ name, orphaned, queued_records, rejected_records }) {
  if (orphaned)
    return [badge("Orphaned", "warn"), aside("An output of this name takes it up again.")];
  const known = latestStatus()?.outputs.find((one) => one.name === name);
  if (!known) return undefined;
  // The status may be a little older, and one row must not give two counts.
  const output = { ...known, queued_records, rejected_records };
  return [outputHealth(output), outlookOf(output), aside(output.error ?? output.spool_error)];
}

/** @param {{ items: Kept[] }} backlogs */
function render({ items }) {
  if (items.length === 0)
    return card(
      "",
      empty("No backlogs", "Each output keeps its records here until they are delivered."),
    );
  const outputs = items.filter(({ orphaned }) => !orphaned).map(({ name }) => name);
  /** @param {Kept} backlog */
  function actions(backlog) {
    const { name, orphaned, queued_records: waiting, rejected_records: rejected } = backlog;
    return [
      orphaned && rowButton("Move", name, () => move(name, outputs)),
      !orphaned && rejected > 0 && rowButton("Retry", name, () => retry(name)),
      rejected > 0 && rowButton("Discard rejected", name, () => discard(backlog, true)),
      (orphaned || waiting > 0) && rowButton("Discard", name, () => discard(backlog, false)),
    ];
  }
  return card(
    "",
    table(
      items,
      [
        { title: "Output", style: "tight", cell: ({ name }) => h("strong", {}, name) },
        { title: "State", style: "prose", cell: state },
        { title: "Waiting", style: "number", cell: (one) => count(one.queued_records) },
        { title: "Rejected", style: "number", cell: (one) => count(one.rejected_records) },
        { title: "On disk", style: "number", cell: (one) => bytes(one.spool_bytes) },
        { title: "Actions", style: "actions", cell: actions },
      ],
      ({ name }) => name,
    ),
  );
}

/** @type {Page} */
export const backlogsPage = ({ signal }) =>
  stack(
    heading(
      "Backlogs",
      "The records that wait for an output, and those that its consumer has rejected.",
    ),
    tabs(OUTPUT_TABS, "backlogs"),
    live(signal, () => get("/v1/backlogs"), render).node,
  );
