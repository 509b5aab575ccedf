// An agent's standing alarms, and its latest traps and failed polls.

import { get } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { count } from "../../lib/format.js";
import { live } from "../../ui/live.js";
import { table } from "../../ui/table.js";
import { card, link, muted, padded, since } from "../../ui/widgets.js";
import { severityBadge } from "../alarms.js";
import { recentTable } from "../recent.js";

/** @import { Keys } from "../../lib/types.js" */

const MOST_ALARMS = 8;
const MOST_RECENT = 5;

/** @param {string} agent @param {AbortSignal} signal */
export function alarmsCard(agent, signal) {
  /** @param {{ items: Keys[], total: number }} alarms */
  const render = ({ items, total }) =>
    items.length > 0 &&
    card(
      "Standing alarms",
      table(items, [
        {
          title: "Severity",
          style: "tight",
          cell: ({ severity }) => severityBadge(severity),
        },
        { title: "Alarm", style: "tight", cell: ({ name }) => h("span", { class: "name" }, name) },
        { title: "Message", style: "prose", cell: ({ message }) => message },
        { title: "Since", style: "tight", cell: (alarm) => since(alarm.since) },
      ]),
      link(total > items.length ? `All ${count(total)}` : "Manage", "alarms", { q: agent }),
    );
  return live(signal, () => get("/v1/alarms", { agent, limit: MOST_ALARMS }), render).node;
}

/** @param {string} agent @param {AbortSignal} signal */
export function recentCard(agent, signal) {
  /** @param {{ items: Keys[], total: number }} recent */
  const render = ({ items, total }) =>
    card(
      "Recent traps and failed polls",
      total === 0 ? padded(muted("None lately.")) : recentTable(items, false),
      total > 0 &&
        link(total > items.length ? `All ${count(total)}` : "Search", "recent", { agent }),
    );
  return live(signal, () => get("/v1/recent", { agent, limit: MOST_RECENT }), render).node;
}
