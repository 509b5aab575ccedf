// The search of the traps and failed polls that the collector still remembers.

import { labelled } from "../forms/group.js";
import { choice, text } from "../forms/inputs.js";
import { suggestAgents } from "../forms/suggestions.js";
import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, dateTime } from "../lib/format.js";
import { debounce } from "../lib/timing.js";
import { live } from "../ui/live.js";
import { table } from "../ui/table.js";
import {
  button,
  card,
  empty,
  heading,
  keepInAddress,
  muted,
  searchBox,
  stack,
} from "../ui/widgets.js";
import { recordButton, recordContent, senderOf } from "./tail-row.js";

/**
 * @import { Keys, Page } from "../lib/types.js"
 * @import { Column } from "../ui/table.js"
 */

const PAGE_SIZE = 100;
const MOST_ROWS = 1000;

/** On the agent's own page, its labels are no news. @param {Keys} record */
const brief = ({ labels: _labels, filter: _filter, ...record }) => [
  recordContent(record),
  record.kind === "unreachable" && muted(record.monitor),
];

/** @param {Keys[]} records @param {boolean} withOrigin */
export function recentTable(records, withOrigin) {
  /** @type {Column<Keys>[]} */
  const origin = [
    { title: "Agent", style: "tight", cell: senderOf },
    { title: "Monitor", style: "tight", cell: ({ monitor }) => monitor ?? muted("–") },
  ];
  return h(
    "div",
    { class: "recent" },
    table(
      records,
      [
        { title: "Time", style: "tight", cell: (one) => recordButton(one, dateTime(one.time)) },
        ...(withOrigin ? origin : []),
        { title: "Record", style: "prose", cell: withOrigin ? recordContent : brief },
      ],
      ({ time, agent, monitor }) => `${time} ${agent} ${monitor}`,
    ),
  );
}

/** @type {Page} */
export function recentPage({ query, signal }) {
  /** @param {string} key */
  const given = (key) => query.get(key) ?? undefined;
  const agent = text({ placeholder: "all, or core-*", suggest: suggestAgents })(given("agent"));
  const monitor = text({ placeholder: "all, or port*" })(given("monitor"));
  const kind = choice([
    ["", "Both"],
    ["trap", "Traps"],
    ["unreachable", "Failed polls"],
  ])(given("kind"));
  let q = given("q") ?? "";
  let limit = PAGE_SIZE;
  const filter = () => ({ q, agent: agent.read(), monitor: monitor.read(), kind: kind.read() });
  const list = live(signal, () => get("/v1/recent", { ...filter(), limit }), render, 5000);

  function search() {
    if (signal.aborted) return;
    limit = PAGE_SIZE;
    keepInAddress("recent", filter());
    void list.refresh();
  }
  function showMore() {
    limit += PAGE_SIZE;
    void list.refresh();
  }

  /** @param {{ items: Keys[], total: number, oldest?: string }} recent */
  function render({ items, total, oldest }) {
    const reach = oldest ? `What is kept goes back to ${dateTime(oldest)}.` : "";
    if (items.length === 0)
      return card(
        "",
        oldest
          ? empty("Nothing matches", reach)
          : empty(
              "Nothing yet",
              "Traps and failed polls are kept here until the collector restarts, or newer ones need the room.",
            ),
      );
    const hasMore = items.length < total;
    return card("", [
      recentTable(items, true),
      h(
        "footer",
        { class: "pager" },
        muted(
          `${hasMore ? `The latest ${count(items.length)} of ` : ""}${count(total)} found. ${reach}`,
        ),
        hasMore &&
          (limit < MOST_ROWS
            ? button("Show more", showMore)
            : muted("Narrow the search for more.")),
      ),
    ]);
  }

  return stack(
    heading("Recent", "The latest traps and failed polls, also those that no output has taken."),
    h(
      "div",
      { class: "toolbar" },
      searchBox("Words in the record", q, (typed) => {
        q = typed;
        search();
      }),
      h(
        "div",
        { class: "tail-filter", oninput: debounce(search, 400) },
        labelled({ label: "Agent" }, agent),
        labelled({ label: "Monitor" }, monitor),
        labelled({ label: "Kind" }, kind),
      ),
    ),
    list.node,
  );
}
