// What the list of sources shows of each, and running one by hand.

import { SOURCE_TYPES } from "../forms/source.js";
import { pathOf, write } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, plural, some } from "../lib/format.js";
import { latestStatus } from "../lib/status.js";
import { confirmAction } from "../ui/dialog.js";
import { changeCounts } from "../ui/diff.js";
import { aside, badge, mono, muted, rowButton, since, toast } from "../ui/widgets.js";

/**
 * @import { Keys, SourceStatus, Tone } from "../lib/types.js"
 * @import { Column } from "../ui/table.js"
 */

/** @type {Record<SourceStatus["state"], [string, Tone]>} */
const STATES = {
  running: ["Running", "info"],
  ok: ["Up to date", "good"],
  failed: ["Failing", "bad"],
  held: ["Held", "warn"],
  paused: ["Paused", "plain"],
  elsewhere: ["Other node", "info"],
};

/** @param {string} name */
const statusOf = (name) => latestStatus()?.sources.find((source) => source.name === name);

/** @param {Keys} source */
function state({ name }) {
  const status = statusOf(name);
  if (!status) return muted("–");
  const { state, progress, error, held = 0, node, notes = [] } = status;
  return [
    badge(...(STATES[state] ?? [state, "plain"])),
    aside(progress && `${count(progress.done)} of ${count(progress.addresses)} addresses`),
    aside(state === "elsewhere" && node && `${node} runs it`),
    aside(held > 0 ? `It would remove ${plural(held, "agent")}, and waits for approval.` : error),
    notes.length > 0 &&
      h("details", { class: "small" }, h("summary", {}, "What it left out"), notes.map(aside)),
  ];
}

/** @param {Keys} source */
function lastRun({ name }) {
  const status = statusOf(name);
  if (!status?.last_run) return muted("–");
  return [since(status.last_run), aside([`${count(status.found)} found `, changeCounts(status)])];
}

/** @type {Column<Keys>[]} */
export const SOURCE_COLUMNS = [
  {
    title: "Reads",
    cell: ({ type, networks, url }) => [
      Reflect.get(SOURCE_TYPES, type) ?? type,
      aside(mono(url ?? some(networks ?? []))),
    ],
  },
  { title: "State", style: "prose", cell: state },
  { title: "Last run", style: "tight", cell: lastRun },
];

/** @param {string} name @param {"run" | "approve"} step */
async function start(name, step) {
  await write("POST", `${pathOf("sources", name)}/${step}`);
  toast(`Started ${name}.`, "info");
}

/** @param {string} name */
export function sourceActions(name) {
  const { held = 0, held_agents: agents = [] } = statusOf(name) ?? {};
  const approve = () =>
    confirmAction(
      `Let ${name} remove ${plural(held, "agent")}?`,
      `Its inventory no longer lists ${some(agents, 30)}. You can bring them back from the history.`,
      { label: "Approve", danger: true, action: () => start(name, "approve") },
    );
  return [
    held > 0 && rowButton("Approve", name, approve),
    rowButton("Run", name, () => start(name, "run")),
  ];
}
